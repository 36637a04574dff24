import time

from remora.action import Outcome
from remora.reading import read_report
from remora.rem_store.rows import sweep_row
from remora.rem_store.upkeep import Pruning, stats
from support.records import feedback, request, row


def test_pruning_drops_what_it_said_and_keeps_the_counts_true(rem):
    old = [row(created_at_s=100.0 + i, source="fallback") for i in range(250)]
    new, elsewhere = row(), row(request(network="other"), created_at_s=100.0)
    rem.log.write([*old, new, elsewhere])
    rem.log.add_feedback(feedback(old[0], a=5, b=5))
    rem.log.add_feedback(feedback(new, a=7, b=7))
    pruning = Pruning(rem.database, before_s=1000, network="default")

    (planned,) = pruning.plan()["logs"]
    pruning.run()

    kept, (log, other) = rem.log.get(new["id"]), stats(rem.database)["logs"]
    assert (planned["rows"], planned["rewards"]) == (250, 1)
    assert (log["decisions"], log["fallbacks"], log["rewards"], log["mean_reward"]) == (1, 0, 1, 7)
    assert log["stored_bytes"] == len(kept.record) + len(kept.outcomes)
    assert rem.log.count("default", "muting") == other["decisions"] == 1


def test_sweeps_and_the_map_go_only_when_asked_and_no_row_number_is_used_again(rem):
    report = read_report(request())
    rem.log.write([decision := row()])
    rem.log.add_feedback(feedback(decision))
    outcome = rem.log.get(decision["id"]).outcome
    rem.log.write([sweep_row("default", "0", request(), report, [Outcome(outcome.action, outcome.measurement, 1.0)])])
    rem.map.complete("default", report)
    rem.sync()
    last_seq, later_s = rem.log.latest_seq("default", "muting"), time.time() + 1

    Pruning(rem.database, later_s).run()
    found = stats(rem.database)
    assert (found["decisions"], found["logs"][0]["sweeps"], found["maps"][0]["links"]) == (0, 1, 4)

    Pruning(rem.database, later_s, sweeps=True, layers=True).run()
    found = stats(rem.database)
    assert (found["logs"], found["maps"][0]["layers"], found["maps"][0]["links"]) == ([], 0, 0)
    rem.log.write([row()])
    assert rem.log.latest_seq("default", "muting") > last_seq

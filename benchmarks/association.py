"""Association on networks that no model trained on, through HTTP, against the optimum, baselines and ablations.

    python benchmarks/association.py [CASE ...] [--cache FOLDER]

The references take about 7 CPU-minutes. They are kept in `--cache`, where it is given.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import joblib
import numpy as np
from harness import markdown

from remora.action import Action
from remora.client import Client
from remora.efficiency import bits_per_joule, rates_bps, total_power_w
from remora.jobs.association_mix import Request, random_request
from remora.jobs.local_controller import local_controller
from remora.models.association import reference
from remora.models.association.baselines import POLICIES, RULE_SHARE
from remora.models.association.curve import SHANNON
from remora.models.association.finish import finish
from remora.models.association.posing import to_actions
from remora.models.association.promises import breaches
from remora.models.association.refine import Shortlist, solve_from
from remora.models.catalog import shipped
from remora.models.ordering import canonical
from remora.reading import read_report
from remora.report import Report
from remora.simulator.scenario import load_scenario
from remora.wire import read_action

BENCHMARK_STREAM = 1
SHORT_WORK = reference.LONG_WORK // 10
SHORTEST_WORK = reference.LONG_WORK // 100


def drops(name: str, count: int) -> Iterator[Request]:
    scenario = load_scenario(name)
    return (scenario.drop(seed, "test").request() for seed in range(count))


def mixed(cells: range, ues: range, count: int, overloaded: bool = False) -> Iterator[Request]:
    rng = np.random.default_rng([BENCHMARK_STREAM, len(ues), overloaded])
    while count:
        load = rng.uniform(0.9, 2) if overloaded else None
        request = random_request(rng, rng.choice(cells), rng.choice(ues), load)
        if ues.start > 10 or reference.is_small(read_report(request)):
            count -= 1
            yield request


CASES: dict[str, tuple[Callable[[], Iterator[Request]], int]] = {  # With the work of the search, where one is needed.
    "hetnet": (partial(drops, "hetnet", 200), 0),
    "small": (partial(mixed, range(1, 5), range(1, 8), 100), 0),
    "overloaded": (partial(mixed, range(1, 5), range(2, 8), 150, overloaded=True), 0),
    "medium": (partial(mixed, range(4, 13), range(11, 61), 24), SHORT_WORK),
    "hetnet-large": (partial(drops, "hetnet-large", 8), reference.LONG_WORK),
    "hetnet-large-tight": (partial(drops, "hetnet-large-tight", 8), reference.LONG_WORK),
    "hetnet-large-free": (partial(drops, "hetnet-large-free", 8), reference.LONG_WORK),
}


def timed(policy: Callable[[Report], Action], report: Report) -> tuple[Action, float]:
    started_s = time.process_time()
    return policy(report), time.process_time() - started_s


def best_known(request: Request, work: int) -> tuple[Action, float]:
    return timed(partial(reference.long_search, work=work) if work else reference.brute_force, read_report(request))


def unsolved(model: Any, report: Report) -> Action:
    """The first choice with its first powers and the guard, but no solver: the model's, or without one the rule's."""
    shortlist = Shortlist.of(report, SHANNON)
    share, values = model.judge(shortlist) if model else (RULE_SHARE, shortlist.scores)
    solve_from(shortlist.problem, shortlist.plans[values.argmax()], (share * shortlist.levels_w)[values.argmax()], 0)
    plan = shortlist.problem.ues.copy()
    finish(shortlist.problem, plan)
    return to_actions(report, plan[None], shortlist.labels)[0]


def as_served(policy: Callable[[Report], Action], report: Report) -> Action:
    """In the controller's own order of cells and UEs, so that every policy's search takes the same path."""
    ordered, ue_order, cell_order = canonical(report)
    return policy(ordered).reordered(np.argsort(ue_order), np.argsort(cell_order))


def compared(reports: list[Report], actions: list[Action], best: list[Action]) -> tuple[float, float, float]:
    """The mean and the least share of the reference's efficiency, and the share of cases with as many floors met.

    Efficiencies are compared only where the same number of floors is met.
    """

    def efficiency(report: Report, action: Action) -> float:
        return bits_per_joule(rates_bps(report, action), total_power_w(report, action)) or 1.0

    more = np.array([ours.assigned.sum() - theirs.assigned.sum() for ours, theirs in zip(actions, best, strict=True)])
    shares = np.array([efficiency(r, a) / efficiency(r, b) for r, a, b in zip(reports, actions, best, strict=True)])
    return shares[more == 0].mean(), shares[more == 0].min(), np.mean(more >= 0)


def measure(client: Client, name: str, memory: joblib.Memory) -> tuple[list[object], list[object]]:
    (make, work), model = CASES[name], shipped("pdqn")
    requests = list(make())
    reports = [read_report(request) for request in requests]
    best, reference_s = map(list, zip(*(memory.cache(best_known)(request, work) for request in requests), strict=True))
    answers = [client.decide(request | {"network": f"{name} {i}"}) for i, request in enumerate(requests)]
    assert all(answer.source == "model" for answer in answers)
    actions = list(map(read_action, reports, answers))
    mean, least, floors = compared(reports, actions, best)
    broken = sum(bool(breaches(report, action)) for report, action in zip(reports, actions, strict=True))
    model_s = np.median([timed(model.propose, report)[1] for report in reports])
    against = f"{work / 1e9:g} s search" if work else "brute force"
    quality = [name, len(reports), against, f"{mean:.2%}", f"{least:.1%}", f"{floors:.1%}", broken]
    quality.append(f"1/{np.median(reference_s) / model_s:.0f}")

    policies = [POLICIES["rule"]().propose, partial(unsolved, model), partial(unsolved, None)]
    policies += [POLICIES[baseline]().propose for baseline in ("water-filling", "strongest")]
    others = [compared(reports, [as_served(policy, report) for report in reports], best)[0] for policy in policies]
    if not work:  # The long search's own check: with a hundredth of its work, and without enumerating.
        searched = [reference.long_search(report, work=SHORTEST_WORK) for report in reports[:40]]
        print(f"{name}: the long search reaches {compared(reports[:40], searched, best[:40])[0]:.2%} of brute force")
    return quality, [name, *(f"{share:.2%}" for share in (mean, *others))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--cache")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        local_controller(f"sqlite:///{folder}/rem.db") as url,
        Client(url, timeout_s=60) as client,
    ):
        rows = [measure(client, name, joblib.Memory(arguments.cache, verbose=0)) for name in arguments.cases]
    header = ["Case", "Networks", "Reference", "Efficiency", "Worst", "As many floors", "Breaches", "CPU time"]
    print(markdown(header, (quality for quality, _ in rows)))
    header = ["Case", "Model", "`rule`", "Networks, no solver", "`rule`, no solver", "`water-filling`", "`strongest`"]
    print(markdown(header, (ablation for _, ablation in rows)))

"""Muting policies side by side, judged by what the RAN measures. docs/ns3.md has the method.

    python benchmarks/comparison.py [RAN ...] [--policy module:Class ...] [--keep FOLDER]

A RAN is `ns3`, `crrm`, or a muting scenario of the bundled simulator.
"""

import argparse
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from drops import Drop, Fading, Series, crrm_drop, ns3_drop, simulator_drop
from harness import markdown
from rivals import all_on, proportional_fair, protected_search, range_expansion

from remora.action import Action, Measurement
from remora.client import Client
from remora.contract import Answer
from remora.errors import RemoraError
from remora.jobs.evaluate.contenders import Contender, own_policy
from remora.jobs.evaluate.summary import Bootstrap, Interval, rate
from remora.jobs.local_controller import local_controller
from remora.models.muting.protections import starved
from remora.reward import edge_throughput_bps
from remora.simulator.scenario import load_scenario
from remora.wire import read_action, write_measurement

RANS = ("ns3", "oldtown-other-ran", "crrm")
NS3_DROPS, OTHER_DROPS = 60, 300
SERIES = {
    "published": (Series.PUBLISHED, Series.PUBLISHED_FEEDBACK),
    "tuning": (Series.TUNING, Series.TUNING_FEEDBACK),
}
BIASES_DB = (2, 4, 6, 9)
PAUSE_S = 2.0  # For the controller to take in the feedback.
ALL_ON, FAIR, SEARCH = "All cells on", "Greedy proportional-fair association", "Protected search"

Map = Callable[..., Iterator[Any]]  # The built-in `map`, or a pool's.


@dataclass(frozen=True)
class Choice:
    action: Action
    predicted_edge_bps: float = np.nan


@dataclass(frozen=True)
class Score:
    edge_bps: float
    mean_bps: float
    breaks_mean: bool
    starves: bool
    muted_cells: int
    predicted_edge_bps: float


def compare(drops: Sequence[Drop], rows: Mapping[str, Sequence[Choice]], each: Map = map) -> dict[str, list[Score]]:
    """The scores on each drop of the given rows, and of the rivals. Those that only steer need a RAN that lets them."""
    steers = drops[0].steers
    totals_bps = {db: sum(each(partial(_biased_edge_bps, db), drops)) for db in BIASES_DB if steers}
    bias_db = max(totals_bps, key=totals_bps.__getitem__, default=0)

    def score_drop(number: int, drop: Drop) -> dict[str, Score]:
        rivals = {ALL_ON: all_on(drop.report)}
        if steers:
            rivals[f"Best fixed range expansion ({bias_db} dB)"] = range_expansion(drop.report, bias_db)
            rivals[FAIR] = proportional_fair(drop.report)
        rivals[SEARCH] = protected_search(drop.report, lambda action: drop.measure(action, Fading.SEARCH), drop.slow)
        scores = {name: score(drop, Choice(action)) for name, action in rivals.items()}
        scores |= {name: score(drop, choices[number]) for name, choices in rows.items()}
        print(f"Scored drop {number + 1} of {len(drops)}", file=sys.stderr, flush=True)
        return scores

    by_drop = list(each(score_drop, range(len(drops)), drops))
    return {name: [scores[name] for scores in by_drop] for name in by_drop[0]}


def _biased_edge_bps(bias_db: float, drop: Drop) -> float:
    action = range_expansion(drop.report, bias_db)
    return edge_throughput_bps(drop.measure(action, Fading.BIAS)[action.assigned])


def controller_rows(client: Client, held_out: Sequence[Drop], for_feedback: Sequence[Drop]) -> dict[str, list[Choice]]:
    """Each row has a new network. The held-out drops send no feedback."""
    ideal, unknown, taught = (f"comparison-{uuid.uuid4().hex[:8]}" for _ in range(3))
    for drop in for_feedback:
        answer, choice = _ask(client, drop, taught)
        measured = Measurement(drop.measure(choice.action, Fading.FEEDBACK), choice.action.assigned)
        client.feedback(write_measurement(drop.report, measured) | {"decision_id": answer.decision_id})
    time.sleep(PAUSE_S)
    rows = {
        "Remora, ideal link stated": (ideal, {"efficiency": 1}),
        "Remora, no link and no feedback": (unknown, None),
        f"Remora, no link, after {len(for_feedback)} feedbacks": (taught, None),
    }
    return {name: [_ask(client, drop, *row)[1] for drop in held_out] for name, row in rows.items()}


def _ask(client: Client, drop: Drop, network: str, link: Mapping[str, float] | None = None) -> tuple[Answer, Choice]:
    """No drop teaches the map, since the next may have other cells under the same ids."""
    radio = {**drop.request["radio"], "link": link}
    answer = client.decide({**drop.request, "network": network, "radio": radio, "update_map": False})
    if answer.source != "model":
        print(f"An answer came from the {answer.source}: {answer.warnings}", file=sys.stderr)
    return answer, Choice(read_action(drop.report, answer), answer.predicted.get("edge_throughput_bps", np.nan))


def policy_row(policy: Contender, drops: Sequence[Drop]) -> list[Choice]:
    return [Choice(policy.choose(drop.report).action) for drop in drops]


def score(drop: Drop, choice: Choice) -> Score:
    """The edge is of the UEs that all cells on would serve, and is 0 if one of them is left with no cell."""
    report, plain = drop.report, all_on(drop.report)
    action = Action(choice.action.muted & report.cells.can_mute, choice.action.serving)
    before_bps, after_bps = drop.measure(plain, Fading.SCORE), drop.measure(action, Fading.SCORE)
    cut_off = (plain.assigned & (~action.assigned | action.muted[action.serving])).any()
    return Score(
        edge_bps=0.0 if cut_off else edge_throughput_bps(after_bps[plain.assigned]),
        mean_bps=float(after_bps.mean()),
        breaks_mean=bool(after_bps.mean() < (1 - report.max_mean_loss) * before_bps.mean()),
        starves=bool(starved(report, before_bps, after_bps).any()),
        muted_cells=int(action.muted.sum()),
        predicted_edge_bps=choice.predicted_edge_bps,
    )


def table(scores: Mapping[str, Sequence[Score]]) -> str:
    """Markdown. Each figure is a ratio of means over the drops, or a share of them, with its 95% interval."""
    columns = {
        name: {figure: np.array([getattr(each, figure) for each in row]) for figure in vars(row[0])}
        for name, row in scores.items()
    }
    base, ratio = columns[ALL_ON], Bootstrap(len(scores[ALL_ON])).ratio
    most_bps, rows = columns[SEARCH]["edge_bps"] - base["edge_bps"], []
    for name, own in columns.items():
        gain_bps = own["edge_bps"] - base["edge_bps"]
        figures = {
            "Edge gain": _shown(ratio(gain_bps, base["edge_bps"]), "+.1%"),
            "Mean change": _shown(ratio(own["mean_bps"] - base["mean_bps"], base["mean_bps"]), "+.1%"),
            "Drops that break `max_mean_loss`": _shown(rate(own["breaks_mean"]), ".0%"),
            "Drops with a starved UE": _shown(rate(own["starves"]), ".0%"),
            "Share of the search's gain": _shown(ratio(gain_bps, most_bps), ".0%"),
            "Predicted ÷ measured edge": _shown(ratio(own["predicted_edge_bps"], own["edge_bps"]), ".2f"),
            "Its mean error": _shown(ratio(abs(own["predicted_edge_bps"] - own["edge_bps"]), own["edge_bps"]), ".0%"),
            "Cells muted": f"{own['muted_cells'].mean():.1f}",
        }
        rows.append([name, *figures.values()])
    return markdown(["Policy", *figures], rows)


def _shown(interval: Interval, style: str) -> str:
    if interval is None or np.isnan(interval["mean"]):
        return ""
    mean, low, high = interval["mean"], interval["low"], interval["high"]
    return f"{mean:{style}}" + ("" if low == high else f" [{low:{style}}, {high:{style}}]")


def drop_maker(ran: str, folder: Path) -> Callable[[Series, int], Drop]:
    if ran in ("ns3", "crrm"):
        return partial(ns3_drop, folder) if ran == "ns3" else crrm_drop
    scenario = load_scenario(ran)
    if scenario.task != "muting" or not scenario.reports.links:
        raise RemoraError(f"{ran} cannot be compared: give a muting scenario whose UEs report their links")
    return partial(simulator_drop, scenario)


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rans", nargs="*", metavar="RAN", default=RANS, help=f"default: {' '.join(RANS)}")
    parser.add_argument("--policy", action="append", default=[], help="your own, as module:Class; may be repeated")
    parser.add_argument("--drops", type=int, help=f"held out; default: {NS3_DROPS} on ns-3, else {OTHER_DROPS}")
    parser.add_argument("--feedbacks", type=int, default=50, help="further drops, whose feedback the controller gets")
    parser.add_argument("--series", choices=SERIES, default="published", help="tune on `tuning` only")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep each ns-3 run here, and use it again")
    parser.add_argument("--url", help="a running controller; default: start one on a new database")
    parser.add_argument("--no-controller", action="store_true", help="leave Remora's own rows out")
    parser.add_argument("--jobs", type=int, default=1, help="ns-3 runs at once")
    arguments = parser.parse_args()
    if arguments.jobs < 1 or arguments.feedbacks < 0 or (arguments.drops is not None and arguments.drops < 1):
        parser.error("--drops and --jobs must be at least 1, and --feedbacks at least 0")
    return arguments


def main() -> None:
    arguments = read_arguments()
    sys.path.append(str(Path.cwd()))
    policies = [own_policy(path) for path in arguments.policy]
    held_out_series, feedback_series = SERIES[arguments.series]
    with ExitStack() as stack:
        scratch = stack.enter_context(TemporaryDirectory())
        makers = {ran: drop_maker(ran, arguments.keep or Path(scratch)) for ran in arguments.rans}
        client, pool = None, stack.enter_context(ThreadPoolExecutor(arguments.jobs))
        if not arguments.no_controller:
            own = local_controller(f"sqlite:///{scratch}/rem.db", "--commit-wait-ms", "30000")
            client = stack.enter_context(Client(arguments.url or stack.enter_context(own), timeout_s=60))
        for ran, make in makers.items():
            each, count = (pool.map, NS3_DROPS) if ran == "ns3" else (map, OTHER_DROPS)
            drops, rows = list(each(partial(make, held_out_series), range(arguments.drops or count))), {}
            if client:
                for_feedback = list(each(partial(make, feedback_series), range(arguments.feedbacks)))
                rows = controller_rows(client, drops, for_feedback)
            rows |= {policy.name: policy_row(policy, drops) for policy in policies}
            print(f"### {ran}, {len(drops)} drops\n\n{table(compare(drops, rows, each))}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except RemoraError as error:
        sys.exit(str(error))

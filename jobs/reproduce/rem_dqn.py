"""Hoffmann and Kryszkiewicz (2021): Figures 2 to 5, and the numbers in their text."""

from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

from remora.arrays import Floats
from remora.jobs.parallel import parallel_map
from remora.jobs.reproduce import rem_dqn_figures
from remora.jobs.reproduce.builders import part_of
from remora.jobs.reproduce.rem_dqn_methods import DQN, GUARDED, METHODS, NO_DPB, REF, SEARCH, Scores, score_drops
from remora.jobs.reproduce.results import Reproduction, Row, Table
from remora.jobs.reproduce.weights import obtain
from remora.jobs.sweep import Sweep
from remora.models.model import Training
from remora.models.papers.rem_dqn import PaperRemDqn
from remora.simulator.scenario import load_scenario

MODEL = "rem-dqn-paper"
RETRAINING_SHARE = 0.5

EDGE, MEAN = "Edge throughput (Mbit/s)", "Mean throughput (Mbit/s)"
EDGE_GAIN, MEAN_GAIN = "Edge throughput against No DPB (%)", "Mean throughput against No DPB (%)"
OF_GAIN, OF_THROUGHPUT = "Share of the search's gain (%)", "Share of the search's throughput (%)"
WORSE, CUT_OFF = "Drops worse than No DPB (%)", "Drops with a UE cut off (%)"

# The paper claims its 99% once of the gain and once of the throughput.
PUBLISHED = {
    EDGE_GAIN: {REF: -52.1, DQN: 20.6},
    OF_GAIN: {DQN: 99.0},
    OF_THROUGHPUT: {DQN: 99.0},
    WORSE: {DQN: 0.0},
    MEAN_GAIN: {REF: -28.0, DQN: -5.0},
}
OTHERS = METHODS[1:]
SHOWN = {EDGE: METHODS, EDGE_GAIN: OTHERS, OF_GAIN: (DQN, GUARDED), OF_THROUGHPUT: (DQN, GUARDED)}
SHOWN |= {WORSE: OTHERS, CUT_OFF: OTHERS, MEAN: METHODS, MEAN_GAIN: OTHERS}


def summarise(scores: Scores) -> dict[str, dict[str, float]]:
    """By quantity and method. Gains are ratios of means over the drops, as in the paper."""
    edge, mean = scores.edge_bps.mean(axis=0), scores.mean_bps.mean(axis=0)
    base, search = METHODS.index(NO_DPB), METHODS.index(SEARCH)
    quantities: dict[str, Floats] = {
        EDGE: edge / 1e6,
        EDGE_GAIN: 100 * (edge / edge[base] - 1),
        OF_GAIN: 100 * (edge - edge[base]) / (edge[search] - edge[base] or np.inf),
        OF_THROUGHPUT: 100 * edge / edge[search],
        WORSE: 100 * (scores.edge_bps < scores.edge_bps[:, [base]]).mean(axis=0),
        CUT_OFF: 100 * scores.cuts_off.mean(axis=0),
        MEAN: mean / 1e6,
        MEAN_GAIN: 100 * (mean / mean[base] - 1),
    }
    return {quantity: dict(zip(METHODS, values.tolist(), strict=True)) for quantity, values in quantities.items()}


def reproduce(training: Training, retrain_into: Path | None = None, drops: int = Sweep.drops) -> Reproduction:
    start = RETRAINING_SHARE if retrain_into else 0.0
    model = cast(PaperRemDqn, obtain([MODEL], part_of(training, 0, start), retrain_into)[0][MODEL])
    scenario, results = load_scenario("madrid"), []
    for result in parallel_map(partial(score_drops, scenario, model), range(drops)):
        results.append(result)
        part_of(training, start, 1).progress(len(results) / drops)
    known, refaded, unseen = (Scores(*map(np.array, zip(*kind, strict=True))) for kind in zip(*results, strict=True))
    ours, fresh, held_out = map(summarise, (known, refaded, unseen))
    rows = [
        Row(
            quantity,
            method,
            PUBLISHED.get(quantity, {}).get(method),
            ours[quantity][method],
            held_out[quantity][method],
        )
        for quantity, methods in SHOWN.items()
        for method in methods
    ]
    rows += [
        Row("Edge gain of the training drops on new fading (%)", m, None, fresh[EDGE_GAIN][m], None) for m in OTHERS
    ]

    def columns(quantity: str) -> dict[str, dict[str, float]]:
        return {"Published": PUBLISHED.get(quantity, {}), "Ours": ours[quantity], "Held out": held_out[quantity]}

    return Reproduction(
        paper="rem-dqn",
        note=f"Ours: the {drops} Madrid drops that the DQN trained on, with the fading that it trained on. Held out: "
        f"{drops} drops at other positions, where the search picks on some fading draws and all are scored on others.",
        models={MODEL: model.version},
        tables=[Table("table", "Figures 4 and 5 in numbers", rows)],
        figures={
            "figure-2": rem_dqn_figures.deployment(scenario),
            "figure-3": rem_dqn_figures.distribution(known, unseen),
            "figure-4": rem_dqn_figures.bars("Figure 4: cell-edge throughput", columns(EDGE_GAIN), columns(EDGE)),
            "figure-5": rem_dqn_figures.bars("Figure 5: mean throughput", columns(MEAN_GAIN), columns(MEAN)),
        },
    )

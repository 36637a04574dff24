"""Hsieh, Chan and Chien (Applied Sciences, 2021): Tables 5 and 6, Figures 3 to 6."""

from collections.abc import Mapping
from pathlib import Path
from typing import cast

import numpy as np

from remora.jobs.reproduce import pdqn_figures
from remora.jobs.reproduce.authors_network import AuthorsNetwork, Step
from remora.jobs.reproduce.builders import part_of
from remora.jobs.reproduce.pdqn_methods import AGENTS, METHODS, run
from remora.jobs.reproduce.pdqn_published import PUBLISHED, Scores
from remora.jobs.reproduce.results import Reproduction, Row, Table
from remora.jobs.reproduce.weights import obtain
from remora.models.model import Training
from remora.models.papers.rate_agent import RateAgent

EPISODES, STEPS = 500, 100  # The paper's.
RETRAINING_SHARE = 0.95

TABLE_5 = {"efficiency": "Energy efficiency (bit/s/Hz/W)", "z_score": "The same as a Z-score", "reward": "Reward"}
TABLE_6 = {"backhaul_percent": "Steps within the backhaul (%)", "qos_percent": "Steps with every floor met (%)"}


def _scores(steps: Step) -> Scores:
    columns = (steps.reward, steps.z_score, 100 * steps.backhaul_holds, 100 * steps.floors_hold)
    return Scores(*(float(column.mean()) for column in columns))


def _rows(quantities: Mapping[str, str], *sources: Mapping[str, Scores]) -> list[Row]:
    return [
        Row(quantity, method, *(getattr(source.get(method), field, None) for source in sources))
        for field, quantity in quantities.items()
        for method in METHODS
    ]


def reproduce(training: Training, retrain_into: Path | None = None, episodes: int = EPISODES) -> Reproduction:
    start = RETRAINING_SHARE if retrain_into else 0.0
    models, manifests = obtain(list(AGENTS.values()), part_of(training, 0, start), retrain_into)
    agents, rng = cast(dict[str, RateAgent], models), np.random.default_rng([training.seed, 2])
    own, unseen = AuthorsNetwork.published(episodes, rng), AuthorsNetwork.unseen(episodes, rng)
    ours, held_out = {}, {}
    for done, method in enumerate(METHODS, 1):
        ours[method], held_out[method] = run(method, agents, own, STEPS), run(method, agents, unseen, STEPS)
        part_of(training, start, 1).progress(done / len(METHODS))
    scores = PUBLISHED, *({method: _scores(steps) for method, steps in runs.items()} for runs in (ours, held_out))
    return Reproduction(
        paper="pdqn",
        note=f"Ours: {episodes} episodes of {STEPS} steps on the authors' layout, which the learners trained on. "
        f"Held out: the same weights on {episodes} new layouts. Both use the physics of the authors' code.",
        models={name: model.version for name, model in models.items()},
        tables=[
            Table("table-5", "Table 5: energy efficiency and reward", _rows(TABLE_5, *scores)),
            Table("table-6", "Table 6: constraints", _rows(TABLE_6, *scores)),
        ],
        figures={
            "figure-3": pdqn_figures.learning({m: manifests[name] for m, name in AGENTS.items()}, held_out),
            "figure-4": pdqn_figures.comparison(ours, held_out),
            "figure-5": pdqn_figures.interference(ours, held_out),
            "figure-6": pdqn_figures.associations((own, ours), (unseen, held_out)),
        },
    )

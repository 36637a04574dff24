"""Training rows made from experiences, held within a fixed amount of memory."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from remora.action import Experience
from remora.arrays import Bools, Floats
from remora.models.muting.features import describe
from remora.models.muting.scene import Scene

BATCH_ROWS = 3_000
ROWS_AT_ONCE = 1_000  # The most that one report adds to a batch, but for two patterns at least.
PATTERNS_AT_ONCE = 8
PATTERNS_KEPT = 64  # Of one sweep.
DEAD = 1e-3  # Ours: a UE that got nothing counts as this share of the median.


@dataclass(frozen=True)
class Example:
    """One report's outcomes. Arrays are [pattern, ue, ...], over the UEs that they all assign."""

    logs: NDArray[np.float16]
    places: NDArray[np.int16]  # Each UE's cell and first rival.
    measured: NDArray[np.float32]  # The log of bit/s/Hz; NaN where unknown.
    log_hz: NDArray[np.float32]  # [cell]


class Batch(NamedTuple):
    """Rows lie pattern after pattern. `cell`, `rival` and `ue` are numbered through the whole batch."""

    logs: Tensor
    cell: Tensor
    rival: Tensor
    measured: Tensor
    log_hz: Tensor
    ue: Tensor  # Equal for one UE under all patterns of its report.
    pattern: Tensor
    report: Tensor  # [pattern]
    cells: int


def example(experience: Experience, rng: np.random.Generator) -> Example | None:
    """None where nothing was measured. Patterns that cut a UE off are left out, since the guard never asks of them."""
    report, outcomes = experience.report, experience.outcomes
    if not outcomes:
        return None
    assigned: Bools = max((outcome.action.assigned for outcome in outcomes), key=np.count_nonzero)
    outcomes = [outcome for outcome in outcomes if (outcome.action.assigned == assigned).all()]
    if len(outcomes) > PATTERNS_KEPT:
        outcomes = [outcomes[i] for i in rng.choice(len(outcomes), PATTERNS_KEPT, replace=False)]
    serving = np.array([outcome.action.serving for outcome in outcomes])
    rate_bps: Floats = np.array([outcome.measurement.throughput_bps for outcome in outcomes])
    known = np.array([outcome.measurement.connected for outcome in outcomes]) & ~np.isnan(rate_bps)
    known &= assigned & report.heard[np.arange(len(assigned)), serving]
    if not (known & (rate_bps > 0)).any():
        return None
    least_bps = DEAD * np.median(rate_bps[known & (rate_bps > 0)])
    log_hz = np.log(report.cells.bandwidth_hz)
    measured = np.where(known, np.log(np.maximum(rate_bps, least_bps)) - log_hz[serving], np.nan)
    features, rival = describe(Scene.of(report), np.array([outcome.action.muted for outcome in outcomes]), serving)
    places = np.stack([serving, rival], axis=2)
    return Example(
        np.log(features[:, assigned]).astype(np.float16, order="C"),
        places[:, assigned].astype(np.int16),
        measured[:, assigned].astype(np.float32),
        log_hz.astype(np.float32),
    )


def gather(experiences: Iterable[Experience], most_rows: int, rng: np.random.Generator) -> list[Example]:
    """All of the stream's examples; or, if they do not fit, an even sample of them."""
    kept: list[tuple[float, int, Example]] = []
    rows, least_ticket = 0, 0.0
    for number, experience in enumerate(experiences):
        ticket = rng.random()
        if ticket < least_ticket or (made := example(experience, rng)) is None:
            continue
        heapq.heappush(kept, (ticket, number, made))
        rows += _weight(made)
        while rows > most_rows and len(kept) > 1:
            least_ticket, _, dropped = heapq.heappop(kept)
            rows -= _weight(dropped)
    return [made for _, _, made in kept]


def _weight(made: Example) -> int:
    return made.measured.size + 10  # Its Python objects take about as much as ten rows.


def batches(examples: list[Example], rng: np.random.Generator, device: str = "cpu") -> Iterator[Batch]:
    """Without end. Each holds a few patterns of each of a few reports."""
    parts: list[tuple[np.ndarray, ...]] = []
    rows = cells = ues = patterns = 0
    while True:
        for number in rng.permutation(len(examples)):
            made = examples[number]
            offered, count = made.measured.shape
            taken = rng.permutation(offered)[: min(PATTERNS_AT_ONCE, max(2, ROWS_AT_ONCE // count))]
            places, each = made.places[taken], np.arange(len(taken))
            parts.append(
                (
                    made.logs[taken].reshape(len(taken) * count, -1),
                    (places + (cells + each * len(made.log_hz))[:, None, None]).reshape(-1, 2),
                    made.measured[taken].ravel(),
                    made.log_hz[places[..., 0]].ravel(),
                    ues + np.arange(len(taken) * count) % count,
                    (patterns + each).repeat(count),
                    np.full(len(taken), len(parts)),
                )
            )
            rows, cells = rows + len(taken) * count, cells + len(taken) * len(made.log_hz)
            ues, patterns = ues + count, patterns + len(taken)
            if rows >= BATCH_ROWS or len(parts) == len(examples):
                logs, both, *rest = (torch.from_numpy(np.concatenate(c)).to(device) for c in zip(*parts, strict=True))
                measured, log_hz, ue, pattern, report = rest
                yield Batch(
                    logs.float(),
                    both[:, 0].contiguous(),
                    both[:, 1].contiguous(),
                    measured,
                    log_hz,
                    ue,
                    pattern,
                    report,
                    cells,
                )
                parts, rows, cells, ues, patterns = [], 0, 0, 0, 0

"""The DQN of Hoffmann and Kryszkiewicz: from the K-means state to the edge throughput of every muting pattern."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from remora.action import Action, Candidate, Experience, Ranking
from remora.arrays import Bools, Floats, Ints
from remora.coverage import attach
from remora.errors import RemoraError
from remora.kmeans import kmeans_state
from remora.models.model import Model, Tensors, Training, Unsuited
from remora.models.muting.forecast import estimate
from remora.models.muting.guard import guard
from remora.models.papers.layers import perceptron
from remora.models.papers.matching import likest_order
from remora.models.parameters import load, stored
from remora.report import Report

# The paper's. We read its 50,000 "epochs" over 150 drops as so many batches.
HIDDEN = (16, 64, 128, 64)
BATCH = 8
STEPS = 50_000
PAPER_DROPS = 150
# Ours.
LEARNING_RATE = 3e-3
OFFSET_SCALE_M = 30.0


class PaperRemDqn(Model):
    task = "muting"

    def __init__(self, cells_m: list[list[float]], unit_bps: float) -> None:
        """`cells_m` [cell, 2] has the macro first. Bit i of an output's number mutes the cell after cell i."""
        self.cells_m, self.unit_bps = np.array(cells_m), unit_bps
        self.network = perceptron(3 * len(cells_m), *HIDDEN, 2 ** (len(cells_m) - 1))

    def _cell_order(self, report: Report) -> Ints:
        """[cell]: the report's cell for each of the model's, by tier and then by place."""
        cells, picos = report.cells, len(self.cells_m) - 1
        if (len(cells), cells.is_macro.sum()) != (picos + 1, 1):
            raise Unsuited(f"{self.name} serves only one macro and {picos} small cells, as in its paper")
        if np.isnan(cells.position_m).any():
            raise Unsuited(f"{self.name} needs x_m and y_m for every cell")
        macro, small = cells.is_macro.argmax(), np.flatnonzero(~cells.is_macro)
        _, order = likest_order(self.cells_m[1:] - self.cells_m[0], cells.position_m[small] - cells.position_m[macro])
        return np.append(macro, small[order])

    def _observe(self, report: Report) -> tuple[Floats, Ints]:
        """Each cluster's offset from its cell and its share of the UEs; and the cell order."""
        order, clusters = self._cell_order(report), kmeans_state(report)
        if clusters is None:
            raise Unsuited(f"{self.name} needs x_m and y_m for the UEs")
        offset = (clusters.centres_m - report.cells.position_m) / OFFSET_SCALE_M
        load = clusters.counts / max(clusters.counts.mean(), 1e-9) - 1
        return np.column_stack([offset, 2 * load])[order].ravel(), order

    @staticmethod
    def _number(muted: Bools, order: Ints) -> int:
        return int(muted[order[1:]] @ 2 ** np.arange(len(order) - 1))

    @torch.inference_mode()
    def _values_bps(self, report: Report) -> tuple[Floats, Ints]:
        state, order = self._observe(report)
        q = self.network(torch.as_tensor(state, dtype=torch.float32)).double().numpy()
        if not np.isfinite(q).all():
            raise ValueError("the model gave NaN")
        return q * self.unit_bps, order

    def _greedy(self, values_bps: Floats, order: Ints) -> Bools:
        muted = np.zeros(len(order), dtype=bool)
        muted[order[1:]] = values_bps.argmax() >> np.arange(len(order) - 1) & 1
        return muted

    def pattern(self, report: Report) -> Bools:
        """[cell]: the paper's answer, with no guard."""
        return self._greedy(*self._values_bps(report))

    def rank(self, report: Report) -> Ranking:
        values_bps, order = self._values_bps(report)
        proposed = attach(report, self._greedy(values_bps, order))
        action = guard(report, proposed)
        woken = np.count_nonzero(proposed.muted & ~action.muted)
        notes = (f"kept {woken} of the pattern's cells on, for coverage or the protections",) if woken else ()
        value_bps = max(0.0, float(values_bps[self._number(action.muted, order)]))
        return Ranking([Candidate(action, value_bps)], proposed, notes)

    def predict(self, report: Report, action: Action) -> Floats:
        """The network knows only the edge throughput, so the analytic estimate of each UE is scaled to that."""
        action = action.checked(report)
        if not action.assigned.any():
            return np.zeros(len(report.ues))
        values_bps, order = self._values_bps(report)
        forecast = estimate(report)(action.muted[None], action.serving[None])
        edge_bps = max(0.0, values_bps[self._number(action.muted, order)])
        return forecast.rate_bps[0] * edge_bps / max(forecast.edge_bps[0], 1.0)

    def _examples(self, experiences: Iterable[Experience]) -> tuple[Tensor, Tensor]:
        """States [row, input] and rewards [row, pattern] in bit/s, NaN for a pattern that was not tried."""
        states, rewards = [], []
        for experience in experiences:
            with suppress(Unsuited):
                state, order = self._observe(experience.report)
                tried = {
                    self._number(o.action.muted, order): o.reward for o in experience.outcomes if o.reward is not None
                }
                if tried:
                    states.append(state)
                    rewards.append(np.full(2 ** (len(order) - 1), np.nan))
                    rewards[-1][list(tried)] = list(tried.values())
        if not any(np.nansum(row) > 0 for row in rewards):
            raise RemoraError(f"no row has a reward, positions, one macro and {len(self.cells_m) - 1} small cells")
        return torch.tensor(np.array(states), dtype=torch.float32), torch.tensor(np.array(rewards), dtype=torch.float32)

    def refit(self, read: Callable[[], Iterable[Experience]], training: Training) -> Self:
        """A decision has no successor, so Q-learning is a regression on the rewards."""
        states, rewards_bps = (column.to(training.device) for column in self._examples(read()))
        model = self.from_state(self.state()[0], self.state()[1] | {"unit_bps": rewards_bps.nanmean().item()})
        tried, targets = ~rewards_bps.isnan(), rewards_bps.nan_to_num() / model.unit_bps
        network, steps = model.network.to(training.device), STEPS * min(len(states), PAPER_DROPS) // PAPER_DROPS
        optimiser = torch.optim.Adam(network.parameters(), LEARNING_RATE, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        batches = torch.as_tensor(np.random.default_rng(training.seed).integers(len(states), size=(steps, BATCH)))
        for step, rows in enumerate(batches, 1):
            optimiser.zero_grad()
            (network(states[rows]) - targets[rows])[tried[rows]].square().mean().backward()
            optimiser.step()
            schedule.step()
            training.progress(step / steps)
        network.cpu()
        return model

    def state(self) -> tuple[Tensors, dict[str, Any]]:
        return stored(self.network), {"cells_m": self.cells_m.tolist(), "unit_bps": self.unit_bps}

    @classmethod
    def from_state(cls, tensors: Tensors, settings: dict[str, Any]) -> Self:
        model = cls(**settings)
        load(model.network, tensors)
        return model

"""The gate's yardstick: predictors of a UE's throughput that are never told the action.

A candidate that cannot beat them has learnt how fast this RAN is, but not what a decision does to it.
"""

from collections.abc import Iterable

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from remora.action import Experience
from remora.arrays import Floats
from remora.jobs.screening import measured_bps
from remora.report import Report

FLOOR_SHARE = 0.05  # Ours, of the median throughput: keeps one starved UE from outweighing all the others.
MAX_SAMPLES = 100_000
STRONGEST_LINKS = 3


def _features(report: Report) -> Floats:
    """[ue, feature]: the UE's strongest links, the cells behind them and their load with every cell on."""
    cells, ues = report.cells, report.ues
    snr_db = np.where(report.heard, cells.max_power_dbm - report.path_loss_db - report.noise_dbm, -100.0)
    order = np.argsort(-snr_db, axis=1)[:, np.minimum(np.arange(STRONGEST_LINKS), len(cells) - 1)]  # [ue, link]
    strongest_db = np.take_along_axis(snr_db, order, axis=1)
    load = np.bincount(order[:, 0], minlength=len(cells))
    per_cell = (load, cells.antennas, cells.max_power_dbm, cells.bandwidth_hz * cells.max_layers / np.maximum(load, 1))
    leads_db = strongest_db[:, :1] - strongest_db[:, 1:]
    return np.column_stack([strongest_db, leads_db, *(of[order] for of in per_cell), ues.min_rate_bps, ues.position_m])


class Blind:
    """Boosted trees on the report alone, and the plain mean. Also sets the scale on which errors are measured."""

    def __init__(self, experiences: Iterable[Experience], rng: np.random.Generator) -> None:
        features, targets, samples = [], [], 0
        for experience in experiences:
            bps = measured_bps(experience.outcomes[int(rng.integers(len(experience.outcomes)))])
            features.append(_features(experience.report)[~np.isnan(bps)])
            targets.append(bps[~np.isnan(bps)])
            samples += len(targets[-1])
            if samples >= MAX_SAMPLES:
                break
        bps = np.concatenate(targets)
        self._floor_bps = FLOOR_SHARE * np.median(bps[bps > 0])
        self._mean = self.log(bps).mean()
        self._trees = HistGradientBoostingRegressor(early_stopping=True, random_state=int(rng.integers(2**31)))
        self._trees.fit(np.nan_to_num(np.concatenate(features)), self.log(bps))

    def log(self, throughput_bps: Floats) -> Floats:
        return np.log(throughput_bps + self._floor_bps)

    def predict_logs(self, report: Report) -> list[Floats]:
        """[ue] for each of the two predictors."""
        return [self._trees.predict(np.nan_to_num(_features(report))), np.full(len(report.ues), self._mean)]

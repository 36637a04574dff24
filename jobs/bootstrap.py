"""Confidence intervals for a log, whose neighbouring rows are alike because UEs move slowly."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import t as student

from remora.arrays import Floats

RESAMPLES = 2_000


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float


def block_interval(series: Floats, confidence: float, rng: np.random.Generator) -> Interval:
    """The mean of a series in time order, by the circular block bootstrap with blocks of √n rows.

    With so few blocks the resamples' own percentiles are too narrow, so their spread is scaled by Student's t.
    """
    length = int(np.sqrt(len(series)))
    blocks = len(series) // length
    block_means = np.convolve(np.append(series, series[: length - 1]), np.ones(length) / length, mode="valid")
    spread = rng.choice(block_means, size=(RESAMPLES, blocks)).mean(axis=1).std() * np.sqrt(blocks / (blocks - 1))
    mean, reach = float(series.mean()), float(spread * student.ppf((1 + confidence) / 2, blocks - 1))
    return Interval(mean, mean - reach, mean + reach)

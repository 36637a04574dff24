"""From each drop's scores to the figures of an evaluation, with 95% confidence intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.stats import binomtest

from remora.arrays import Bools, Floats
from remora.jobs.evaluate.scoring import OPTIMUM, Score

RESAMPLES = 2_000
Interval = dict[str, float | None] | None


class Bootstrap:
    """Resamples whole drops, the same ones for every policy, so that differences are paired."""

    def __init__(self, drops: int) -> None:
        resampled = np.random.default_rng(0).multinomial(drops, np.full(drops, 1 / drops), RESAMPLES)
        self._weights = np.vstack([np.ones(drops), resampled]) / drops

    def ratio(self, values: Floats, to: Floats | None = None) -> Interval:
        """The mean of `values` over the mean of `to`. None where that is not above 0; no bounds where it may not be."""
        above, below = self._weights @ values, self._weights @ (np.ones(len(values)) if to is None else to)
        if below[0] <= 0:
            return None
        sure = below > 0
        bounded = sure.mean() > 0.975 and len(values) > 1
        low, high = np.percentile(above[sure] / below[sure], [2.5, 97.5]).tolist() if bounded else (None, None)
        return {"mean": float(above[0] / below[0]), "low": low, "high": high}


def rate(happened: Floats | Bools) -> Interval:
    """A share of drops, with Wilson's interval: a bootstrap would call none in ten drops certain."""
    if np.isnan(happened).any():
        return None
    bounds = binomtest(int(happened.sum()), len(happened)).proportion_ci(method="wilson")
    return {"mean": float(happened.mean()), "low": float(bounds.low), "high": float(bounds.high)}


def summarise(scored: Sequence[Mapping[str, Score]], baseline: str, kinds: Mapping[str, str]) -> list[dict[str, Any]]:
    columns = {
        name: {figure: np.array([drop[name].figures[figure] for drop in scored]) for figure in score.figures}
        for name, score in scored[0].items()
    }
    bootstrap, base, best, rows = Bootstrap(len(scored)), columns[baseline], columns.get(OPTIMUM), []
    for name, own in columns.items():
        fallbacks = [drop[name].fallback for drop in scored if drop[name].fallback]
        versions = sorted({drop[name].version for drop in scored} - {""})
        gained, mean_bps = own["reward"] - base["reward"], base["mean_throughput_bps"]
        row: dict[str, Any] = {"name": name, "kind": kinds[name], "version": ", ".join(versions) or None}
        row |= {"reward": bootstrap.ratio(own["reward"]), "gain": bootstrap.ratio(gained, base["reward"])}
        row["mean_throughput_change"] = bootstrap.ratio(own["mean_throughput_bps"] - mean_bps, mean_bps)
        if "floors_met" in own:
            row["share_of_optimum"] = best and bootstrap.ratio(own["reward"], best["reward"])
            row["floors_met"] = bootstrap.ratio(own["floors_met"])
            row["as_many_floors_as_optimum"] = best and rate(own["floors_met"] >= best["floors_met"])
        else:
            row["share_of_search_gain"] = best and bootstrap.ratio(gained, best["reward"] - base["reward"])
            row |= {"cut_off": rate(own["cut_off"]), "starved": rate(own["starved"])}
        row |= {"breach": rate(own["breach"]), "muted_cells": float(own["muted_cells"].mean())}
        row["median_time_ms"] = None if np.isnan(own["time_ms"]).any() else float(np.median(own["time_ms"]))
        row |= {"fallbacks": len(fallbacks), "fallback_reason": fallbacks[0] if fallbacks else None}
        rows.append(row | {"reward_by_drop": own["reward"].tolist()})
    return rows

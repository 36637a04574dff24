"""The best pattern by a simulator's own measurements, under the same protections as the model."""

from collections.abc import Callable

import numpy as np

from remora.action import Action
from remora.arrays import Bools, Floats, Ints
from remora.models.muting.forecast import Forecast
from remora.models.muting.guard import fallback
from remora.models.muting.patterns import Patterns
from remora.models.muting.search import standing
from remora.models.muting.trials import Trials
from remora.report import Report

MOST_EXHAUSTIVE = 8  # Cells that may be muted.


def optimum(report: Report, measure: Callable[[Action], Floats]) -> Action:
    """Exhaustive search; with more cells, mute the one that adds most until none does. `measure` gives bit/s [ue]."""

    def measured(muted: Bools, serving: Ints) -> Forecast:
        rate_bps = [measure(Action(*pattern)) for pattern in zip(muted, serving, strict=True)]
        return Forecast.certain(np.nan_to_num(rate_bps), serving)

    patterns = Patterns(report)
    if not patterns.anyone_served:
        return fallback(report)
    trials = Trials(report, patterns, measured)
    if patterns.free.sum() <= MOST_EXHAUSTIVE:
        return max(trials.run(patterns.every()), key=standing).action
    switches = np.eye(len(report.cells), dtype=bool)[patterns.free]
    held = trials.run(patterns.all_on[None])[0]
    while (better := max([held, *trials.run(held.muted | switches)], key=standing)) is not held:
        held = better
    return held.action

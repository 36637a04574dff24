"""Makes any policy's pattern keep every promise, by waking as few of its cells as that takes."""

import numpy as np

from remora.action import Action, muted_mask
from remora.arrays import Bools, Floats
from remora.coverage import attach, coverage
from remora.models.muting.forecast import Forecaster, estimate
from remora.models.muting.patterns import Patterns
from remora.models.muting.protections import starved
from remora.models.muting.trials import Trial, Trials
from remora.report import Report


def fallback(report: Report) -> Action:
    """All cells on, which every promise is measured against. With nobody to serve, nothing changes."""
    action = attach(report, report.kept_muted)
    return action if action.assigned.any() else attach(report, report.cells.muted & ~coverage(report).stays_on)


def guard(report: Report, action: Action, forecaster: Forecaster | None = None) -> Action:
    """The two protections are judged on the forecast given, else on the analytic estimate."""
    wanted, patterns = muted_mask(report, action.muted), Patterns(report)
    if not patterns.anyone_served:
        return fallback(report)
    trials = Trials(report, patterns, forecaster or estimate(report))
    muted = _covering(patterns, patterns.all_on | wanted & patterns.free)
    while not (trial := trials.run(muted[None])[0]).permitted:
        muted = muted.copy()
        muted[np.where(muted & patterns.free, _harm(report, trials.all_on, trial), -np.inf).argmax()] = False
    return trial.action


def _covering(patterns: Patterns, muted: Bools) -> Bools:
    """Wake the cell that covers most of the UEs cut off, until there are none."""
    while (cut_off := patterns.covers.any(axis=1) & ~(patterns.covers & ~muted).any(axis=1)).any():
        muted[patterns.covers[cut_off].sum(axis=0).argmax()] = False
    return muted


def _harm(report: Report, all_on: Trial, trial: Trial) -> Floats:
    """[cell]: how many of its UEs starve; then the share of the total throughput that they lose."""
    loss = (all_on.rate_bps - trial.rate_bps) / all_on.rate_bps.sum() + starved(report, all_on.rate_bps, trial.rate_bps)
    assigned = all_on.action.assigned
    return np.bincount(all_on.serving[assigned], loss[assigned], len(report.cells)).astype(float)

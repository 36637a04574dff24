"""Fits a network's link to the throughputs that its RAN measured under muting."""

from dataclasses import replace

import numpy as np

from remora.action import Outcome
from remora.arrays import Floats
from remora.link_model import Link, LinkFit, Steps
from remora.models import catalog
from remora.models.muting.link import ADJUSTMENTS, TYPICAL, Hypothesis, UeTerms
from remora.models.muting.rem_dqn import RemDqn
from remora.radio import to_db
from remora.report import NONE, Report

LEAST_SAMPLES = 30
OUTLIER = 0.15  # Ours: an error in ln throughput beyond this pulls no harder for being larger.
NEGLIGIBLE_INR = 0.01  # Ours, as are the next.
FLAT, ON_A_STEP = 0.01, 0.9  # In a table, this share of the rates lie within the first, in ln, of their step.
MOST_STEPS, SAMPLES_A_STEP, LEAST_WIDTH_DB = 32, 20, 1.0

# Ours: each parameter's bounds, its prior, and the departure from the prior that weighs as much as one outlier. A
# ceiling that no UE has reached stays just above the best rate seen, which is the cautious choice.
PARAMETERS = {
    "efficiency": (0.25, 2.0, TYPICAL.link.efficiency, 0.3),
    "max_bits_per_hz": (1.5, 30.0, TYPICAL.link.max_bits_per_hz, 10.0),
    "idle_power_share": (0.0, 1.0, 0.05, 0.5),
    "sinr_gap_db": (-6.0, 12.0, TYPICAL.link.sinr_gap_db, 3.0),
    "correction_weight": (0.0, 1.25, TYPICAL.correction_weight, 0.5),
    "cutoff_db": (-20.0, 3.0, -7.0, 5.0),
    "diversity": (0.0, 2.0, 0.1, 0.5),
}


def samples(report: Report, outcome: Outcome) -> Floats:
    """[ue, column], cell by cell, of the UEs that carried traffic.

    The columns are the `UeTerms`, the measured bit/s/Hz, and 1 for the first UE of each cell.
    """
    action, measured = outcome.action, outcome.measurement
    usable = action.assigned & measured.connected & (measured.throughput_bps > 0)
    usable &= report.heard[np.arange(len(usable)), action.serving]
    model = catalog.shipped(catalog.DEFAULT_MODEL["muting"])
    assert isinstance(model, RemDqn)
    bits_per_hz = measured.throughput_bps / report.cells.bandwidth_hz[action.serving]
    ues = np.flatnonzero(usable)[np.argsort(action.serving[usable], kind="stable")]
    rows = np.column_stack([*model.ue_terms(report, action), bits_per_hz])[ues]
    return np.column_stack([rows, np.diff(action.serving[ues], prepend=NONE) > 0])


def fit(samples: Floats, feedbacks: int) -> LinkFit | None:
    """By bounded least squares on ln throughput, with a robust loss."""
    from scipy.optimize import least_squares  # The first decision should not wait for it.

    if len(samples) < LEAST_SAMPLES:
        return None
    *terms, measured, starts_cell = np.ascontiguousarray(samples.T)
    ues = UeTerms(*terms)
    low, high, prior, scale = np.array(list(PARAMETERS.values())).T

    def hypothesis(values: Floats) -> Hypothesis:
        link, adjustments = np.split(values, [-len(ADJUSTMENTS)])
        return Hypothesis(Link(*link.tolist()), *adjustments.tolist())

    def residuals(values: Floats) -> Floats:
        return np.append(np.log(hypothesis(values).bits_per_hz(ues) / measured), OUTLIER * (values - prior) / scale)

    found = least_squares(
        residuals, prior, bounds=(low, high), x_scale=scale, loss="soft_l1", f_scale=OUTLIER, ftol=1e-4, max_nfev=40
    )
    clear = ues.idle_inr < NEGLIGIBLE_INR  # The others' SINR depends on the fit.
    steps = modulation_table(to_db(ues.sinr[clear]), (measured / ues.share)[clear])
    best = replace(hypothesis(found.x), steps=steps)
    predicted = best.bits_per_hz(ues)
    cell_errors = np.bincount(starts_cell.cumsum().astype(np.int64), predicted - measured)  # A cell's UEs err together.
    adjustments = {name: getattr(best, name) for name in ADJUSTMENTS}
    adjustments["cell_error"] = float(np.linalg.norm(cell_errors) / np.linalg.norm(predicted))
    error = float(np.sqrt(np.mean(np.log(predicted / measured) ** 2)))
    return LinkFit(best.link, feedbacks, error, adjustments, steps)


def modulation_table(sinr_db: Floats, bits_per_hz: Floats) -> Steps:
    """By isotonic regression. Empty unless the rates lie on a few flat steps, as an emulator's do without fading."""
    from scipy.optimize import isotonic_regression

    if len(sinr_db) < SAMPLES_A_STEP:
        return ()
    order = np.argsort(sinr_db)
    sinr_db, log_rate = sinr_db[order], np.log(bits_per_hz[order])
    starts = np.flatnonzero(np.diff(isotonic_regression(log_rate).x, prepend=-np.inf) > FLAT)
    widths_db = np.maximum.reduceat(sinr_db, starts) - sinr_db[starts]  # UEs at rest repeat points, which have none.
    if len(starts) > min(MOST_STEPS, len(sinr_db) / SAMPLES_A_STEP) or np.median(widths_db) < LEAST_WIDTH_DB:
        return ()
    on_each = np.split(log_rate, starts[1:])
    levels = np.array([np.median(each) for each in on_each])
    if np.mean(abs(log_rate - np.repeat(levels, list(map(len, on_each)))) < FLAT) < ON_A_STEP:
        return ()
    least_db = (sinr_db[starts] + sinr_db[np.maximum(starts - 1, 0)]) / 2
    return tuple(zip(least_db.tolist(), np.exp(levels).tolist(), strict=True))

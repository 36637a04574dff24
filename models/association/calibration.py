"""Fits a network's link to its feedback: a smooth curve from SINR to rate, and margins for its scatter."""

import math

import numpy as np

from remora.action import Outcome
from remora.arrays import Bools, Floats
from remora.efficiency import sinr
from remora.link_model import LEAST_SINR_DB, POOREST, Link, LinkFit
from remora.models.association.inferred import inferred_sinr
from remora.radio import from_db, spectral_efficiency, to_db
from remora.report import Report

# All ours.
LEAST_FEEDBACKS, LEAST_SAMPLES = 3, 12
FULL_BACKHAUL = 0.98  # A cell that carried this share of its backhaul may have been held back by it.
BOUNDS = np.array([(0.3, 0, 2), (1, 15, 100)])  # Of the efficiency, the gap in dB and the ceiling in bit/s/Hz.
PRIOR_WEIGHTS = np.array([0.02, 0.002])  # They pull the first two towards the poorest link where the samples allow.
USUAL_ERROR = 0.05  # In ln rate. Errors far beyond it count for little.
STARVED = 0.5  # A UE with under this share of the curve's rate had too little to send,
STARVED_DB = 6.0  # unless so much less SINR explains it.
PLATEAU_DB, PLATEAU_SAMPLES = 4.0, 3  # A ceiling is believed once so many samples lie so far beyond its knee.
MISS = 0.01  # The share of samples that a margin leaves out,
MOST_SPREADS = 3.0  # and it reaches no further than so many interquartile ranges beyond the upper quartile.
MOST_MARGIN_DB = 10.0
ODDS = 3.0  # "Mostly" is three times in four.
FLOOR_TOLERANCE = 1e-6
CLEARANCE_DB = 0.02
THIN_EVIDENCE_DB = 4.0  # Divided by the root of the feedbacks, and added to both margins.
PROBE_DB = 2.0  # Floors are aimed no further than this below the lowest SINR seen,
MOST_LEAST_SINR_DB = 9.0  # or below this if that is lower.
SMOOTH_ERROR = 0.01  # A link that is fitted this well has no steps, and so no lowest one.


def samples(report: Report, outcome: Outcome) -> Floats:
    """[sample, (SINR in dB, measured bit/s/Hz, floor in bit/s/Hz)], of the UEs whose rate the link alone decided."""
    action, measured = outcome.action, outcome.measurement
    linear_sinr, cell, width_hz = sinr(report, action), action.serving, report.subchannel_hz[action.serving]
    rate_bps = np.where(action.assigned & measured.connected, np.nan_to_num(measured.throughput_bps), 0.0)

    def by_cell(bps: Floats) -> Floats:
        return np.bincount(cell[action.assigned], bps[action.assigned], len(report.cells)).astype(float)

    backhaul_bps = report.cells.backhaul_bps
    could_exceed = by_cell(width_hz * spectral_efficiency(linear_sinr)) > backhaul_bps * (1 + 1e-6)
    held_back = could_exceed & (by_cell(rate_bps) >= FULL_BACKHAUL * backhaul_bps)
    usable = (rate_bps > 0) & (linear_sinr > 0) & ~held_back[cell] & ~inferred_sinr(report, action)
    rows = np.column_stack(
        [to_db(linear_sinr[usable]), (rate_bps / width_hz)[usable], (report.ues.min_rate_bps / width_hz)[usable]]
    )
    return rows[np.isfinite(rows).all(axis=1) & (rows[:, 1] > 0)]


def fit(samples: Floats, feedbacks: int) -> LinkFit | None:
    """None while the samples are too few, or while most of them are far below any link."""
    if feedbacks < LEAST_FEEDBACKS or len(samples) < LEAST_SAMPLES:
        return None
    samples = samples.astype(float)
    sinr_db, rate, floor = samples.T
    link = _closest(sinr_db, rate)
    busy = _busy(link, sinr_db, rate)
    if np.count_nonzero(busy) < max(LEAST_SAMPLES, len(rate) / 2):
        return None
    sinr_db, rate, floor = samples[busy].T
    error = math.sqrt(np.mean(np.log(rate / link.bits_per_hz(from_db(sinr_db))) ** 2))

    excess_db = sinr_db - to_db(link.sinr_for(rate))  # The SINR that each had, over what the curve asks for its rate.
    rising = (sinr_db < to_db(link.ceiling_sinr)) | (rate < link.max_bits_per_hz * (1 - USUAL_ERROR))
    thin_db = THIN_EVIDENCE_DB / math.sqrt(min(feedbacks, len(rate)))
    lowest_step_db = -math.inf if error < SMOOTH_ERROR else LEAST_SINR_DB
    above_db, below_db = _margin_db(excess_db[rising]) + thin_db, _margin_db(-excess_db[rising]) + thin_db
    over_floor_db, met = sinr_db - to_db(link.sinr_for(floor)), rate >= floor * (1 - FLOOR_TOLERANCE)
    missed_up_to_db, met_from_db = np.clip(_threshold_db(over_floor_db, met), -below_db, above_db).tolist()
    adjustments = {
        "backhaul_margin_db": below_db,
        "floor_margin_db": above_db,
        "likely_margin_db": met_from_db,
        "possible_margin_db": missed_up_to_db,
        "least_sinr_db": float(np.clip(sinr_db.min() - PROBE_DB, lowest_step_db, MOST_LEAST_SINR_DB)),
    }
    return LinkFit(link, feedbacks, error, adjustments)


def _closest(sinr_db: Floats, rate: Floats) -> Link:
    """By robust least squares on ln rate, with a ceiling only where the samples show a plateau."""
    from scipy.optimize import least_squares  # 22 MB that a controller needs only for an unknown link.

    linear_sinr, log_rate = from_db(sinr_db), np.log(rate)
    prior = np.array([POOREST.efficiency, POOREST.sinr_gap_db])

    def link_of(x: Floats) -> Link:
        return Link(float(x[0]), float(x[2]) if len(x) > 2 else math.inf, sinr_gap_db=float(x[1]))

    def errors(x: Floats) -> Floats:
        return np.append(np.log(link_of(x).bits_per_hz(linear_sinr)) - log_rate, PRIOR_WEIGHTS * (x[:2] - prior))

    def solved(*start: float) -> Link:
        low, high = BOUNDS[:, : len(start)]
        x = np.clip(start, low, high)
        return link_of(least_squares(errors, x, bounds=(low, high), loss="cauchy", f_scale=USUAL_ERROR, max_nfev=25).x)

    capped = solved(0.9, 2.0, float(np.quantile(rate, 0.9)))
    beyond = np.count_nonzero(sinr_db > to_db(capped.ceiling_sinr) + PLATEAU_DB)
    return capped if beyond >= PLATEAU_SAMPLES else solved(capped.efficiency, capped.sinr_gap_db)


def _busy(link: Link, sinr_db: Floats, rate: Floats) -> Bools:
    """[sample]: whether its rate is near enough to the link's to be the radio's doing."""
    return rate >= np.minimum(
        STARVED * link.bits_per_hz(from_db(sinr_db)), link.bits_per_hz(from_db(sinr_db - STARVED_DB))
    )


def _threshold_db(over_floor_db: Floats, met: Bools) -> tuple[float, float]:
    """The margin up to which UEs mostly missed their floors, and that from which they mostly met them.

    On a modulation table the two close in on the step that the network's floors need.
    """
    order = np.argsort(over_floor_db, kind="stable")
    edges_db = np.concatenate([[-math.inf], over_floor_db[order], [math.inf]])

    def cut(miss_cost: float) -> int:
        return int(np.append(0.0, np.cumsum(np.where(met[order], 1.0, -miss_cost))).argmin())

    return edges_db[cut(1 / ODDS)], edges_db[cut(ODDS) + 1] + CLEARANCE_DB


def _margin_db(excess_db: Floats) -> float:
    if not len(excess_db):
        return 0.0
    lower, upper, nearly_all = np.quantile(excess_db, (0.25, 0.75, 1 - MISS))
    return float(np.clip(min(nearly_all, upper + MOST_SPREADS * (upper - lower)), 0.0, MOST_MARGIN_DB))

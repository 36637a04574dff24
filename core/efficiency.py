"""Association: rates, power and bits per joule (Hsieh et al., eq. 1 to 4)."""

import numpy as np

from remora.action import Action
from remora.arrays import Bools, Floats
from remora.radio import dbm_to_w, from_db, spectral_efficiency
from remora.report import Report


def sinr(report: Report, action: Action) -> Floats:
    """[ue]: linear; 0 with no assignment. Only one carrier and subchannel interferes."""
    assert action.subchannel is not None and action.power_w is not None
    ue = np.flatnonzero(action.assigned)
    cell, power_w = action.serving[ue], action.power_w[ue]
    used, subchannel = np.unique(action.subchannel[ue], return_inverse=True)
    sent_w = np.zeros((len(used), len(report.cells)))  # [subchannel, cell]
    np.add.at(sent_w, (subchannel, cell), power_w)
    others_w = sent_w[subchannel] * (report.cells.carrier == report.cells.carrier[cell, None])  # [ue, cell]
    others_w[np.arange(len(ue)), cell] -= power_w
    gain = from_db(-report.path_loss_db[ue])
    unwanted_w = (gain * others_w).sum(axis=1) + dbm_to_w(report.noise_dbm)[cell]
    result = np.zeros(len(report.ues))
    result[ue] = gain[np.arange(len(ue)), cell] * power_w / unwanted_w
    return result


def rates_bps(report: Report, action: Action) -> Floats:
    """[ue]: the subchannel's width × log2(1 + SINR)."""
    return report.subchannel_hz[action.serving] * spectral_efficiency(sinr(report, action))


def floor_rates_bps(report: Report, action: Action) -> Floats:
    """[ue]: the rates that floors are judged on: less the report's margin, and with an inferred link at its worst."""
    held_back_db = report.rate_margin_db + report.doubt_db[np.arange(len(report.ues)), action.serving]
    return report.subchannel_hz[action.serving] * spectral_efficiency(sinr(report, action) / from_db(held_back_db))


def total_power_w(report: Report, action: Action) -> float:
    """The operating power of the cells that are on, plus all that they transmit."""
    assert action.power_w is not None
    return float(report.cells.operating_power_w[~action.muted].sum() + action.power_w[action.assigned].sum())


def bits_per_joule(rate_bps: Floats, power_w: float) -> float:
    return float(np.nansum(rate_bps) / power_w) if power_w > 0 else 0.0


def within_reach(report: Report) -> Bools:
    """[ue]: whether some cell could meet the UE's floor with all its power and no interference."""
    snr_db = report.cells.max_power_dbm - report.path_loss_db - report.doubt_db - report.noise_dbm
    best_bps = report.subchannel_hz * spectral_efficiency(from_db(snr_db - report.rate_margin_db))
    return np.asarray((report.allowed & (best_bps >= report.ues.min_rate_bps[:, None])).any(axis=1))

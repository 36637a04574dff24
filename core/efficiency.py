"""Association: rates, power and bits per joule (Hsieh et al., eq. 1 to 4)."""

import numpy as np

from remora.action import Action
from remora.arrays import Bools, Floats
from remora.link_model import Link, LinkRange
from remora.radio import dbm_to_w, from_db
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


def rates_bps(report: Report, action: Action, link: Link | None = None) -> Floats:
    """[ue]: the subchannel's width × the link's bit/s/Hz. Default: the report's stated, fitted or typical link."""
    link = link or LinkRange.of(report.link, report.link_fit).expected
    return report.subchannel_hz[action.serving] * link.bits_per_hz(sinr(report, action))


def possible_link(report: Report) -> Link:
    """The link that decides if a floor can be met: the stated one, or else the best that no feedback has ruled out."""
    return LinkRange.of(report.link, report.link_fit).possible


def floor_rates_bps(report: Report, action: Action) -> Floats:
    """[ue]: the rates that floors are judged on: less the report's margin, and with an inferred link at its worst."""
    held_back_db = report.rate_margin_db + report.doubt_db[np.arange(len(report.ues)), action.serving]
    sure_sinr = sinr(report, action) / from_db(held_back_db)
    return report.subchannel_hz[action.serving] * possible_link(report).bits_per_hz(sure_sinr)


def total_power_w(report: Report, action: Action) -> float:
    """The operating power of the cells that are on, plus all that they transmit."""
    assert action.power_w is not None
    return float(report.cells.operating_power_w[~action.muted].sum() + action.power_w[action.assigned].sum())


def bits_per_joule(rate_bps: Floats, power_w: float) -> float:
    return float(np.nansum(rate_bps) / power_w) if power_w > 0 else 0.0


def within_reach(report: Report) -> Bools:
    """[ue]: whether some cell could meet the UE's floor with all its power and no interference."""
    snr_db = report.cells.max_power_dbm - report.path_loss_db - report.doubt_db - report.noise_dbm
    best_bps = report.subchannel_hz * possible_link(report).bits_per_hz(from_db(snr_db - report.rate_margin_db))
    return np.asarray((report.allowed & (best_bps >= report.ues.min_rate_bps[:, None])).any(axis=1))

"""The association RAN's downlink: one subchannel a UE, at a modulation table's rate, the stated link's or Shannon's."""

from dataclasses import replace

import numpy as np

from remora.action import Action, Measurement
from remora.arrays import Floats
from remora.efficiency import sinr, total_power_w
from remora.link_model import IDEAL, Link
from remora.radio import from_db
from remora.report import NONE, Report
from remora.simulator.settings import Modulation


def bits_per_hz(linear_sinr: Floats, modulation: Modulation | None, link: Link | None = None) -> Floats:
    if modulation is None:
        return (link or IDEAL).bits_per_hz(linear_sinr)
    step = np.searchsorted(from_db(np.array(modulation.sinr_db)), linear_sinr, side="right")
    return np.array([0.0, *modulation.bits_per_hz])[step]


def sinr_for(wanted_bits_per_hz: Floats, modulation: Modulation | None, link: Link | None = None) -> Floats:
    """The least linear SINR that gives this much, or else the most that the RAN has."""
    if modulation is None:
        return (link or IDEAL).sinr_for(wanted_bits_per_hz)
    return from_db(np.array(modulation.sinr_db))[np.searchsorted(modulation.bits_per_hz[:-1], wanted_bits_per_hz)]


def _held_to(limit: Floats, amount: Floats, action: Action) -> Floats:
    """[ue]: the amounts, scaled down in each cell whose sum is over its limit."""
    total = np.bincount(action.serving[action.assigned], amount[action.assigned], len(limit))
    return amount * np.divide(limit, total, out=np.ones(len(limit)), where=total > limit)[action.serving]


def within_hardware(truth: Report, action: Action) -> Action:
    """What the cells can send: nothing when off, and no more than their power."""
    assert action.subchannel is not None and action.power_w is not None
    served = action.assigned & ~action.muted[action.serving]
    power_w = np.where(served, action.power_w, 0.0)
    action = replace(action, serving=np.where(served, action.serving, NONE))
    return replace(action, power_w=_held_to(truth.cells.max_power_w * (1 + 1e-6), power_w, action))


def air_rates_bps(truth: Report, action: Action, modulation: Modulation | None) -> Floats:
    """[ue]: before any backhaul limit. The report's margin is the controller's, and is not held back here."""
    linear_sinr = sinr(replace(truth, rate_margin_db=0.0), action)
    return truth.subchannel_hz[action.serving] * bits_per_hz(linear_sinr, modulation, truth.link)


def measure_ofdma(truth: Report, action: Action, modulation: Modulation | None) -> Measurement:
    """A cell over its backhaul has its UEs' rates scaled down."""
    rate_bps = _held_to(truth.cells.backhaul_bps, air_rates_bps(truth, action, modulation), action)
    return Measurement(rate_bps, action.assigned, total_power_w(truth, action) or None)

"""From a report to a `Problem`, and from the search's plans back to actions."""

import math

import numpy as np

from remora.action import Action
from remora.arrays import Bools, Floats, Ints
from remora.compiled import maker
from remora.models.association.cover import keep_cover
from remora.models.association.curve import RateCurve, WorstLink, sure_sinr
from remora.models.association.problem import CELL, ROUNDING, TOTAL, UE, VESSEL, Array, Problem
from remora.models.sorting import sort_rows
from remora.radio import dbm_to_w, from_db, noise_dbm
from remora.report import NONE, Report

HANDOVER_MARGIN = 0.9  # Ours: a handover must win this ÷ UEs^1.5 of the efficiency: 8% among 5 UEs, 0.03% among 200.
SWITCH_MARGIN = 0.02  # Ours: a switch must win this much, times the cell's share of the operating power.


def subchannel_labels(report: Report) -> Array:
    """The subchannels worth telling apart: the fixed ones, then no more others than there are UEs to take them."""
    fixed = report.ues.subchannel.tolist()
    pinned = set(fixed) - {NONE}
    free = max(fixed.count(NONE), 0 if pinned else 1)
    others = [k for k in range(min(report.subchannels, len(pinned) + free)) if k not in pinned]
    return np.array(sorted(pinned) + others[:free])


def pose(report: Report, curve: RateCurve, labels: Array = None) -> Problem:
    """The problem with no UE served yet. Its subchannel `k` is the report's `labels[k]`."""
    labels = subchannel_labels(report) if labels is None else labels
    given, asked, (steps, sure_steps) = report.cells, report.ues, curve.posed
    scale, gap, ceiling, saturation = curve.shape
    radios = given.carrier, given.bandwidth_hz, report.subchannels, scale, given.max_power_dbm
    limits = given.backhaul_bps, given.max_ues, len(labels)
    states = given.operating_power_w, report.kept_on, given.muted, report.mute_state_given
    cells, base_w = _cells(*radios + limits + states)
    links = report.path_loss_db, report.doubt_db, report.allowed, report.noise_figure_db, report.rate_margin_db
    gain, target, ranked = _links(cells, asked.min_rate_bps, *links, sure_steps, curve.worst, gap)
    state = _state(asked.subchannel, asked.serving, labels, cells, base_w, gap, ceiling, saturation)
    return Problem(gain, target, ranked, steps, *state)


@maker
def _cells(
    carrier: Ints,
    bandwidth_hz: Floats,
    subchannels: int,
    scale: float,
    power_dbm: Floats,
    backhaul_bps: Floats,
    max_ues: Ints,
    labels: int,
    operating_w: Floats,
    kept_on: Bools,
    muted: Bools,
    state_given: bool,
) -> tuple[Array, float]:
    """The cells' records, and the power of those that are kept on."""
    cells: Array = np.zeros(len(carrier), CELL)
    base_w = present_w = 0.0
    for c in range(len(cells)):
        base_w, present_w = base_w + operating_w[c] * kept_on[c], present_w + operating_w[c] * (not muted[c])
    for c in range(len(cells)):
        cell, hz = cells[c], bandwidth_hz[c] / subchannels
        cell.carrier, cell.seats, cell.open = carrier[c], min(max_ues[c], labels), 1
        cell.hz, cell.width, cell.wake_w = hz, hz * (scale / math.log(2)), 0.0 if kept_on[c] else operating_w[c]
        cell.budget_w, cell.backhaul_bps = dbm_to_w(power_dbm[c]) * (1 - ROUNDING), backhaul_bps[c] * (1 - ROUNDING)
        if state_given:
            share = cell.wake_w / max(cell.wake_w, present_w, 1e-300)
            cell.switch = (SWITCH_MARGIN if muted[c] else -SWITCH_MARGIN) * share
    return cells, base_w


@maker
def _links(
    cells: Array,
    floor_bps: Floats,
    loss_db: Floats,
    doubt_db: Floats,
    allowed: Bools,
    noise_figure_db: float,
    margin_db: float,
    sure_steps: Floats,
    worst: WorstLink,
    gap: float,
) -> tuple[Floats, Floats, Ints]:
    gain, target, ranked = np.zeros(loss_db.shape), np.zeros(loss_db.shape), np.zeros(loss_db.shape, np.int64)
    per_watt_db, keys = np.zeros(len(cells)), np.zeros((len(cells), 1))
    for c in range(len(cells)):
        per_watt_db[c] = 30.0 - noise_dbm(cells[c].hz, noise_figure_db)
    for u in range(len(floor_bps)):
        choices = 0
        for c in range(len(cells)):
            cell, gain[u, c] = cells[c], from_db(per_watt_db[c] - loss_db[u, c])
            sinr = sure_sinr(sure_steps, worst, floor_bps[u] / cell.hz)
            sinr = sinr * from_db(doubt_db[u, c] + margin_db) * (1 + ROUNDING)
            usable = allowed[u, c] and cell.seats > 0 and sinr <= gain[u, c] * cell.budget_w * (1 + 11 * ROUNDING)
            usable &= floor_bps[u] * (1 - ROUNDING) <= cell.backhaul_bps
            target[u, c], keys[c, 0] = (sinr / gap, -gain[u, c] * cell.budget_w) if usable else (np.inf, 0.0)
            choices += usable
        sort_rows(keys, ranked[u])
        for rank in range(choices, len(cells)):
            ranked[u, rank] = NONE
    return gain, target, ranked


@maker
def _state(
    subchannel: Ints,
    serving: Ints,
    labels: Ints,
    cells: Array,
    base_w: float,
    gap: float,
    ceiling: float,
    saturation: float,
) -> tuple[Array, ...]:
    """The fields of a `Problem` from `ues` on."""
    count, seats = len(serving), min(len(serving), len(cells)) + 2
    ues: Array = np.zeros(count, UE)
    totals: Array = np.zeros(1, TOTAL)
    total, holder = totals[0], np.zeros((len(labels), len(cells)), np.int64)
    total.random, total.base_w, total.handover = 1, base_w, HANDOVER_MARGIN / max(count, 1) ** 1.5
    total.gap, total.ceiling, total.saturation, holder[:] = gap, ceiling / gap, saturation / gap, NONE
    for u in range(count):
        ue = ues[u]
        ue.fixed, ue.present, ue.cell = NONE, serving[u], NONE
        for k in range(len(labels) * (subchannel[u] != NONE)):
            if labels[k] == subchannel[u]:
                ue.fixed, total.pinned = k, max(total.pinned, k + 1)
    members, size = np.zeros((len(labels), seats), np.int64), np.zeros(len(labels), np.int64)
    cross, inverse, spare = np.zeros((count, seats)), np.zeros((count, seats)), np.zeros((2, seats))
    return ues, cells, totals, holder, members, size, cross, inverse, spare, np.zeros(count, VESSEL)


def to_actions(report: Report, plans: Array, labels: Array) -> list[Action]:
    """Plans are copies of `Problem.ues`, [plan, ue]. A cell that serves nobody is muted, unless it must stay on."""
    muted, serving, subchannel, power_w = _tables(plans, labels, report.kept_on)
    if NONE in serving.ravel().tolist():
        muted = keep_cover(report, muted, serving == NONE)
    return list(map(Action, muted, serving, subchannel, power_w))


@maker
def _tables(plans: Array, labels: Ints, kept_on: Bools) -> tuple[Bools, Ints, Ints, Floats]:
    muted, power_w = np.zeros((len(plans), len(kept_on)), np.bool_), np.zeros(plans.shape)
    serving, subchannel = np.zeros(plans.shape, np.int64), np.zeros(plans.shape, np.int64)
    for p in range(len(plans)):
        for c in range(len(kept_on)):
            muted[p, c] = not kept_on[c]
        for u in range(plans.shape[1]):
            ue = plans[p, u]
            serving[p, u], subchannel[p, u] = ue.cell, NONE
            if ue.cell != NONE:
                muted[p, ue.cell], subchannel[p, u], power_w[p, u] = False, labels[ue.subchannel], ue.power_w
    return muted, serving, subchannel, power_w

"""The optimum to compare with: brute force where it can be done, else a long search.

Brute force shares no code with the product's search or power solver. It ignores the present state.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import Any

import numpy as np
from scipy.optimize import minimize

from remora.action import Action
from remora.arrays import Bools, Floats, Ints
from remora.link_model import IDEAL, Link
from remora.models.association.cover import cover_links
from remora.models.association.curve import RateCurve
from remora.models.association.finish import finish
from remora.models.association.floors import restore
from remora.models.association.posing import pose, subchannel_labels, to_actions
from remora.models.association.power import settle
from remora.models.association.search import LocalSearch
from remora.radio import from_db
from remora.report import NONE, Report

MOST_ASSOCIATIONS = 200_000  # Ours: counted before clashes are taken out.
LONG_WORK = 10_000_000_000  # About 10 s.
RESTARTS = 3
MOST_LEVEL_ROWS = 50_000  # Ours: past this many choices of steps for one association, the least hopeful are dropped.
SLACK = 1 + 1e-8

Efficiency = Callable[[Floats], Floats]  # From linear SINR to bit/s/Hz.


def optimum(report: Report, efficiency: Efficiency | None = None) -> Action:
    """The most floors, then the most bits per joule. `efficiency` is a modulation table in place of the link.

    A reference knows its RAN, so where the report states no link it takes the ideal one.
    """
    curve = None if efficiency is None else table_of(efficiency)
    return brute_force(report, curve) if is_small(report) else long_search(report, curve)


def is_small(report: Report) -> bool:
    free = report.ues.subchannel == NONE
    widths = np.where(free, np.minimum(np.cumsum(free) + len(set(report.ues.subchannel[~free])), report.subchannels), 1)
    options = np.maximum(report.usable.sum(axis=1) * widths, 1)
    return len(report.ues) <= 10 and np.log(options).sum() <= math.log(MOST_ASSOCIATIONS)


def table_of(efficiency: Efficiency) -> RateCurve:
    """The steps of a staircase, each found to a thousandth of a decibel."""
    sinr = from_db(np.arange(-30.0, 60.0, 0.001) + 1e-7)
    rate = efficiency(sinr)
    steps = np.vstack([(0.0, 0.0), np.column_stack([sinr, rate])[np.diff(rate, prepend=0.0) > 0]])
    return RateCurve(steps, steps)


def _own_curve(report: Report) -> RateCurve:
    return RateCurve.of(replace(report, link=report.link or IDEAL))


def long_search(report: Report, curve: RateCurve | None = None, work: int = LONG_WORK) -> Action:
    """The product's local search with some 300 times its work, in several independent runs."""
    report = replace(report, mute_state_given=False, ues=replace(report.ues, serving=np.full(len(report.ues), NONE)))
    curve, found = curve or _own_curve(report), []
    for seed in range(1, RESTARTS + 1):
        problem = pose(report, curve)
        for plan in LocalSearch(problem, seed).run(work // RESTARTS)[:4]:
            restore(problem, plan.ues)
            settle(problem, 200, False)
            found += [(finish(problem, version), version) for version in (problem.ues.copy(), plan.ues)]
    return to_actions(report, max(found, key=lambda pair: pair[0])[1][None], subchannel_labels(report))[0]


@dataclass(frozen=True)
class Association:
    """The served UEs of one association, and what its powers must keep to."""

    ue: Ints
    cell: Ints
    subchannel: Ints
    gain: Floats  # [ue], over the noise.
    cross: Floats  # [ue, ue]
    floor: Floats  # [ue], as an SINR.
    hz: Floats  # [ue]
    member: Floats  # [cell, ue], 0 or 1.
    budget_w: Floats  # [cell]
    backhaul_bps: Floats  # [cell]
    on: Bools  # [cell]: those that serve, must stay on, or cover a UE that is left out.
    operating_w: float

    def powers_for(self, sinr: Floats) -> Floats:
        """[..., ue]: NaN where these SINRs cannot be reached together."""
        need_w = sinr / self.gain
        system = np.eye(len(self.ue)) - need_w[..., None] * self.cross
        solvable = np.linalg.det(system) > 1e-12
        system[~solvable] = np.eye(len(self.ue))
        power_w = np.linalg.solve(system, need_w[..., None])[..., 0]
        return np.where((solvable & (power_w > 0).all(axis=-1))[..., None], power_w, np.nan)

    def fits(self, power_w: Floats, rate_bps: Floats) -> Any:
        """[...]: whether every cell is within its limits."""
        within_w = (power_w @ self.member.T <= self.budget_w * SLACK).all(axis=-1)
        return within_w & (rate_bps @ self.member.T <= self.backhaul_bps * SLACK).all(axis=-1)

    def could_beat(self, least_w: Floats, link: Link, efficiency: float) -> bool:
        """A bound: each UE alone with the least interference, and each cell's rate at most its backhaul."""
        noise_w, width = least_w / self.floor * from_db(link.sinr_gap_db), self.hz * link.efficiency / math.log(2)
        power_w = np.maximum(np.minimum(width / efficiency - noise_w, self.budget_w[self.cell]), least_w)
        alone = self.member @ (width * np.log1p(power_w / noise_w) - efficiency * power_w)
        capped = self.backhaul_bps - efficiency * (self.member @ least_w)
        return np.minimum(alone, capped).sum() > efficiency * self.operating_w


def _slots(report: Report, ues: tuple[int, ...], taken: tuple[tuple[int, int], ...] = ()) -> Iterator[tuple]:
    """Every way to give these UEs a cell and a subchannel each, but for a renaming of the free subchannels."""
    if len(taken) == len(ues):
        yield taken
        return
    u, fixed = ues[len(taken)], report.ues.subchannel
    known = {k for _, k in taken} | set(fixed[fixed != NONE].tolist())
    fresh = [k for k in range(min(report.subchannels, len(known) + 1)) if k not in known][:1]
    subchannels = [fixed[u]] if fixed[u] != NONE else [*sorted(known), *fresh]
    for slot in product(np.flatnonzero(report.usable[u]).tolist(), subchannels):
        if slot not in taken and sum(c == slot[0] for c, _ in taken) < report.cells.max_ues[slot[0]]:
            yield from _slots(report, ues, (*taken, slot))


def _with_cover(on: Bools, covers: Bools, operating_w: Floats) -> Bools:
    """[cell]: `on`, and the cheapest further cells that cover every UE of `covers` [ue, cell] that can be."""
    waiting = covers[covers.any(axis=1) & ~(covers & on).any(axis=1)]
    if not len(waiting):
        return on
    choices = (_with_cover(on | (np.arange(len(on)) == c), waiting, operating_w) for c in np.flatnonzero(waiting[0]))
    return min(choices, key=lambda cells: operating_w @ cells)


def _feasible(report: Report, curve: RateCurve) -> list[tuple[Association, Floats]]:
    """The associations that meet the most floors, each with its least powers."""
    cells, gain = report.cells, from_db(30.0 - report.noise_dbm - report.path_loss_db)
    covers, kept_on = cover_links(report), report.kept_on
    floor = curve.sinr_for(report.ues.min_rate_bps[:, None] / report.subchannel_hz)
    floor = floor * from_db(report.doubt_db + report.rate_margin_db)
    report = replace(report, allowed=report.allowed & (floor <= gain * cells.max_power_w * SLACK))
    reachable, found = np.flatnonzero(report.usable.any(axis=1)).tolist(), []
    for count in range(len(reachable), 0, -1):
        for ues in combinations(reachable, count):
            for slots in _slots(report, ues):
                ue, (cell, subchannel) = np.array(ues), np.array(slots).T
                clash = (subchannel == subchannel[:, None]) & (cells.carrier[cell] == cells.carrier[cell, None])
                member = np.arange(len(cells))[:, None] == cell
                on = _with_cover(member.any(axis=1) | kept_on, np.delete(covers, ue, axis=0), cells.operating_power_w)
                one = Association(
                    *(ue, cell, subchannel, gain[ue, cell], gain[ue][:, cell] * (clash & (ue != ue[:, None]))),
                    *(floor[ue, cell], report.subchannel_hz[cell], member * 1.0, cells.max_power_w, cells.backhaul_bps),
                    *(on, float(cells.operating_power_w @ on)),
                )
                least_w = one.powers_for(one.floor)
                if one.fits(least_w, one.hz * curve.efficiency(one.floor)):
                    found.append((one, least_w))
        if found:
            break
    return found


def _slsqp(one: Association, least_w: Floats, link: Link) -> tuple[float, Floats]:
    """The best of SLSQP's runs over the logarithms of the powers, from the floors and from an even share."""
    width, used, gap = one.hz * link.efficiency / math.log(2), one.member.any(axis=1), from_db(link.sinr_gap_db)
    rises = one.floor < link.ceiling_sinr  # The others are at the ceiling already, by their margins.
    capped = rises & (link.ceiling_sinr < math.inf)
    member, limited = one.member[used], np.isfinite(one.backhaul_bps[used])
    budget_w, backhaul_bps = one.budget_w[used], one.backhaul_bps[used][limited]

    def state(x: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        power_w = np.exp(x)
        heard = 1 + one.cross @ power_w
        sinr = one.gain * power_w / heard
        log_slope = np.eye(len(x)) - one.cross * power_w / heard[:, None]
        rate_bps = width * np.log1p(np.where(rises, sinr, link.ceiling_sinr) / gap)
        return power_w, sinr, log_slope, rate_bps, (rises * width * sinr / (gap + sinr))[:, None] * log_slope

    def loss(x: Floats) -> tuple[float, Floats]:
        power_w, _, _, rate_bps, slope = state(x)
        total_w = one.operating_w + power_w.sum()
        return 10 * math.log(total_w / rate_bps.sum()), 10 * (power_w / total_w - slope.sum(axis=0) / rate_bps.sum())

    def room(x: Floats) -> Floats:
        power_w, sinr, _, rate_bps, _ = state(x)
        shares = member @ power_w / budget_w, member[limited] @ rate_bps / backhaul_bps
        return np.hstack(
            [np.log(sinr / one.floor), 1 - np.concatenate(shares), np.log(link.ceiling_sinr / sinr[capped])]
        )

    def room_slope(x: Floats) -> Floats:
        power_w, _, log_slope, _, slope = state(x)
        by_power = -member * power_w / budget_w[:, None]
        return np.vstack([log_slope, by_power, -member[limited] @ slope / backhaul_bps[:, None], -log_slope[capped]])

    low = np.log(least_w)
    high = np.maximum(np.log(one.budget_w[one.cell]), low)
    best, limits = low, {"type": "ineq", "fun": room, "jac": room_slope}
    for start in (low, np.maximum(high - np.log(one.member.sum(axis=1)[one.cell]), low)):
        bounds = list(zip(low - 1e-9, high, strict=True))
        x = minimize(loss, start, jac=True, method="SLSQP", bounds=bounds, constraints=limits, tol=1e-7).x
        if room(x).min() > -5e-7 and loss(x)[0] < loss(best)[0]:
            best = x
    return math.exp(-loss(best)[0] / 10), np.exp(best)


def _every_level(one: Association, least_w: Floats, curve: RateCurve, to_beat: float) -> tuple[float, Floats]:
    """On a staircase each UE is best exactly on a step. Raise one UE after another to each, keeping all that fit."""
    sinr, best = one.floor[None], (0.0, least_w)
    for i in range(len(one.ue)):
        levels = np.append(one.floor[i], curve.steps[curve.steps[:, 0] > one.floor[i], 0])
        sinr = np.repeat(sinr, len(levels), axis=0)
        sinr[:, i] = np.resize(levels, len(sinr))
        power_w, rate_bps = one.powers_for(sinr), one.hz * curve.efficiency(sinr)
        fits = one.fits(power_w, rate_bps)
        sinr, power_w, rate_bps = sinr[fits], power_w[fits], rate_bps[fits]
        total_w = one.operating_w + power_w.sum(axis=1)
        value = rate_bps.sum(axis=1) / total_w
        if len(value) and value.max() > best[0]:
            best = value.max(), power_w[value.argmax()]
        # A bound: the UEs still on their floors each rise to their best step, and harm nobody.
        bar, later = max(to_beat, best[0]), slice(i + 1, None)
        extra_w = power_w[:, later, None] * (curve.steps[:, 0] / one.floor[later, None] - 1)
        extra_bps = one.hz[later, None] * curve.steps[:, 1] - rate_bps[:, later, None]
        reachable = (extra_w >= 0) & (extra_w <= one.budget_w[one.cell[later], None])
        hope = np.where(reachable, extra_bps - bar * extra_w, 0.0).max(axis=2).sum(axis=1) + (value - bar) * total_w
        order = np.argsort(-hope)[:MOST_LEVEL_ROWS]
        sinr = sinr[order[hope[order] > 0]]
    return best


def brute_force(report: Report, curve: RateCurve | None = None) -> Action:
    """Every association, with SLSQP on each that a bound cannot rule out; on a staircase, every choice of steps."""
    serving, subchannel = np.full((2, len(report.ues)), NONE)
    power_w, best = np.zeros(len(report.ues)), 0.0
    curve, on = curve or _own_curve(report), None
    found, link = _feasible(report, curve), curve.links.expected
    found.sort(key=lambda pair: (pair[0].operating_w, np.log(pair[1]).sum()))  # Likely winners first: they cut more.
    for one, least_w in found:
        if len(curve.steps):
            value, powers = _every_level(one, least_w, curve, best)
        elif best == 0 or one.could_beat(least_w, link, best):
            value, powers = _slsqp(one, least_w, link)
        else:
            continue
        if value > best:
            best, on, serving[:], subchannel[:], power_w[:] = value, one.on, NONE, NONE, 0.0
            serving[one.ue], subchannel[one.ue], power_w[one.ue] = one.cell, one.subchannel, powers
    on = _with_cover(report.kept_on, cover_links(report), report.cells.operating_power_w) if on is None else on
    return Action(~on, serving, subchannel, power_w)

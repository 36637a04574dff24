"""What the RAN does by itself: its baseline, how it holds on without a controller, and the handovers it refuses."""

from dataclasses import replace

import numpy as np

from remora.action import Action
from remora.coverage import attach, coverage
from remora.efficiency import sinr
from remora.radio import from_db
from remora.report import NONE, Report
from remora.simulator.drop import REFUSING, Drop, stream
from remora.simulator.ofdma import sinr_for
from remora.simulator.paths import MAX_LOSS_DB

# All ours.
BACK_OFFS_DB = range(3, 39, 4)  # A UE's power, below its cell's whole.
POWER_CONTROL_ROUNDS = 10
HEADROOM_DB = 0.5
FLOOR_TOLERANCE = 1e-6


def floors_met(drop: Drop, throughput_bps: np.ndarray) -> int:
    return int(np.count_nonzero(throughput_bps >= drop.truth.ues.min_rate_bps * (1 - FLOOR_TOLERANCE)))


def baseline(drop: Drop) -> Action:
    """Muting: all cells on. Association: the strongest cell with room, and cells with no UE switched off."""
    if drop.scenario.task == "muting":
        return drop.all_on()
    return _best(drop, strongest_cell(drop))


def held(drop: Drop) -> Action:
    """The last action, kept safe: a cell wakes for a UE that nothing else covers, and newcomers are served."""
    if drop.present is None:
        return baseline(drop)
    if drop.scenario.task == "association":
        return _best(drop, strongest_cell(drop, drop.present))
    covering, muted = coverage(drop.truth).covers, drop.present.muted
    needed = covering[~(covering & ~muted).any(axis=1)].any(axis=0)
    return attach(drop.truth, muted & ~needed)


def with_refusals(drop: Drop, action: Action) -> Action:
    """A UE whose handover is refused stays as it was, and so its cell stays on. None stays out of that cell's cover."""
    was, chance = drop.present, drop.scenario.motion.refused_handovers
    if was is None or not chance:
        return action
    unlucky = stream(drop.key, REFUSING).random(len(drop.ue_ids)) < chance
    refused = unlucky & was.assigned & action.assigned & (was.serving != action.serving)
    refused &= coverage(drop.truth).covers[np.arange(len(refused)), was.serving]
    muted = action.muted.copy()
    muted[was.serving[refused]] = False
    action = replace(action, muted=muted, serving=np.where(refused, was.serving, action.serving))
    if action.subchannel is None or action.power_w is None or was.subchannel is None or was.power_w is None:
        return action
    subchannel = np.where(refused, was.subchannel, action.subchannel)
    return replace(action, subchannel=subchannel, power_w=np.where(refused, was.power_w, action.power_w))


def strongest_cell(drop: Drop, start: Action | None = None) -> list[Action]:
    """Serve the UEs that have no cell in `start`: one action for each level of power.

    They all get that level, which is what water-filling gives at high SINR. A closed loop then lifts those under
    their floors.
    """
    truth, nobody = drop.truth, np.full(len(drop.ue_ids), NONE)
    start = start or Action(truth.cells.can_mute, nobody, nobody, np.zeros(len(nobody)))
    seated = _seat(truth, start)
    new, most_w = seated.assigned & ~start.assigned, truth.cells.max_power_w[seated.serving]
    needed = sinr_for(truth.ues.min_rate_bps / truth.subchannel_hz[seated.serving], drop.scenario.modulation)

    def at(back_off_db: float) -> Action:
        power_w = np.where(new, most_w * from_db(-back_off_db), np.array(start.power_w))
        for _ in range(POWER_CONTROL_ROUNDS):
            shortfall = needed / np.maximum(sinr(truth, replace(seated, power_w=power_w)), 1e-30)
            short = new & (shortfall > 1) & (power_w < most_w)
            if not short.any():
                break
            power_w = np.where(short, np.minimum(power_w * shortfall * from_db(HEADROOM_DB), most_w), power_w)
        return drop.apply(replace(seated, power_w=power_w))

    return [at(back_off_db) for back_off_db in BACK_OFFS_DB]


def _best(drop: Drop, actions: list[Action]) -> Action:
    """The one that meets most floors, and then is most efficient."""

    def merit(action: Action) -> tuple[int, float]:
        measurement = drop.measure(action)
        return floors_met(drop, measurement.throughput_bps), drop.reward(measurement)

    return max(actions, key=merit)


def _seat(truth: Report, start: Action) -> Action:
    """UEs that would lose most on their next cell choose first. Of free subchannels they take the least used."""
    serving, subchannel, muted = start.serving.copy(), np.array(start.subchannel), start.muted.copy()
    taken = np.zeros((len(truth.cells), truth.subchannels), dtype=bool)
    taken[serving[start.assigned], subchannel[start.assigned]] = True
    rx_dbm = truth.cells.max_power_dbm - truth.path_loss_db
    best_two = np.sort(np.maximum(rx_dbm, -MAX_LOSS_DB), axis=1)[:, -2:]
    for ue in np.argsort(best_two[:, 0] - best_two[:, -1]):
        fixed = truth.ues.subchannel[ue]
        free = ~taken.all(axis=1) if fixed == NONE else ~taken[:, fixed]
        room = free & truth.heard[ue] & (taken.sum(axis=1) < truth.cells.max_ues)
        if serving[ue] == NONE and room.any():
            cell = serving[ue] = np.where(room, rx_dbm[ue], -np.inf).argmax()
            subchannel[ue] = np.where(taken[cell], np.inf, taken.sum(axis=0)).argmin() if fixed == NONE else fixed
            taken[cell, subchannel[ue]], muted[cell] = True, False
    return Action(muted, serving, subchannel, start.power_w)

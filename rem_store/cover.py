"""What one completed report shows of the cover, with each inferred link at its worst."""

from typing import NamedTuple

import numpy as np

from remora.arrays import Bools, Floats, Ints
from remora.compiled import inner, maker
from remora.coverage import COVERAGE_BELOW_NOISE_DB
from remora.radio import to_db
from remora.rem_store.spots import CLOSE_DOUBT_DB
from remora.report import Report


class Cover(NamedTuple):
    """A UE is safe if an always-on cell covers it, or if it has a position, at which the map keeps it covered."""

    shielded: Bools  # [ue]: it may be behind a wall, as an always-on cell or half of those that are on miss it.
    trusted: Bools  # [ue, cell]: the cells that cover it; if it is shielded, by links that are known closely.
    exposed: Bools  # [ue]: it has a position and trusted cover, but not from every cell nor from an always-on one.
    heard: Bools  # [cell]: some UE has a link to it, or is on it.
    backed: Bools  # [cell]: it is the strongest for a UE that is safe.
    relied_on: Bools  # [cell]: it covers a UE that is not.
    stranded: int  # How many UEs have no cover, or none that could meet their floor even at Shannon's rate.


def survey_cover(report: Report, max_loss_db: Floats) -> Cover:
    cells, ues = report.cells, report.ues
    loss_db, doubt_db, position_m = map(np.ascontiguousarray, (report.path_loss_db, report.doubt_db, ues.position_m))
    radios = max_loss_db, cells.max_power_dbm, cells.bandwidth_hz, cells.can_mute, cells.muted
    floors = ues.min_rate_bps, report.subchannels, report.rate_margin_db
    return Cover(*_survey(loss_db, doubt_db, position_m, ues.serving, *radios, *floors))


@inner
def _shielded(covers: Bools, can_mute: Bools, muted: Bools) -> bool:
    covering_less_missing = 0
    for cell in range(len(covers)):
        if not (covers[cell] or can_mute[cell]):
            return True
        covering_less_missing += 0 if muted[cell] else 1 if covers[cell] else -1
    return covering_less_missing <= 0


@maker
def _survey(
    loss_db: Floats,
    doubt_db: Floats,
    position_m: Floats,
    serving: Ints,
    max_loss_db: Floats,
    power_dbm: Floats,
    bandwidth_hz: Floats,
    can_mute: Bools,
    muted: Bools,
    floor_bps: Floats,
    subchannels: int,
    margin_db: float,
) -> tuple[Bools, Bools, Bools, Bools, Bools, Bools, int]:
    ues, cells = loss_db.shape
    shielded, trusted, exposed = np.zeros(ues, np.bool_), np.zeros((ues, cells), np.bool_), np.zeros(ues, np.bool_)
    heard, backed, relied_on = np.zeros(cells, np.bool_), np.zeros(cells, np.bool_), np.zeros(cells, np.bool_)
    covers, stranded = np.zeros(cells, np.bool_), 0
    for ue in range(ues):
        placed, always, servable, strongest = not np.isnan(position_m[ue, 0]), False, False, 0
        for cell in range(cells):
            headroom_db = max_loss_db[cell] - loss_db[ue, cell] - doubt_db[ue, cell]
            covers[cell] = headroom_db >= 0
            always |= covers[cell] and not can_mute[cell]
            heard[cell] |= loss_db[ue, cell] < np.inf or serving[ue] == cell
            if covers[cell] and not servable:
                least_snr_db = to_db(2 ** (floor_bps[ue] * subchannels / bandwidth_hz[cell]) - 1) + margin_db
                servable = headroom_db - COVERAGE_BELOW_NOISE_DB >= least_snr_db
            if power_dbm[cell] - loss_db[ue, cell] > power_dbm[strongest] - loss_db[ue, strongest]:
                strongest = cell
        shielded[ue], count = _shielded(covers, can_mute, muted), 0
        for cell in range(cells):
            trusted[ue, cell] = covers[cell] and (doubt_db[ue, cell] <= CLOSE_DOUBT_DB or not shielded[ue])
            relied_on[cell] |= covers[cell] and not (placed or always)
            count += trusted[ue, cell]
        exposed[ue] = placed and not always and 0 < count < cells
        backed[strongest] |= always or (placed and count > 0)
        stranded += not servable
    return shielded, trusted, exposed, heard, backed, relied_on, stranded

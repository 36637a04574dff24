"""The last few reports, which tell a UE's link to a cell that has been muted since."""

from collections import OrderedDict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from remora.arrays import Floats, Ints
from remora.report import Report

# All of these are ours.
RECENT_S = 60.0
MAX_BYTES = 8 * 2**20
MOVED_M = 25.0
MOVED_DB = 6.0  # A UE has also moved when its links to the cells that stayed on change by this much on average.
LEAST_DOUBT_DB = 2.0


@dataclass(frozen=True, slots=True)
class Seen:
    at_s: float
    layers: Sequence[Hashable]  # [cell]
    muted: list[bool]  # [cell]
    ue_ids: list[str]
    position_m: Floats
    links: tuple[Floats, Floats, Floats]  # Loss, azimuth and elevation, [ue, cell].

    @property
    def nbytes(self) -> int:
        return 1000 + 400 * len(self.layers) + 200 * len(self.ue_ids) + 3 * self.links[0].nbytes


class Recent:
    """The caller holds a lock around `add`."""

    def __init__(self) -> None:
        self._seen: OrderedDict[int, Seen] = OrderedDict()
        self._serial = self._bytes = 0

    def add(self, seen: Seen) -> int:
        """Returns the number by which `recall` finds it."""
        self._serial += 1
        self._seen[self._serial] = seen
        self._bytes += seen.nbytes
        while self._bytes > MAX_BYTES:
            self._bytes -= self._seen.popitem(last=False)[1].nbytes
        return self._serial

    def recall(
        self, serials: Iterable[int], report: Report, layers: Sequence[Hashable], cell: int, ues: Ints, now_s: float
    ) -> Floats:
        """[4, ue] as `Spots.estimate` gives it, from the first of `serials` that has each of `ues`."""
        result = np.full((4, len(report.ues)), np.nan)
        sought = {report.ues.ids[ue]: ue for ue in ues.tolist()}
        for serial in serials:
            seen = self._seen.get(serial)
            if seen is None or not sought or now_s - seen.at_s > RECENT_S:
                break
            if sought.keys().isdisjoint(seen.ue_ids):
                continue
            then, now = np.array([(row, sought.pop(id_)) for row, id_ in enumerate(seen.ue_ids) if id_ in sought]).T
            moved_m = np.hypot(*(report.ues.position_m[now] - seen.position_m[then]).T)
            change_db = _change_db(seen, then, report, layers, now)
            loss_db, azimuth_deg, elevation_deg = (links[then, seen.layers.index(layers[cell])] for links in seen.links)
            doubt_db = (LEAST_DOUBT_DB + 2 * change_db + np.fmax(moved_m, 0) / 2).round(1)
            still = ~(moved_m > MOVED_M) & (change_db <= MOVED_DB)
            result[:, now[still]] = np.array([loss_db, doubt_db, azimuth_deg, elevation_deg])[:, still]
        return result


def _change_db(seen: Seen, then: Ints, report: Report, layers: Sequence[Hashable], now: Ints) -> Floats:
    """[ue]: the mean change of the links to cells that are on in both reports. Infinite if none of them is left."""
    column = {layer: i for i, layer in enumerate(seen.layers) if not seen.muted[i]}
    shared = [i for i in np.flatnonzero(~report.cells.muted).tolist() if layers[i] in column]
    before_db = seen.links[0][then][:, [column[layers[i]] for i in shared]]
    after_db = report.path_loss_db[now][:, shared]
    was, is_ = before_db < np.inf, after_db < np.inf
    both = was & is_
    change_db = np.abs(np.subtract(after_db, before_db, out=np.zeros(both.shape), where=both)).sum(axis=1)
    kept = both.sum(axis=1)
    return np.where((kept == 0) & (was | is_).any(axis=1), np.inf, change_db / np.maximum(kept, 1))

"""The map of links by position and cell: it grows from the reports, and fills in what they could not measure."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from remora.arrays import Bools, Floats
from remora.rem_store.database import Database
from remora.rem_store.layers import layer_ids
from remora.rem_store.map_memory import Layer, MapMemory
from remora.rem_store.recent import Recent, Seen
from remora.rem_store.spots import HEARD
from remora.rem_store.survey import ANY_AIMED, ANY_HEARD, ANY_OPEN, MAP_MAY_AIM, MAP_MAY_FILL, fill, survey
from remora.report import Report

LINKS_WAITING = 200_000  # Of one network, before a request has to merge them itself.


class RadioMap:
    def __init__(self, database: Database, clock: Callable[[], float] = time.monotonic) -> None:
        self._memory = MapMemory(database)
        self._recent = Recent()
        self._clock = clock
        self._lock = threading.Lock()

    def visit(self, network: str, report: Report) -> "Visit":
        """For a report as it was read, never a completed one."""
        return Visit(self, self._memory.get(layer_ids(network, report.cells), report.path_loss_db.size), report)

    def complete(self, network: str, report: Report) -> Report:
        """A whole visit, for callers that can wait for the database."""
        visit = self.visit(network, report)
        if visit.needs_load:
            visit.load()
        return visit.complete()

    def sync(self) -> None:
        """Store what was observed here, and pick up what other replicas and imports stored."""
        self._memory.sync()


class Visit:
    """One report's dealings with the map. Only `load` touches the database."""

    def __init__(self, radio_map: RadioMap, layers: list[Layer], report: Report) -> None:
        self._map, self._layers, self._report = radio_map, layers, report
        self._position_m = np.ascontiguousarray(report.ues.position_m)
        links = map(np.ascontiguousarray, (report.path_loss_db, report.azimuth_deg, report.elevation_deg))
        self._rows, self._open, bits = survey(self._position_m, *links, report.cells.muted, report.cells.antennas)
        self._bits: list[int] = bits.tolist()
        self._muted: list[bool] = report.cells.muted.tolist()
        self._aim = MAP_MAY_AIM if report.task == "muting" else 0

    @property
    def needs_load(self) -> bool:
        """Whether the database may know links or angles that this report lacks and the memory has not fetched."""
        wanted = MAP_MAY_FILL | self._aim
        return any(bits & wanted and not layer.loaded for bits, layer in zip(self._bits, self._layers, strict=True))

    def load(self) -> None:
        self._map._memory.load(self._layers)

    def complete(self) -> Report:
        """The report with its gaps filled. The map then learns the links that were reported, and only those."""
        now_s = self._map._clock()
        completed = self._filled(now_s)
        self._observe(now_s)
        return completed

    def _filled(self, now_s: float) -> Report:
        report = self._report
        links, unknown = None, []
        for cell, (layer, bits) in enumerate(zip(self._layers, self._bits, strict=True)):
            aim, still_open = bool(bits & self._aim) and layer.has_angles, bits & ANY_OPEN
            if links is None and (aim or still_open):
                links = np.array((report.path_loss_db, report.doubt_db, report.azimuth_deg, report.elevation_deg))
            if aim or bits & MAP_MAY_FILL:
                told = layer.spots.estimate(self._position_m, report.cells.position_m[cell])
                still_open = fill(links, cell, self._open, told, aim)
            if still_open and self._muted[cell] and layer.reports:
                still_open = fill(links, cell, self._open, self._recalled(cell, now_s), False)
            if still_open and self._muted[cell]:
                unknown.append(cell)
            else:
                layer.waking.rest()
        if links is None:
            return report
        filled = dict(zip(("path_loss_db", "doubt_db", "azimuth_deg", "elevation_deg"), links, strict=True))
        return replace(report, **filled, wake=self._wake(unknown, links[0]) if unknown else report.wake)

    def _recalled(self, cell: int, now_s: float) -> Floats:
        serials, ids = tuple(self._layers[cell].reports), [layer.id for layer in self._layers]
        return self._map._recent.recall(serials, self._report, ids, cell, self._open[:, cell].nonzero()[0], now_s)

    def _wake(self, cells: list[int], loss_db: Floats) -> Bools:
        """For muted `cells` with links that are still open."""
        report, wake = self._report, self._report.wake.copy()
        on = ~report.cells.muted
        stranded = ~(loss_db[:, on] < np.inf).any(axis=1)  # [ue]
        offset_m = self._position_m[:, None] - report.cells.position_m
        distance_m = np.hypot(offset_m[..., 0], offset_m[..., 1])  # [ue, cell]
        # Only a UE that measures can teach the map, so only such a one is sure to stop asking.
        nearest_on_m = np.where(report.heard.any(axis=1), np.fmin.reduce(distance_m[:, on], axis=1, initial=np.inf), 0)
        for cell in cells:
            ues = self._open[:, cell]
            pressing = bool((distance_m[ues, cell] < nearest_on_m[ues]).any())
            wake[cell] |= self._layers[cell].waking.wanted(int(ues.sum()), int(stranded[ues].sum()), pressing)
        return wake

    def _observe(self, now_s: float) -> None:
        report, layers = self._report, self._layers
        if not len(report.ues):
            return
        links = report.path_loss_db, report.azimuth_deg, report.elevation_deg
        seen = Seen(now_s, [layer.id for layer in layers], self._muted, report.ues.ids, self._position_m, links)
        with self._map._lock:
            serial = self._map._recent.add(seen)
        patience = LINKS_WAITING // len(layers)
        for layer, bits, muted, rows in zip(layers, self._bits, self._muted, self._rows, strict=True):
            if not muted:
                layer.reports.appendleft(serial)
            # A cell that nobody hears may be muted, unless the report says that it is not.
            if len(rows) and (bits & ANY_HEARD or (report.mute_state_given and not muted)):
                layer.add(rows[rows[:, HEARD] > 0] if muted else rows, patience)
                layer.has_angles |= bool(bits & ANY_AIMED)

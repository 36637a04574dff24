"""The map of links by position and cell: it grows from the reports, and fills in what they could not measure."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from remora.arrays import Floats
from remora.rem_store.database import Database
from remora.rem_store.layers import layer_ids
from remora.rem_store.map_memory import Layer, MapMemory
from remora.rem_store.recent import Recent, Seen
from remora.rem_store.spots import HEARD
from remora.rem_store.survey import ANY_AIMED, ANY_HEARD, ANY_OPEN, MAP_MAY_AIM, MAP_MAY_FILL, fill, survey
from remora.rem_store.waking import needs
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

    def sync(self, most_layers: int | None = None) -> None:
        """Store what was observed here, and pick up what other replicas and imports stored."""
        self._memory.sync(most_layers)


class Visit:
    """One report's dealings with the map. Only `load` touches the database."""

    def __init__(self, radio_map: RadioMap, layers: list[Layer], report: Report) -> None:
        self._map, self._layers, self._report = radio_map, layers, report
        self._now_s = radio_map._clock()
        self._position_m = np.ascontiguousarray(report.ues.position_m)
        loss_db, azimuth_deg, elevation_deg = map(
            np.ascontiguousarray, (report.path_loss_db, report.azimuth_deg, report.elevation_deg)
        )
        self._rows, self._open, bits = survey(
            self._position_m, loss_db, azimuth_deg, elevation_deg, report.cells.muted, report.cells.antennas
        )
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
        """Both of the next two."""
        completed = self.filled()
        self.observe()
        return completed

    def filled(self) -> Report:
        """The report with its gaps filled."""
        now_s = self._now_s
        report = self._report
        aims = [
            bool(bits & self._aim) and layer.has_angles for layer, bits in zip(self._layers, self._bits, strict=True)
        ]
        unknown = []
        if any(aims) or any(bits & ANY_OPEN for bits in self._bits):
            links = np.array((report.path_loss_db, report.doubt_db, report.azimuth_deg, report.elevation_deg))
            unknown = [cell for cell, aim in enumerate(aims) if self._fill(links, cell, aim, now_s)]
            report = replace(
                report, path_loss_db=links[0], doubt_db=links[1], azimuth_deg=links[2], elevation_deg=links[3]
            )
        for cell, (layer, muted) in enumerate(zip(self._layers, self._muted, strict=True)):
            if cell not in unknown:
                layer.waking.rest(muted)
        if not unknown:
            return report
        wake, measures = report.wake.copy(), np.asarray(self._report.heard.any(axis=1))
        for cell, need in zip(unknown, needs(report, self._open, measures, unknown), strict=True):
            wake[cell] |= self._layers[cell].waking.wanted(need)
        return replace(report, wake=wake)

    def _fill(self, links: Floats, cell: int, aim: bool, now_s: float) -> bool:
        """From the map, then from the last reports. Says whether the cell is muted with a link still unknown."""
        layer, muted, still_open = self._layers[cell], self._muted[cell], self._bits[cell] & ANY_OPEN
        if aim or self._bits[cell] & MAP_MAY_FILL:
            told = layer.spots.estimate(self._position_m, self._report.cells.position_m[cell])
            still_open = fill(links, cell, self._open, told, aim)
        if still_open and muted and layer.reports:
            still_open = fill(links, cell, self._open, self._recalled(cell, now_s), False)
        return muted and still_open > 0

    def _recalled(self, cell: int, now_s: float) -> Floats:
        serials, ids = tuple(self._layers[cell].reports), [layer.id for layer in self._layers]
        return self._map._recent.recall(serials, self._report, ids, cell, self._open[:, cell].nonzero()[0], now_s)

    def observe(self) -> None:
        """The map learns the links that were reported, and only those."""
        report, layers, now_s = self._report, self._layers, self._now_s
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

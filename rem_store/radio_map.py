"""The map of links by position and cell: it grows from the reports, and fills in what they could not measure."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from remora.arrays import Bools, Floats, Ints
from remora.rem_store.database import Database
from remora.rem_store.layers import layer_ids
from remora.rem_store.map_memory import Layer, MapMemory
from remora.rem_store.recent import Recent, Seen
from remora.rem_store.spots import HEARD, as_rows
from remora.report import Report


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
        heard, position_m = report.heard, report.ues.position_m
        self._placed = position_m[:, 0] == position_m[:, 0]  # [ue]
        self._measures = heard.any(axis=1)  # [ue]
        self._any_placed = bool(self._placed.any())
        # [ue, cell]. An absent link to a cell that is on means "not heard", unless the UE gave only its position.
        self._open = ~heard & (report.cells.muted | (self._placed & ~self._measures)[:, None])
        self._open_cells: list[bool] = self._open.any(axis=0).tolist()

    @property
    def needs_load(self) -> bool:
        """Whether the database may know links or angles that this report lacks and the memory has not fetched."""
        if not self._any_placed or all(layer.loaded for layer in self._layers):
            return False
        return any(self._open_cells) or self._unaimed() is not None

    def load(self) -> None:
        self._map._memory.load(self._layers)

    def complete(self) -> Report:
        """The report with its gaps filled. The map then learns the links that were reported, and only those."""
        now_s = self._map._clock()
        completed = self._filled(now_s)
        self._observe(now_s)
        return completed

    def _unaimed(self) -> Bools | None:
        """[ue, cell]: reported links whose angles would be of use. None if there are none."""
        report = self._report
        if report.task != "muting":
            return None
        unaimed = report.heard & np.isnan(report.azimuth_deg) & (report.cells.antennas > 1)
        return unaimed if unaimed.any() else None

    def _filled(self, now_s: float) -> Report:
        report, layers = self._report, self._layers
        unaimed = self._unaimed() if self._any_placed and any(layer.spots.has_angles for layer in layers) else None
        if unaimed is None and not any(self._open_cells):
            for layer in layers:
                layer.waking.rest()
            return report
        told = np.full((4, *self._open.shape), np.nan)  # Loss, doubt, azimuth and elevation.
        unknown: dict[int, Ints] = {}
        for cell, layer in enumerate(layers):
            is_open, muted = self._open_cells[cell], report.cells.muted[cell]
            if self._any_placed and (is_open or (unaimed is not None and layer.spots.has_angles)):
                told[:, :, cell] = layer.spots.estimate(report.ues.position_m, report.cells.position_m[cell])
            if is_open and muted and len(ues := self._recall(cell, told[:, :, cell], now_s)):
                unknown[cell] = ues
            else:
                layer.waking.rest()
        filled = self._open & (told[0] < np.inf)
        aimed = filled if unaimed is None else filled | unaimed
        loss_db = np.where(filled, told[0], report.path_loss_db)
        return replace(
            report,
            path_loss_db=loss_db,
            doubt_db=np.where(filled, told[1], report.doubt_db),
            azimuth_deg=np.where(aimed & np.isnan(report.azimuth_deg), told[2], report.azimuth_deg),
            elevation_deg=np.where(aimed & np.isnan(report.elevation_deg), told[3], report.elevation_deg),
            wake=self._wake(unknown, loss_db) if unknown else report.wake,
        )

    def _recall(self, cell: int, told: Floats, now_s: float) -> Ints:
        """Fills `told` [4, ue] from the last reports where the map is silent. Returns the UEs still unknown."""
        ues = (self._open[:, cell] & np.isnan(told[0])).nonzero()[0]
        if len(ues) and (serials := tuple(self._layers[cell].reports)):
            ids = [layer.id for layer in self._layers]
            told[:, ues] = self._map._recent.recall(serials, self._report, ids, cell, ues, now_s)
            return ues[np.isnan(told[0, ues])]
        return ues

    def _wake(self, unknown: dict[int, Ints], loss_db: Floats) -> Bools:
        report, wake = self._report, self._report.wake.copy()
        on = ~report.cells.muted
        stranded = ~(loss_db[:, on] < np.inf).any(axis=1)  # [ue]
        offset_m = report.ues.position_m[:, None] - report.cells.position_m
        distance_m = np.hypot(offset_m[..., 0], offset_m[..., 1])  # [ue, cell]
        # Only a UE that measures can teach the map, so only such a one can be sure to stop asking.
        nearest_on_m = np.where(self._measures, np.fmin.reduce(distance_m[:, on], axis=1, initial=np.inf), 0)
        for cell, ues in unknown.items():
            pressing = bool((distance_m[ues, cell] < nearest_on_m[ues]).any())
            wake[cell] |= self._layers[cell].waking.wanted(len(ues), int(stranded[ues].sum()), pressing)
        return wake

    def _observe(self, now_s: float) -> None:
        report, layers = self._report, self._layers
        links = report.path_loss_db, report.azimuth_deg, report.elevation_deg
        on = (~report.cells.muted).tolist()
        if self._any_placed:
            rows = as_rows(report.ues.position_m, *links)  # [cell, ue, column]
            anyone_hears = report.heard.any(axis=0).tolist()
            for cell, layer in enumerate(layers if rows.shape[1] else ()):
                # A cell that nobody hears may be muted, unless the report says that it is not.
                if on[cell] and (anyone_hears[cell] or report.mute_state_given):
                    layer.add(rows[cell])
                elif anyone_hears[cell]:
                    layer.add(rows[cell][rows[cell, :, HEARD] > 0])
        if len(report.ues):
            seen = Seen(now_s, [layer.id for layer in layers], on, report.ues.ids, report.ues.position_m, links)
            with self._map._lock:
                serial = self._map._recent.add(seen)
            for layer, is_on in zip(layers, on, strict=True):
                if is_on:
                    layer.reports.appendleft(serial)

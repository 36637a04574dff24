"""The map of links by position and cell: it grows from the reports, and fills in what they could not measure."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from remora.arrays import Floats
from remora.coverage import max_loss_db
from remora.rem_store.database import Database
from remora.rem_store.layers import LayerId, layer_ids
from remora.rem_store.map_memory import MAX_LAYERS, Layer, MapMemory
from remora.rem_store.places import Places, Transmitter
from remora.rem_store.recent import Recent, Seen
from remora.rem_store.spots import HEARD
from remora.rem_store.survey import ANY_AIMED, ANY_HEARD, ANY_OPEN, MAP_MAY_AIM, MAP_MAY_FILL, fill, survey
from remora.rem_store.watch import Watch, note_answer, with_presumed_state
from remora.report import Report

LINKS_WAITING = 200_000  # Of one network, before a request has to merge them itself.

Layout = frozenset[tuple[LayerId, float, bool]]  # Each cell as a `Transmitter`.


class RadioMap:
    def __init__(self, database: Database, clock: Callable[[], float] = time.monotonic) -> None:
        self._memory = MapMemory(database)
        self._recent = Recent()
        self._places: OrderedDict[Layout, Places] = OrderedDict()
        self._clock = clock
        self._lock = threading.Lock()

    def visit(self, network: str, report: Report) -> "Visit":
        """For a report as it was read, never a completed one."""
        return Visit(self, self._memory.get(layer_ids(network, report.cells), report.path_loss_db.size), report)

    def complete(self, network: str, report: Report, observe: bool = True) -> Report:
        """A whole visit, for callers that can wait for the database."""
        visit = self.visit(network, report)
        if visit.needs_load:
            visit.load()
        return visit.complete() if observe else visit.filled()

    def sync(self, most_layers: int | None = None) -> None:
        """Store what was observed here, and pick up what other replicas and imports stored."""
        self._memory.sync(most_layers)
        self._read_news()

    def _read_news(self) -> None:
        """Find the places in what has come from the database."""
        if not (news := self._memory.take_news()):
            return
        with self._lock:
            layouts = [places for places in self._places.values() if not news.keys().isdisjoint(places.layers)]
        for places in layouts:
            if len(spots := self._memory.spots(places.layers)) == len(places.layers):
                places.read(news, spots)

    def _known_places(self, layout: Layout) -> Places | None:
        with self._lock:
            if layout in self._places:
                self._places.move_to_end(layout)
            return self._places.get(layout)

    def _knows(self, network: str) -> bool:
        with self._lock:
            return any(places.layers[0].network == network for places in reversed(self._places.values()))

    def _find_places(self, layout: Layout, layers: list[Layer]) -> Places:
        places, spots = Places(map(Transmitter._make, layout)), {layer.id: layer.spots for layer in layers}
        places.read({id_: each.rows() for id_, each in spots.items()}, spots)
        with self._lock:
            while sum(map(len, self._places)) + len(layout) > MAX_LAYERS:  # Places last about as long as their layers.
                self._places.popitem(last=False)
            return self._places.setdefault(layout, places)


class Visit:
    """One report's dealings with the map. Only `load` touches the database, and only `observe` teaches anything."""

    def __init__(self, radio_map: RadioMap, layers: list[Layer], as_read: Report) -> None:
        self._map, self._layers, self._as_read = radio_map, layers, as_read
        self._report = report = with_presumed_state(as_read, layers)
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
        self._max_loss_db, ids = max_loss_db(report), [layer.id for layer in layers]
        self._layout = frozenset(zip(ids, self._max_loss_db.tolist(), report.cells.can_mute.tolist(), strict=True))
        self._places = radio_map._known_places(self._layout)
        self._passing = self._places is None and self._seems_passing()
        self._watch: Watch | None = None

    def _seems_passing(self) -> bool:
        """A simulator may draw a new layout for each report. The database is not asked for the places of each."""
        report, layers = self._report, self._layers
        lasting = report.mute_state_given or report.serving_given or all(layer.visits > 1 for layer in layers)
        return not lasting and self._map._knows(layers[0].id.network)

    @property
    def needs_load(self) -> bool:
        """Whether the database may know links, angles or places that matter here, and the memory has not fetched."""
        if not self._passing:
            return self._places is None or not all(layer.loaded for layer in self._layers)
        wanted = MAP_MAY_FILL | self._aim
        return any(bits & wanted and not layer.loaded for bits, layer in zip(self._bits, self._layers, strict=True))

    def load(self) -> None:
        self._map._memory.load(self._layers)
        self._map._read_news()
        self._find_places()  # That may be slow, and this thread can wait.

    def complete(self) -> Report:
        """Both of the next two."""
        completed = self.filled()
        self.observe()
        return completed

    def filled(self) -> Report:
        """The report with its gaps filled, and with the cells that must stay or come on."""
        return self._watched().completed

    def observe(self, muted_cells: Collection[str] | None = None) -> None:
        """The map learns the links that were reported, and only those. Give the answer's `muted_cells`, if any."""
        watch = self._watched()
        if len(self._report.ues):
            self._learn_links()
        watch.count()
        if muted_cells is not None:
            note_answer(self._as_read, self._layers, muted_cells)

    def _find_places(self) -> None:
        if self._places is None and not self._passing:
            self._places = self._map._find_places(self._layout, self._layers)

    def _watched(self) -> Watch:
        if self._watch is None:
            self._find_places()
            filled = self._with_links()
            self._watch = Watch(self._report, filled, self._open, self._max_loss_db, self._layers, self._places)
        return self._watch

    def _with_links(self) -> Report:
        report = self._report
        aims = [
            bool(bits & self._aim) and layer.has_angles for layer, bits in zip(self._layers, self._bits, strict=True)
        ]
        if not (any(aims) or any(bits & ANY_OPEN for bits in self._bits)):
            return report
        links = np.array((report.path_loss_db, report.doubt_db, report.azimuth_deg, report.elevation_deg))
        for cell, aim in enumerate(aims):
            self._fill(links, cell, aim)
        return replace(report, path_loss_db=links[0], doubt_db=links[1], azimuth_deg=links[2], elevation_deg=links[3])

    def _fill(self, links: Floats, cell: int, aim: bool) -> None:
        """From the map, then from the last reports."""
        layer, still_open = self._layers[cell], self._bits[cell] & ANY_OPEN
        if aim or self._bits[cell] & MAP_MAY_FILL:
            told = layer.spots.estimate(self._position_m, self._report.cells.position_m[cell])
            still_open = fill(links, cell, self._open, told, aim)
        if still_open and self._muted[cell] and layer.reports:
            fill(links, cell, self._open, self._recalled(cell), False)

    def _recalled(self, cell: int) -> Floats:
        serials, ids = tuple(self._layers[cell].reports), [layer.id for layer in self._layers]
        return self._map._recent.recall(serials, self._report, ids, cell, self._open[:, cell].nonzero()[0], self._now_s)

    def _learn_links(self) -> None:
        report, layers = self._as_read, self._layers
        links = report.path_loss_db, report.azimuth_deg, report.elevation_deg
        seen = Seen(self._now_s, [layer.id for layer in layers], self._muted, report.ues.ids, self._position_m, links)
        with self._map._lock:
            serial = self._map._recent.add(seen)
        patience = LINKS_WAITING // len(layers)
        states = zip(self._bits, self._muted, report.cells.can_mute.tolist(), strict=True)
        for layer, rows, (bits, muted, can_mute) in zip(layers, self._rows, states, strict=True):
            # A cell that nobody hears may be muted, unless it cannot be or the report says that it is not.
            shown = bits & ANY_HEARD or (not muted and (report.mute_state_given or not can_mute))
            if shown and not muted:
                layer.reports.appendleft(serial)
            if shown and len(rows):
                layer.add(rows[rows[:, HEARD] > 0] if muted else rows, patience)
                layer.has_angles |= bool(bits & ANY_AIMED)

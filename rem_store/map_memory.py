"""The layers that one process holds in memory, and their exchange with the database."""

import threading
from collections import Counter, OrderedDict, deque
from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from remora.arrays import Floats
from remora.rem_store import layers as stored
from remora.rem_store.database import Database
from remora.rem_store.layers import Chunk, Growth, LayerId
from remora.rem_store.sleep import Sleep
from remora.rem_store.spots import AZIMUTH_DEG, HEARD, MAX_SPOTS, Spots
from remora.rem_store.waking import Waking

MAX_LAYERS = 2048
MAX_BYTES = 40 * 2**20
REPORTS_RECALLED = 32
PASSING_LAYOUTS_A_SYNC = 4
SPOTS_A_NETWORK = 2**19  # 40 MB.
LAYERS_A_TRANSACTION, BYTES_A_TRANSACTION = 16, 2**16  # Few enough that SQLite's one writer is soon free again.


class Layer:
    __slots__ = (
        "has_angles",
        "id",
        "loaded",
        "lock",
        "reports",
        "saved_in",
        "sleep",
        "spots",
        "unsaved",
        "version",
        "visits",
        "waking",
    )

    def __init__(self, id_: LayerId, cells: int) -> None:
        self.id = id_
        self.lock = threading.Lock()
        # All that is known here: the stored chunks up to `version`, and this process's reports.
        self.spots = Spots(min(MAX_SPOTS, SPOTS_A_NETWORK >> (cells - 1).bit_length()))
        self.unsaved: Spots | None = None
        self.has_angles = False
        self.loaded = False  # Whether the stored chunks are followed. A layer that fills no link need not.
        self.version = self.visits = 0
        self.saved_in = 0  # The number of the last sync that stored it.
        self.reports: deque[int] = deque(maxlen=REPORTS_RECALLED)  # Those in which the cell was on, latest first.
        self.waking, self.sleep = Waking(), Sleep()

    @property
    def nbytes(self) -> int:
        unsaved = self.unsaved
        return self.spots.nbytes + (unsaved.nbytes if unsaved else 0)

    def add(self, rows: Floats, patience: int) -> None:
        """Merging waits for `sync` or the next estimate, where it costs the hot path nothing or little."""
        with self.lock:
            self.unsaved = self.unsaved or Spots(self.spots.most)
            self.unsaved.add(rows, patience)
            self.spots.add(rows, patience)

    def take_unsaved(self) -> Growth:
        with self.lock:
            unsaved, self.unsaved = self.unsaved or Spots(self.spots.most), None
        self.spots.links()  # Merges what waits, on this thread.
        return Growth.of(unsaved)

    def put_back(self, growth: Growth) -> None:
        older = Spots(self.spots.most)
        older.add(growth.rows)
        with self.lock:
            if self.unsaved:
                older.add(self.unsaved.rows())
            self.unsaved = older

    def follow(self, chunks: Sequence[Chunk], own_version: int | None = None) -> list[Floats]:
        """Take in the stored chunks after `version`, and return the new rows. Those of `own_version` came from here."""
        news = [chunk.rows for chunk in chunks if chunk.version != own_version and not (chunk.whole and self.loaded)]
        if not self.loaded or any(chunk.whole for chunk in chunks):
            spots = stored.merged(chunks, self.spots.most)
            with self.lock:
                if self.unsaved:
                    spots.add(self.unsaved.rows())
                self.spots = spots
        else:
            for rows in news:
                self.spots.add(rows)
        if self.loaded and any(rows[:, HEARD].any() for rows in news):
            self.sleep.left_muted = True  # Another replica has heard the cell, and may have muted it.
        self.has_angles |= any(not np.isnan(chunk.rows[:, AZIMUTH_DEG]).all() for chunk in chunks)
        self.loaded, self.version = True, chunks[-1].version if chunks else self.version
        return news


def _worth_saving(layers: Sequence[Layer]) -> list[Layer]:
    """Where a simulator draws a new layout at each step, only the latest few. The rest wait to be seen again."""
    passing: Counter[tuple[str, str]] = Counter()
    chosen = []
    for layer in reversed(layers):
        if layer.unsaved:
            cell = layer.id.network, layer.id.cell
            passing[cell] += layer.visits == 1
            if layer.visits > 1 or passing[cell] <= PASSING_LAYOUTS_A_SYNC:
                chosen.append(layer)
    return chosen


class MapMemory:
    """Bounded: the layers longest unused make room, and come back from the database when they are needed."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._layers: OrderedDict[LayerId, Layer] = OrderedDict()
        self._lock = threading.Lock()  # Never held across a query.
        self._exchanging = threading.Lock()
        self._links_since_trim = self._syncs = 0
        self._news: dict[LayerId, Floats] = {}

    def get(self, ids: Sequence[LayerId], links: int = 0) -> list[Layer]:
        """`links` is how many the caller may add, which says when to weigh the memory again."""
        with self._lock:
            layers = [self._layers.get(id_) or self._layers.setdefault(id_, Layer(id_, len(ids))) for id_ in ids]
            for layer in layers:
                layer.visits += 1
                self._layers.move_to_end(layer.id)
            while len(self._layers) > MAX_LAYERS:
                self._layers.popitem(last=False)
            self._links_since_trim += links
            if self._links_since_trim > 200_000:
                self._trim(keep=len(ids))
        return layers

    def spots(self, ids: Sequence[LayerId]) -> dict[LayerId, Spots]:
        """Of those layers that are in memory."""
        with self._lock:
            return {id_: self._layers[id_].spots for id_ in ids if id_ in self._layers}

    def take_news(self) -> dict[LayerId, Floats]:
        """The rows that layers have taken in from the database since the last call."""
        with self._lock:
            news, self._news = self._news, {}
        return news

    def _trim(self, keep: int) -> None:
        self._links_since_trim = 0
        size = sum(layer.nbytes for layer in self._layers.values())
        while size > MAX_BYTES and len(self._layers) > keep:
            size -= self._layers.popitem(last=False)[1].nbytes

    def load(self, layers: Sequence[Layer]) -> None:
        with self._exchanging:
            self._pull([layer for layer in layers if not layer.loaded], {})
        if any(layer.version for layer in layers):  # Else nothing was stored, and weighing every layer is slow.
            with self._lock:
                self._trim(keep=len(layers))

    def sync(self, most_layers: int | None = None) -> None:
        """With a bound, the layers that were stored longest ago go first."""
        with self._lock:
            layers = list(self._layers.values())
        unsaved = sorted(_worth_saving(layers), key=attrgetter("saved_in"))[:most_layers]
        self._syncs += 1
        while unsaved:
            with self._exchanging:
                self._push_some(unsaved)
        with self._exchanging:
            self._pull([layer for layer in layers if layer.loaded], {})

    def _push_some(self, unsaved: list[Layer]) -> None:
        layers: list[Layer] = []
        new, size = {}, 0
        while unsaved and len(layers) < LAYERS_A_TRANSACTION and size < BYTES_A_TRANSACTION:
            layers.append(layer := unsaved.pop())
            new[layer.id], layer.saved_in = layer.take_unsaved(), self._syncs
            size += len(new[layer.id].packed)
        try:
            with self._database.writing() as connection:
                stored.lock_maps(self._database, connection, (layer.network for layer in new))
                versions = stored.append(self._database, connection, new)
        except BaseException:
            for layer in layers:
                layer.put_back(new[layer.id])
            raise
        self._pull([layer for layer in layers if layer.loaded], versions)
        for key, version in versions.items():
            if version % stored.COMPACT_EVERY == 0:
                stored.compact(self._database, key)

    def _pull(self, layers: Sequence[Layer], own_versions: dict[str, int]) -> None:
        if not layers:
            return
        keys = [layer.id.key for layer in layers]
        with self._database.reading() as connection:
            versions = own_versions or stored.read_versions(connection, keys)
            for layer, key in zip(layers, keys, strict=True):
                version, own = versions.get(key, 0), own_versions.get(key)
                if version < layer.version:  # It was pruned.
                    layer.loaded, layer.version = False, 0
                if layer.loaded and own == layer.version + 1:
                    layer.version += 1
                elif not layer.loaded or version > layer.version:
                    chunks = stored.read_chunks(connection, key, layer.version) if version else []
                    if news := layer.follow(chunks, own):
                        with self._lock:
                            self._news[layer.id] = np.concatenate([*news, self._news.get(layer.id, news[0][:0])])

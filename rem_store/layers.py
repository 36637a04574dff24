"""The map in the database. A layer is one cell's spots, stored as numbered chunks that any replica may add to."""

import hashlib
import math
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, delete, insert, select

from remora.arrays import Floats
from remora.rem_store.database import Database
from remora.rem_store.packing import compress, decompress
from remora.rem_store.schema import map_chunks, map_layers, maps
from remora.rem_store.spots import COLUMNS, MAX_SPOTS, Spots
from remora.report import Cells

COMPACT_EVERY = 64  # Chunks.
KEYS_A_QUERY = 32  # Each length of list is its own prepared statement, and the driver keeps them in memory.


class LayerId(NamedTuple):
    network: str
    cell: str
    x_m: float | None  # To a tenth of a metre.
    y_m: float | None
    carrier: str

    @property
    def key(self) -> str:
        return hashlib.blake2b("\0".join(map(str, self)).encode(), digest_size=16).hexdigest()

    @property
    def position_m(self) -> Floats:
        return np.array([self.x_m, self.y_m], dtype=np.float64)


class Chunk(NamedTuple):
    version: int
    whole: bool
    rows: Floats


class Growth(NamedTuple):
    """A chunk that is ready to store, so that no lock is held while it is compressed."""

    packed: bytes
    links: int

    @classmethod
    def of(cls, spots: Spots) -> "Growth":
        return cls(_pack(spots.rows()), spots.links())

    @property
    def rows(self) -> Floats:
        return _unpack(self.packed)


def layer_id(network: str, cell: Mapping[str, Any]) -> LayerId:
    """For a cell as a request gives it."""
    return _layer_id(network, cell["id"], cell.get("x_m", math.nan), cell.get("y_m", math.nan), cell.get("carrier", ""))


def layer_ids(network: str, cells: Cells) -> list[LayerId]:
    return list(map(_layer_id, repeat(network), cells.ids, *cells.position_m.T.tolist(), cells.carrier_labels))


@lru_cache(maxsize=512)
def _layer_id(network: str, cell: str, x_m: float, y_m: float, carrier: str) -> LayerId:
    if math.isnan(x_m):
        return LayerId(network, cell, None, None, carrier)
    return LayerId(network, cell, round(x_m, 1) + 0.0, round(y_m, 1) + 0.0, carrier)  # The sums turn −0 into 0.


def _pack(rows: Floats) -> bytes:
    return compress(rows.astype("<f8").tobytes("F"))


def _unpack(blob: bytes) -> Floats:
    return np.frombuffer(decompress(blob), dtype="<f8").reshape(COLUMNS, -1).T.astype(np.float64, order="C")


def read_versions(connection: Connection, keys: Sequence[str]) -> dict[str, int]:
    """Of those layers that exist."""
    versions: dict[str, int] = {}
    for start in range(0, len(keys), KEYS_A_QUERY):
        these = map_layers.c.key.in_(keys[start : start + KEYS_A_QUERY])
        rows = connection.execute(select(map_layers.c.key, map_layers.c.version).where(these))
        versions.update((key, version) for key, version in rows)
    return versions


def read_chunks(connection: Connection, key: str, after_version: int = 0) -> list[Chunk]:
    query = select(map_chunks).where(map_chunks.c.key == key, map_chunks.c.version > after_version)
    rows = connection.execute(query.order_by(map_chunks.c.version))
    return [Chunk(row.version, row.whole, _unpack(row.spots)) for row in rows]


def merged(chunks: Sequence[Chunk], most: int = MAX_SPOTS) -> Spots:
    spots = Spots(most)
    for chunk in chunks:
        spots.add(chunk.rows)
    return spots


def lock_maps(database: Database, connection: Connection, networks: Iterable[str]) -> None:
    """In one order for all writers, so that they cannot deadlock."""
    _add_to_maps(database, connection, [{"network": each, "layers": 0, "links": 0} for each in sorted(set(networks))])


def _add_to_maps(database: Database, connection: Connection, rows: list[dict[str, Any]]) -> None:
    statement = database.insert(maps)
    sums = {name: maps.c[name] + statement.excluded[name] for name in ("layers", "links")}
    connection.execute(statement.on_conflict_do_update(index_elements=["network"], set_=sums), rows)


def append(
    database: Database, connection: Connection, new: Mapping[LayerId, Growth], imported: bool = False
) -> dict[str, int]:
    """Add a chunk to each layer, in a transaction that has called `lock_maps`. Returns the chunks' versions by key."""
    keys = {layer: layer.key for layer in new}
    before = read_versions(connection, list(keys.values()))
    versions = {key: before.get(key, 0) + 1 for key in keys.values()}
    common = {"imported": imported, "updated_at_s": time.time()}
    layers, chunks = [], []
    totals: dict[str, dict[str, Any]] = {}
    for layer, (packed, links) in new.items():
        key = keys[layer]
        layers.append({"key": key, **layer._asdict(), "version": versions[key], "links": links, **common})
        chunks.append({"key": key, "version": versions[key], "whole": False, "spots": packed})
        total = totals.setdefault(layer.network, {"network": layer.network, "layers": 0, "links": 0})
        total.update(layers=total["layers"] + (key not in before), links=total["links"] + links)
    statement, old = database.insert(map_layers), map_layers.c
    changes: dict[str, Any] = {name: statement.excluded[name] for name in ("version", "updated_at_s")}
    changes |= {"links": old.links + statement.excluded.links, "imported": old.imported | statement.excluded.imported}
    connection.execute(statement.on_conflict_do_update(index_elements=["key"], set_=changes), layers)
    connection.execute(insert(map_chunks), chunks)
    _add_to_maps(database, connection, list(totals.values()))
    return versions


def compact(database: Database, key: str) -> None:
    """Replace a layer's chunks by one. The merging holds no lock."""
    with database.reading() as connection:
        chunks = read_chunks(connection, key)
    if len(chunks) < 2:
        return
    version, spots = chunks[-1].version, _pack(merged(chunks).rows())
    with database.writing() as connection:
        connection.execute(select(map_layers.c.key).filter_by(key=key).with_for_update())
        replaced = delete(map_chunks).where(map_chunks.c.key == key, map_chunks.c.version <= version)
        if connection.execute(replaced).rowcount:  # Else another replica has compacted further.
            connection.execute(insert(map_chunks).values(key=key, version=version, whole=True, spots=spots))


def read_layers(database: Database, ids: Sequence[LayerId]) -> list[Spots]:
    with database.reading() as connection:
        return [merged(read_chunks(connection, layer.key)) for layer in ids]

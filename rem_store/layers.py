"""The map in the database. A layer is one cell's spots, stored as numbered chunks that any replica may add to."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, delete, insert, select

from remora.arrays import Floats
from remora.rem_store.database import Database
from remora.rem_store.packing import compress, decompress
from remora.rem_store.schema import map_chunks, map_layers
from remora.rem_store.spots import COLUMNS, HEARD, Spots
from remora.report import Cells

COMPACT_EVERY = 64  # Chunks.
KEYS_A_QUERY = 500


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


def layer_ids(network: str, cells: Cells) -> list[LayerId]:
    places = (cells.position_m.round(1) + 0.0).tolist()  # The sum turns −0 into 0.
    return [
        LayerId(network, cell, x_m, y_m, carrier) if x_m == x_m else LayerId(network, cell, None, None, carrier)
        for cell, (x_m, y_m), carrier in zip(cells.ids, places, cells.carrier_labels, strict=True)
    ]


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


def merged(chunks: Sequence[Chunk]) -> Spots:
    spots = Spots()
    for chunk in chunks:
        spots.add(chunk.rows)
    return spots


def append(
    database: Database, connection: Connection, new: Mapping[LayerId, Floats], imported: bool = False
) -> dict[str, int]:
    """Add a chunk to each layer, inside the caller's transaction. Returns the chunks' versions by key."""
    common = {"version": 1, "imported": imported, "updated_at_s": time.time()}
    by_key = dict(sorted((layer.key, layer) for layer in new))  # Writers lock in one order, so they cannot deadlock.
    layers = [
        {"key": key, **layer._asdict(), "samples": round(new[layer][:, HEARD].sum()), **common}
        for key, layer in by_key.items()
    ]
    statement, old = database.insert(map_layers), map_layers.c
    sums: dict[str, Any] = {name: old[name] + statement.excluded[name] for name in ("version", "samples")}
    sums |= {"imported": old.imported | statement.excluded.imported, "updated_at_s": statement.excluded.updated_at_s}
    connection.execute(statement.on_conflict_do_update(index_elements=["key"], set_=sums), layers)
    versions = read_versions(connection, list(by_key))
    chunks = [
        {"key": key, "version": versions[key], "whole": False, "spots": _pack(new[by_key[key]])} for key in by_key
    ]
    connection.execute(insert(map_chunks), chunks)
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

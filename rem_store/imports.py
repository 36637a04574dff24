"""Measurements from files: stored all or not at all, and each file's only once."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select, update

from remora.rem_store import layers
from remora.rem_store.database import Database
from remora.rem_store.errors import Conflict
from remora.rem_store.schema import imports, maps

Origin = tuple[float, float]  # Latitude and longitude.


@dataclass(frozen=True)
class Import:
    file_name: str
    digest: str
    rows: int
    spots: Mapping[layers.LayerId, layers.Growth]


def _origin(connection: Connection, network: str) -> Origin | None:
    row = connection.execute(select(maps).filter_by(network=network)).first()
    return None if row is None or row.origin_latitude is None else (row.origin_latitude, row.origin_longitude)


def find_origin(database: Database, network: str) -> Origin | None:
    """Where x and y are 0, if an import has said so."""
    with database.reading() as connection:
        return _origin(connection, network)


def store_imports(database: Database, network: str, files: Sequence[Import], origin: Origin | None) -> list[bool]:
    """For each file, whether it was new."""
    are_new = []
    with database.writing() as connection:
        layers.lock_maps(database, connection, [network])
        if origin is not None:
            if _origin(connection, network) not in (None, origin):
                raise Conflict("another import has just set this network's origin: run this one again")
            degrees = {"origin_latitude": origin[0], "origin_longitude": origin[1]}
            connection.execute(update(maps).filter_by(network=network).values(degrees))
        for file in files:
            name = file.file_name.encode(errors="replace").decode()
            row = {"network": network, "digest": file.digest, "file_name": name, "rows": file.rows}
            insert = database.insert(imports).values(**row, imported_at_s=time.time()).on_conflict_do_nothing()
            are_new.append(connection.execute(insert.returning(imports.c.digest)).first() is not None)
            if are_new[-1]:
                layers.append(database, connection, file.spots, imported=True)
    return are_new

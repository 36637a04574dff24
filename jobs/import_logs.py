"""Measurement logs into the map."""

import hashlib
import struct
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from remora.errors import RemoraError
from remora.jobs.files.cell_list import check_network
from remora.jobs.files.measurements import NO_ANGLES, Counts, LogReader, Reading, Source
from remora.rem_store.imports import Import, find_origin, store_imports
from remora.rem_store.layers import Growth, layer_id
from remora.rem_store.rem import Rem
from remora.rem_store.spots import Spots

LINKS_A_BATCH = 20_000


def import_logs(db: str, network: str, paths: Sequence[Path], source: Source) -> dict[str, Any]:
    """Reads all the files before it stores any, and then stores them in one transaction."""
    check_network(network)
    with Rem(db) as rem:
        is_new = rem.database.path is not None and not rem.database.path.exists()
        if not is_new:  # A failed import leaves no new file behind.
            rem.connect()
        reader = LogReader(source, replaying=False, known_origin=None if is_new else find_origin(rem.database, network))
        counts = [Counts() for _ in paths]
        imports = [_gather(path, network, reader, each) for path, each in zip(paths, counts, strict=True)]
        reader.cells.check_patterns()
        if is_new:
            rem.connect()
        are_new = store_imports(rem.database, network, imports, reader.frame.origin)
    layers = sorted({layer for each in imports for layer in each.spots}, key=lambda layer: layer.cell)
    return {
        "network": network,
        "files": [
            {"file": str(path), "stored": stored, **each.describe()}
            for path, stored, each in zip(paths, are_new, counts, strict=True)
        ],
        "origin": reader.frame.origin and dict(zip(("latitude", "longitude"), reader.frame.origin, strict=True)),
        "cells": [
            {"id": each.cell, "x_m": each.x_m, "y_m": each.y_m, "carrier": each.carrier or None} for each in layers
        ],
    }


def _gather(path: Path, network: str, reader: LogReader, counts: Counts) -> Import:
    spots: defaultdict[str, Spots] = defaultdict(Spots)
    sums: defaultdict[str, int] = defaultdict(int)
    corners_m = []
    for batch in _batches(reader.read(path, counts)):
        for cell, links in batch.items():
            rows = np.array(links)
            spots[cell].add(rows)
            # A sum of the links' hashes, to a hundredth, depends on neither their order nor their spelling.
            for link in np.rint(rows[:, (0, 1, 4)] * 100).astype(np.int64).tolist():
                sums[cell] += int.from_bytes(hashlib.blake2b(struct.pack("<3q", *link), digest_size=16).digest())
            corners_m += [rows[:, :2].min(axis=0), rows[:, :2].max(axis=0)]
    if reader.frame.origin is None and np.abs(corners_m).max() <= 180 and 0 < np.ptp(corners_m, axis=0).max() < 0.5:
        raise RemoraError(
            f"{path}: all positions lie within half a metre, so they look like degrees: "
            "name their columns, as in --column longitude=x --column latitude=y"
        )
    cells = reader.cells.by_id
    ids = {id_: layer_id(network, cells[id_]) for id_ in spots}
    digest = hashlib.sha256(repr(sorted((ids[id_].key, sums[id_]) for id_ in spots)).encode()).hexdigest()
    grown = {ids[id_]: Growth.of(each) for id_, each in spots.items()}
    return Import(path.name, digest, counts.used_rows, grown)


def _batches(readings: Iterable[Reading]) -> Iterable[dict[str, list[tuple[float, ...]]]]:
    """By cell, rows as `Spots.add` takes them."""
    batch: defaultdict[str, list[tuple[float, ...]]] = defaultdict(list)
    links = 0
    for reading in readings:
        assert reading.position_m is not None
        for cell, loss_db in reading.loss_db.items():
            angles_deg = reading.angles_deg if cell == reading.cell else NO_ANGLES
            batch[cell].append((*reading.position_m, 1.0, 0.0, loss_db, 0.0, *angles_deg))
        links += len(reading.loss_db)
        if links >= LINKS_A_BATCH:
            yield batch
            batch, links = defaultdict(list), 0
    yield batch

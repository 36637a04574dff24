"""The places where UEs have been seen that no always-on cell covers, and the cells that cover each.

A UE with no cover cannot report, so a place must stay covered while it is empty. All of this follows from the map's
layers, and nothing of it is stored: a controller that restarts, or another replica, finds the same places.
"""

import threading
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from remora.arrays import Bools, Floats, Ints
from remora.rem_store.layers import LayerId
from remora.rem_store.spots import CLOSE_DOUBT_DB, COLUMNS, HEARD, LOSS_DB, SQUARE_M, X_M, Y_M, Spots, squares

# All of these are ours.
PLACE_M = 10.0
MAX_PLACES = 1024
MAX_UNMERGED = 32  # Sightings.
HOLD = 1000  # Reports for which a place is kept covered, for each time that a UE was seen in it.
REVIEW_EVERY = 8  # Reports. Each time the map is asked again about one cell.


class Transmitter(NamedTuple):
    layer: LayerId
    max_loss_db: float  # At which it covers a UE.
    can_mute: bool


class Table(NamedTuple):
    position_m: Floats  # [place, 2]
    held_until: Floats  # [place]: the number of a report.
    shielded: Bools  # [place]: as in `Cover`.
    covers: Bools  # [place, cell]: its cover set, of which one cell must be on.

    def take(self, places: Ints | Bools) -> "Table":
        return Table._make(column[places] for column in self)


class Told(NamedTuple):
    """What the map says of one cell, [position] each."""

    covers: Bools  # Even at its worst.
    closely: Bools  # From measurements close by.
    misses: Bools  # At its likeliest, it does not cover.

    def trusted(self, shielded: Bools) -> Bools:
        return self.covers & (self.closely | ~shielded)


class Places:
    """Of one layout. Safe to share between threads."""

    def __init__(self, cells: Iterable[Transmitter]) -> None:
        self._cells = sorted(cells, key=lambda cell: cell.layer.cell)
        self.layers = [cell.layer for cell in self._cells]
        self._column = {layer: column for column, layer in enumerate(self.layers)}
        self._always_on = [column for column, cell in enumerate(self._cells) if not cell.can_mute]
        self._lock = threading.Lock()
        self._reports = self._unmerged = 0
        self._table = Table(np.zeros((0, 2)), np.zeros(0), np.zeros(0, bool), np.zeros((0, len(self._cells)), bool))
        self._cover_sets = self._table.covers

    def __len__(self) -> int:
        return len(self._table.covers)

    def cover_sets(self, layers: list[LayerId]) -> Bools:
        """[set, cell]: with the cells in the order given."""
        return self._cover_sets.take([self._column[layer] for layer in layers], 1)

    def see(self, layers: list[LayerId], position_m: Floats, shielded: Bools, covers: Bools) -> None:
        """UEs of a report that no always-on cell covers, and the cells that do [ue, cell]."""
        own_order = np.zeros_like(covers)
        own_order[:, [self._column[layer] for layer in layers]] = covers
        self._add(position_m, np.ones(len(covers)), shielded, own_order)

    def read(self, rows: Mapping[LayerId, Floats], spots: Mapping[LayerId, Spots]) -> None:
        """Find the places among `rows` that the layers have taken in."""
        position_m, sightings, seen_by = self._covered_squares(rows)
        exposed = np.arange(len(position_m))
        for column in self._always_on:
            exposed = exposed[~self._ask_map(column, position_m[exposed], spots).covers]
        if not len(exposed):
            return
        _, first, place = np.unique(squares(position_m[exposed], PLACE_M), return_index=True, return_inverse=True)
        kept = np.argsort(first)[:MAX_PLACES]
        chosen, sightings = exposed[first[kept]], np.bincount(place, sightings[exposed]).astype(np.float64)[kept]
        told = [self._ask_map(column, position_m[chosen], spots) for column in self._column.values()]
        shielded = (np.mean([each.misses for each in told], axis=0) >= 0.5) | bool(self._always_on)
        covers = np.column_stack([each.trusted(shielded) for each in told])
        covers[np.arange(len(chosen)), seen_by[chosen]] = True
        self._add(position_m[chosen], sightings, shielded, covers)

    def _covered_squares(self, rows: Mapping[LayerId, Floats]) -> tuple[Floats, Floats, Ints]:
        """[square] each: its position, how often a cell was seen to cover it, and which cell was so most often.

        Those that the fewest cells cover come first.
        """
        found = [rows.get(cell.layer, np.zeros((0, COLUMNS))) for cell in self._cells]
        limits_db = (cell.max_loss_db for cell in self._cells)
        found = [
            each[(each[:, HEARD] > 0) & (each[:, LOSS_DB] <= db)] for each, db in zip(found, limits_db, strict=True)
        ]
        seen_by = np.repeat(np.arange(len(found)), list(map(len, found)))
        position_m = np.concatenate([each[:, [X_M, Y_M]] for each in found])
        sightings = np.concatenate([each[:, HEARD] for each in found])
        order = np.argsort(-sightings, kind="stable")
        _, first, cells = np.unique(squares(position_m[order], SQUARE_M), return_index=True, return_counts=True)
        order = order[first[np.argsort(cells, kind="stable")]]
        return position_m[order], sightings[order], seen_by[order]

    def count_report(self) -> bool:
        """Says whether it is time to `review`."""
        self._reports += 1
        return self._reports % REVIEW_EVERY == 0 and len(self) > 0

    def review(self, spots: Mapping[LayerId, Spots]) -> None:
        """Follow what the map has learnt of the next cell. The last cell of a cover set stays in it."""
        column = self._reports // REVIEW_EVERY % len(self._cells)
        with self._lock:
            table = self._merged() if self._unmerged else self._table
            told, covers = self._ask_map(column, table.position_m, spots), table.covers.copy()
            covers[:, column] = told.trusted(table.shielded) | (covers[:, column] & ~told.misses)
            covers[:, column] |= ~covers.any(axis=1)
            self._keep(table._replace(covers=covers))

    def _ask_map(self, column: int, position_m: Floats, spots: Mapping[LayerId, Spots]) -> Told:
        layer, max_loss_db, can_mute = self._cells[column]
        loss_db, doubt_db = spots[layer].estimate(position_m, layer.position_m)[:2]
        loss_db[spots[layer].deaf_at(position_m)] = np.inf
        closely = (doubt_db <= CLOSE_DOUBT_DB) | (not can_mute)  # An always-on cell was measured wherever a UE stood.
        return Told(loss_db + doubt_db <= max_loss_db, closely, loss_db > max_loss_db)

    def _add(self, position_m: Floats, sightings: Floats, shielded: Bools, covers: Bools) -> None:
        """They count at once. Merging a few costs as much as merging many, so that may wait for the next review."""
        with self._lock:
            new = Table(position_m, self._reports + HOLD * sightings, shielded, covers)
            self._table = Table._make(map(np.concatenate, zip(self._table, new, strict=True)))
            self._cover_sets = np.concatenate((self._cover_sets, covers))
            self._unmerged += len(covers)
            if self._unmerged > MAX_UNMERGED:
                self._keep(self._merged())

    def _merged(self) -> Table:
        """Each place keeps the point in it that the fewest cells cover, and the holds of all its points."""
        table, self._unmerged = self._table.take(np.argsort(self._table.covers.sum(axis=1), kind="stable")), 0
        _, first, place = np.unique(squares(table.position_m, PLACE_M), return_index=True, return_inverse=True)
        held_for = np.bincount(place, table.held_until - self._reports).astype(np.float64)
        return table.take(first)._replace(held_until=self._reports + held_for)

    def _keep(self, table: Table) -> None:
        """A place that every cell covers needs none in particular. Past the bound, each cover set keeps a share."""
        safe = table.covers[:, self._always_on].any(axis=1) | table.covers.all(axis=1)
        table = table.take(~safe & (table.held_until > self._reports))
        table = table.take(np.lexsort((-table.held_until, *np.packbits(table.covers, axis=1).T)))
        first = np.ones(len(table.covers), bool)
        first[1:] = (table.covers[1:] != table.covers[:-1]).any(axis=1)
        if len(first) > MAX_PLACES:
            rank = np.arange(len(first)) - np.flatnonzero(first)[first.cumsum() - 1]
            kept = np.lexsort((table.covers.sum(axis=1), rank))[:MAX_PLACES]
            table, first = table.take(kept), first[kept]
        self._table, self._cover_sets = table, table.covers[first]

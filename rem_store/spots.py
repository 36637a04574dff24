"""One cell's measurements by position: a spot for each small square, and estimates from the spots nearby."""

import threading

import numpy as np
from numpy.typing import NDArray

from remora.arrays import Bools, Floats
from remora.compiled import inlined, inner, kernel, maker

# A spot's columns. HEARD and MISSED weigh the reports there with and without the link. The angles are the latest.
X_M, Y_M, HEARD, MISSED, LOSS_DB, VARIANCE_DB2, AZIMUTH_DEG, ELEVATION_DEG = range(8)
COLUMNS = 8

# All of these are ours.
SQUARE_M = 2.0
MAX_SPOTS = 2**16
MEMORY = 16.0  # A spot weighs no more than this many reports, so that it follows a change in the streets.
SURPRISE_DB = 20.0  # A link that is so much better than its spot says makes that weigh as one report.
BUCKET_SQUARES = 4  # The index groups this many squares each way.
NEIGHBOURS = 10
KERNEL_M = 3.0  # About the error of a position.
REACH_M = (25.0, 100.0)  # How far a spot speaks for others: half of the way to the cell, within these bounds.
PATH_LOSS_SLOPE_DB = 30.0  # For each tenfold distance from the cell.
NEAR_CELL_M = 15.0  # The slope levels off this near, as the antenna stands above the UE.
DIRECT_RAY_DEG = 3.0  # From the bearing.
SAME_BEAM_DEG = 10.0
LEAST_DOUBT_DB = 1.0
DOUBT_SIGMAS = 2.0
SHADOWING_DB = 6.0  # With the next, how far a link drifts with distance: Gudmundson's model.
DECORRELATION_M = 40.0
MISSED_DOUBT_DB = 40.0  # Times the share of the reports nearby that lacked the link.
CLOSE_DOUBT_DB = 6.0  # An estimate with no more doubt comes from within 4 m, and so hardly from beyond a wall.

Index = NDArray[np.int32]


class Spots:
    """Safe to share between threads."""

    def __init__(self, most: int = MAX_SPOTS) -> None:
        """Past `most` spots, a power of two, the layer gets coarser."""
        self.most = most
        self._lock = threading.Lock()
        self._square_m = SQUARE_M
        self._count = self._waiting_rows = 0
        self._links = 0.0
        self._waiting: list[Floats] = []
        self._rows, self._heads, self._next = _NO_ROOM

    @property
    def nbytes(self) -> int:
        """Room that was never written takes no memory, and rows that wait are shared between two holders."""
        return (self._count + self._waiting_rows // 2) * 8 * COLUMNS + self._heads.nbytes + self._next.nbytes

    def add(self, rows: Floats, patience: int = 0) -> None:
        """Merge in spots or single reports, [any, COLUMNS]. Up to `patience` rows may wait until they are read."""
        with self._lock:
            self._waiting.append(rows)
            self._waiting_rows += len(rows) + 2  # Two rows weigh as much as an array's header.
            if self._waiting_rows > patience:
                self._settle()

    def rows(self) -> Floats:
        """[spot, COLUMNS]"""
        with self._lock:
            self._settle()
            return self._rows[: self._count].copy()

    def links(self) -> int:
        """How many heard links have been added, where a spot counts as its weight."""
        with self._lock:
            self._settle()
            return round(self._links)

    def estimate(self, position_m: Floats, cell_m: Floats) -> Floats:
        """[4, position]: loss, doubt, azimuth and elevation. The loss is infinite if unheard, NaN if unknown."""
        with self._lock:
            self._settle()
            return _estimate(self._rows, self._heads, self._next, self._square_m, position_m, cell_m[0], cell_m[1])

    def deaf_at(self, position_m: Floats) -> Bools:
        """[position]: whether its own square says "not heard", by more than one report. An estimate blurs a wall."""
        with self._lock:
            self._settle()
            return _deaf_at(self._rows, self._heads, self._next, self._square_m, position_m)

    def _settle(self) -> None:
        if not self._waiting:
            return
        rows = self._waiting[0] if len(self._waiting) == 1 else np.concatenate(self._waiting)
        self._waiting, self._waiting_rows = [], 0
        while True:
            taken, links = self._fill(rows)
            self._links += links
            if not len(rows := rows[taken:]):
                return
            old = self._rows if len(self._rows) < self.most else self._coarser()
            room = min(self.most, max(16, 4 * len(self._rows)))
            self._count, (self._rows, self._heads, self._next) = 0, _room(room)
            self._fill(old)

    def _coarser(self) -> Floats:
        """In a large network most spots only say that the cell is not heard: thin those out before any link blurs."""
        deaf = self._rows[:, HEARD] == 0
        if np.count_nonzero(deaf) < self.most / 2:
            self._square_m *= 2
            return self._rows
        kept, square_m = self._rows[deaf], self._square_m
        while len(kept) > max(4, self.most / 4):
            square_m *= 2
            kept = kept[np.unique(squares(kept[:, [X_M, Y_M]], square_m), return_index=True)[1]]
        return np.concatenate((self._rows[~deaf], kept))

    def _fill(self, rows: Floats) -> tuple[int, float]:
        """Returns for how many rows there was room, and their weight of heard links."""
        taken, self._count, links = _add(self._rows, self._heads, self._next, self._count, self._square_m, rows)
        return taken, links


def squares(position_m: Floats, side_m: float) -> Floats:
    """[position]: a number for the square that it lies in."""
    return np.floor(position_m[:, 0] / side_m) * 2**28 + np.floor(position_m[:, 1] / side_m)


def _room(spots: int) -> tuple[Floats, Index, Index]:
    """The spots, and a hash table of buckets that each head a chain of them. Links count from 1, and 0 ends a chain."""
    return np.empty((spots, COLUMNS)), np.zeros(max(1, 2 * spots), dtype=np.int32), np.empty(spots, dtype=np.int32)


_NO_ROOM = _room(0)


@inlined
def _slot(heads: Index, bucket_x: int, bucket_y: int) -> int:
    return ((bucket_x * 73_856_093 + bucket_y * 19_349_663) * 2_654_435_761 >> 20) & (len(heads) - 1)


@kernel
def _add(
    spots: Floats, heads: Index, next_: Index, count: int, square_m: float, rows: Floats
) -> tuple[int, int, float]:
    links, per_m = 0.0, 1 / square_m
    for i in range(len(rows)):
        square_x, square_y = np.floor(rows[i, X_M] * per_m), np.floor(rows[i, Y_M] * per_m)
        slot = _slot(heads, int(square_x) // BUCKET_SQUARES, int(square_y) // BUCKET_SQUARES)
        k = heads[slot] - 1
        while k >= 0 and (np.floor(spots[k, X_M] * per_m) != square_x or np.floor(spots[k, Y_M] * per_m) != square_y):
            k = next_[k] - 1
        if k >= 0:
            _merge(spots[k], rows[i])
        elif count == len(spots):
            return i, count, links
        else:
            for column in range(COLUMNS):
                spots[count, column] = rows[i, column]
            next_[count], heads[slot] = heads[slot], count + 1
            count += 1
        links += rows[i, HEARD]
    return len(rows), count, links


@inner
def _merge(spot: Floats, new: Floats) -> None:
    """Good news is believed sooner than bad: a cell that the map writes off is muted, and so seldom measured."""
    if new[HEARD] > 0 and new[MISSED] == 0:
        if spot[LOSS_DB] - new[LOSS_DB] > SURPRISE_DB:
            spot[HEARD] = min(spot[HEARD], 1.0)
        spot[MISSED] = min(spot[MISSED], max(spot[HEARD], 1.0))
    weight = spot[HEARD] + spot[MISSED] + new[HEARD] + new[MISSED]
    for axis in (X_M, Y_M):
        spot[axis] += (new[axis] - spot[axis]) * (new[HEARD] + new[MISSED]) / weight
    if new[HEARD] > 0:
        share, step_db = new[HEARD] / (spot[HEARD] + new[HEARD]), new[LOSS_DB] - spot[LOSS_DB]
        spot[LOSS_DB] += share * step_db
        spot[VARIANCE_DB2] = (1 - share) * (spot[VARIANCE_DB2] + share * step_db**2) + share * new[VARIANCE_DB2]
    if not np.isnan(new[AZIMUTH_DEG]):
        spot[AZIMUTH_DEG], spot[ELEVATION_DEG] = new[AZIMUTH_DEG], new[ELEVATION_DEG]
    kept = min(1.0, MEMORY / weight)
    spot[HEARD], spot[MISSED] = kept * (spot[HEARD] + new[HEARD]), kept * (spot[MISSED] + new[MISSED])


@inner
def _nearest(
    spots: Floats, heads: Index, next_: Index, bucket_m: float, x: float, y: float, reach_m: float, best: Floats
) -> int:
    """Fills the rows of `best` with squared distance and spot, nearest first. Returns how many it found."""
    found, limit, per_m = 0, reach_m**2, 1 / bucket_m
    home_x, home_y = int(np.floor(x * per_m)), int(np.floor(y * per_m))
    ring = 0
    while ring == 0 or ((ring - 1) * bucket_m) ** 2 < limit:
        for bucket_x in range(home_x - ring, home_x + ring + 1):
            gap_x = max(0.0, bucket_x * bucket_m - x, x - (bucket_x + 1) * bucket_m)
            step = 1 if abs(bucket_x - home_x) == ring else 2 * ring
            for bucket_y in range(home_y - ring, home_y + ring + 1, step):
                gap_y = max(0.0, bucket_y * bucket_m - y, y - (bucket_y + 1) * bucket_m)
                k = heads[_slot(heads, bucket_x, bucket_y)] - 1 if gap_x**2 + gap_y**2 < limit else -1
                while k >= 0:
                    spot_x, spot_y = spots[k, X_M], spots[k, Y_M]
                    distance2 = (spot_x - x) ** 2 + (spot_y - y) ** 2
                    # A chain also holds other buckets with the same hash, which get their own turn.
                    if distance2 < limit and (np.floor(spot_x * per_m), np.floor(spot_y * per_m)) == (
                        bucket_x,
                        bucket_y,
                    ):
                        found = min(found + 1, NEIGHBOURS)
                        place = found - 1
                        while place and best[place - 1, 0] > distance2:
                            best[place, 0], best[place, 1] = best[place - 1, 0], best[place - 1, 1]
                            place -= 1
                        best[place, 0], best[place, 1] = distance2, k
                        limit = min(limit, 7 * max(best[0, 0], KERNEL_M**2))  # Beyond, the kernel is under 3%.
                        if found == NEIGHBOURS:
                            limit = min(limit, best[found - 1, 0])
                    k = next_[k] - 1
        ring += 1
    return found


@maker
def _deaf_at(spots: Floats, heads: Index, next_: Index, square_m: float, position_m: Floats) -> Bools:
    deaf, best = np.zeros(len(position_m), np.bool_), np.empty((NEIGHBOURS, 3))
    for i in range(len(position_m) if len(spots) else 0):
        if _nearest(spots, heads, next_, BUCKET_SQUARES * square_m, position_m[i, 0], position_m[i, 1], square_m, best):
            deaf[i] = spots[int(best[0, 1]), MISSED] > spots[int(best[0, 1]), HEARD] + 1
    return deaf


@inner
def _likeliest_aim(spots: Floats, best: Floats, found: int) -> int:
    """The spot whose azimuth most of those nearby share, or −1. Angles jump between streets: a mean would be wrong."""
    chosen, least = -1, np.inf
    for n in range(found):
        azimuth_deg, cost = spots[int(best[n, 1]), AZIMUTH_DEG], 0.0
        if np.isnan(azimuth_deg):
            continue
        for other in range(found):
            turn_deg = azimuth_deg - spots[int(best[other, 1]), AZIMUTH_DEG]
            turn_deg = abs(turn_deg - 360 * np.rint(turn_deg / 360))
            cost += best[other, 2] * (turn_deg if turn_deg < SAME_BEAM_DEG else SAME_BEAM_DEG)
        if cost < least:
            chosen, least = int(best[n, 1]), cost
    return chosen


@inner
def _carried(spot: Floats, east_m: float, north_m: float, cell_x: float, cell_y: float) -> tuple[float, float]:
    """A spot's angles for a UE nearby, which is so far from the cell. A direct ray turns with the UE; others do not."""
    spot_east_m, spot_north_m = spot[X_M] - cell_x, spot[Y_M] - cell_y
    off_deg = spot[AZIMUTH_DEG] - np.degrees(np.arctan2(spot_north_m, spot_east_m))
    off_deg -= 360 * np.rint(off_deg / 360)
    if not abs(off_deg) < DIRECT_RAY_DEG or (spot_east_m, spot_north_m) == (east_m, north_m):
        return spot[AZIMUTH_DEG], spot[ELEVATION_DEG]
    drop_m = np.tan(np.radians(spot[ELEVATION_DEG])) * np.hypot(spot_east_m, spot_north_m)
    azimuth_deg = np.degrees(np.arctan2(north_m, east_m))
    return np.rint(10 * azimuth_deg) / 10, np.rint(10 * np.degrees(np.arctan2(drop_m, np.hypot(east_m, north_m)))) / 10


@maker
def _estimate(
    spots: Floats, heads: Index, next_: Index, square_m: float, position_m: Floats, cell_x: float, cell_y: float
) -> Floats:
    result = np.full((4, len(position_m)), np.nan)
    best = np.empty((NEIGHBOURS, 3))  # Squared distance, spot and weight.
    for ue in range(len(position_m) if len(spots) else 0):
        x, y = position_m[ue, 0], position_m[ue, 1]
        if np.isnan(x):
            continue
        range2 = (x - cell_x) ** 2 + (y - cell_y) ** 2
        reach_m = REACH_M[0] if np.isnan(range2) else min(REACH_M[1], max(REACH_M[0], np.sqrt(range2) / 2))
        found = _nearest(spots, heads, next_, BUCKET_SQUARES * square_m, x, y, max(reach_m, 2 * square_m), best)
        if not found:
            continue
        width2 = max(best[0, 0], KERNEL_M**2)
        heard = missed = sum_db = sum_db2 = sum_range2 = 0.0
        for n in range(found):
            spot = spots[int(best[n, 1])]
            best[n, 2] = np.exp(-best[n, 0] / (2 * width2))
            weight = best[n, 2] / np.sqrt(spot[HEARD] + spot[MISSED])
            missed += weight * spot[MISSED]
            weight *= spot[HEARD]
            heard += weight
            sum_db += weight * spot[LOSS_DB]
            sum_db2 += weight * (spot[LOSS_DB] ** 2 + spot[VARIANCE_DB2])
            sum_range2 += weight * ((spot[X_M] - cell_x) ** 2 + (spot[Y_M] - cell_y) ** 2)
        aimed = _likeliest_aim(spots, best, found)
        if aimed >= 0:
            result[2, ue], result[3, ue] = _carried(spots[aimed], x - cell_x, y - cell_y, cell_x, cell_y)
        if heard < missed:
            result[0, ue] = np.inf
            continue
        loss_db = sum_db / heard
        variance = max(0.0, sum_db2 / heard - loss_db**2)
        variance += 2 * SHADOWING_DB**2 * (1 - np.exp(-np.sqrt(best[0, 0]) / DECORRELATION_M))
        if not np.isnan(range2):
            further = (range2 + NEAR_CELL_M**2) / (sum_range2 / heard + NEAR_CELL_M**2)
            loss_db += PATH_LOSS_SLOPE_DB / 2 * np.log10(further)
        doubt_db = LEAST_DOUBT_DB + DOUBT_SIGMAS * np.sqrt(variance) + MISSED_DOUBT_DB * missed / (heard + missed)
        result[0, ue], result[1, ue] = np.rint(100 * max(loss_db, 1.0)) / 100, np.ceil(10 * doubt_db) / 10
    return result

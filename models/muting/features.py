"""What the network sees of each UE under each pattern, and the analytic estimate of throughput that it corrects."""

import math

import numpy as np
from numba import njit

from remora.arrays import Bools, Floats, Ints
from remora.models.muting import beams, column
from remora.models.muting.beams import BEAM, CORE, DISTANCE, FACING, TILT, TRUST, WIDE, Singles
from remora.radio import from_db
from remora.report import NONE, Report

SNR_RANGE_DB = (-150.0, 150.0)  # Products of features must fit single precision.
DIFFUSE = 0.3  # Ours: the share of a link's power that leaves outside its best beam.
CROWDING = 0.6  # Ours: the share of slots that a UE loses to each UE in the same beam.
UNKNOWN_OVERLAP = -0.7  # Ours: two beams of unknown direction overlap by the antenna count to this power.
LEAST_LEAK = 1e-3  # Of the noise: a weaker cell is no rival.
FREE_SPACE_AT_1_M_DB = 43.3  # At 3.5 GHz.


# Rows of what the UEs hear under one pattern. The two strongest rivals each have their leak and their number.
CELL, CARRIER, PLAIN, SHAPED, IDLE, LEAKS, RIVALS = 0, 1, 2, 3, 4, 5, 7


class Scene:
    """One report, ready to be described under many patterns. It keeps the last pattern's beams: one thread only."""

    def __init__(self, report: Report) -> None:
        cells, rows = report.cells, beams.array_rows(report)
        snr_db = np.clip(cells.max_power_dbm - report.noise_dbm - report.path_loss_db, *SNR_RANGE_DB)
        # [cell, ue], so that loops over UEs use SIMD.
        self._snr = from_db(snr_db.T.astype(np.float32, order="C"))  # type: ignore[type-var]
        self._loss_db, self._doubt_db = map(np.ascontiguousarray, (report.path_loss_db, report.doubt_db))
        self._cells = np.array([cells.antennas, cells.max_layers, rows, cells.carrier], dtype=np.float32)
        self._geometry = beams.geometry(report, rows)
        self._aimed = np.full(len(report.ues), NONE)
        self._overlaps = np.zeros((len(cells), 3, len(report.ues)), dtype=np.float32)
        self._own = np.ones((len(report.ues), column.COUNT), dtype=np.float32)

    def describe(self, muted: Bools, serving: Ints) -> tuple[Singles, Ints]:
        """Features [pattern, ue, feature], and each UE's first rival: its own cell if it has none.

        The features of a UE with no assignment are positive, and mean nothing.
        """
        features, rival = np.empty((*serving.shape, column.COUNT), dtype=np.float32), serving.copy()
        fixed = self._cells, self._snr, self._loss_db, self._doubt_db, self._geometry
        patterns = np.ascontiguousarray(muted), np.ascontiguousarray(serving)
        _describe(*fixed, self._aimed, self._overlaps, self._own, *patterns, features, rival)
        return features, rival


@njit(cache=True, nogil=True, error_model="numpy")
def _describe(
    cells: Singles,
    snr: Singles,
    loss_db: Floats,
    doubt_db: Floats,
    geometry: Singles,
    aimed: Ints,
    overlaps: Singles,
    own: Singles,
    muted: Bools,
    serving: Ints,
    features: Singles,
    rival: Ints,
) -> None:
    """Fill `features` and `rival`. `aimed` [ue] is the serving for which `overlaps` and `own` hold; this moves them on.

    Under each pattern: move the beams, share each cell's slots, add up what each UE hears, and estimate its rate.
    """
    antennas, layers, carrier = cells[0], cells[1], cells[3]
    count, ues = snr.shape
    load, streams, prior = np.empty(count, np.float32), np.empty(count, np.float32), np.empty(count, np.float32)
    heard = np.empty((RIVALS + 2, ues), np.float32)
    for each in range(count):
        prior[each] = antennas[each] ** UNKNOWN_OVERLAP
    for pattern in range(len(serving)):
        load[:], streams[:] = 0, 0
        for ue in range(ues):
            old, new = aimed[ue], serving[pattern, ue]
            if old != new and old != NONE:
                beams.add_beam(geometry[old], ue, np.float32(-1), prior[old], overlaps[old])
            if old != new and new != NONE:
                beams.add_beam(geometry[new], ue, np.float32(1), prior[new], overlaps[new])
                _describe_link(cells, geometry, new, ue, snr[new, ue], loss_db[ue, new], doubt_db[ue, new], own)
            aimed[ue], heard[CELL, ue], heard[CARRIER, ue] = new, new, carrier[new]
            load[new] += new != NONE

        rows = features[pattern]
        for ue in range(ues):
            for place in range(column.COUNT):
                rows[ue, place] = own[ue, place]
            cell = aimed[ue]
            if cell != NONE:
                itself = geometry[cell, TRUST, ue] ** 2
                others = max(overlaps[cell, BEAM, ue] - prior[cell] - itself * (1 - prior[cell]), 0.0)
                turns = max(load[cell] / layers[cell], 1.0)
                share = 1 / math.sqrt(turns**2 + (CROWDING * others) ** 2 * (1 - 1 / layers[cell]))
                streams[cell] += share
                rows[ue, column.SHARE], rows[ue, column.OVERLAPS] = share, 0.1 + others
                rows[ue, column.OVERLAPS + CORE] = 0.1 + max(overlaps[cell, CORE, ue] - itself, 0.0)
                rows[ue, column.OVERLAPS + WIDE] = 0.3 + max(overlaps[cell, WIDE, ue] - itself, 0.0)

        heard[PLAIN:IDLE], heard[IDLE], heard[LEAKS:RIVALS], heard[RIVALS:] = 1, 0, LEAST_LEAK, NONE
        for on in range(count):
            if not muted[pattern, on]:
                _hear(on, carrier[on], antennas[on], load[on], streams[on], snr[on], overlaps[on, BEAM], heard)

        for ue in range(ues):
            cell = aimed[ue]
            if cell == NONE:
                continue
            shaped = heard[SHAPED, ue]
            nulling = 1 + (rows[ue, column.OVERLAPS] - 0.1) * max(streams[cell] - 1, 0.0) / load[cell]
            sinr = antennas[cell] / max(streams[cell], 1.0) / nulling * snr[cell, ue] / shaped
            rows[ue, column.ESTIMATE] = rows[ue, column.SHARE] * math.log1p(np.float32(sinr)) / math.log(2)
            rows[ue, column.SINR], rows[ue, column.PLAIN_SINR] = sinr, snr[cell, ue] / heard[PLAIN, ue]
            rows[ue, column.INTERFERENCE], rows[ue, column.IDLE] = shaped, 1 + heard[IDLE, ue] / shaped
            rows[ue, column.LOAD], rows[ue, column.STREAMS] = load[cell], streams[cell]
            for nth in range(2):
                place, other = column.RIVALS + nth * column.PER_RIVAL, int(heard[RIVALS + nth, ue])
                rows[ue, place] = 0.01
                if other != NONE:
                    leak = heard[LEAKS + nth, ue]
                    rows[ue, place], rows[ue, place + 1] = 0.01 + leak / shaped, leak / snr[other, ue]
                    rows[ue, place + 2], rows[ue, place + 3] = antennas[other], streams[other]
                    rows[ue, place + 4] = 1 + 10 * max(overlaps[other, CORE, ue], 0.0) / load[other]
                    rows[ue, place + 5] = 1 + 10 * max(overlaps[other, WIDE, ue], 0.0) / load[other]
                    if nth == 0:
                        rival[pattern, ue] = other


@njit(cache=True, nogil=True, error_model="numpy")
def _describe_link(
    cells: Singles, geometry: Singles, cell: int, ue: int, snr: float, loss_db: float, doubt_db: float, own: Singles
) -> None:
    """The features that depend on the serving link alone."""
    row, distance_m = own[ue], geometry[cell, DISTANCE, ue]
    row[column.SNR], row[column.ANTENNAS], row[column.LAYERS], row[column.ROWS] = (
        snr,
        cells[0, cell],
        cells[1, cell],
        cells[2, cell],
    )
    row[column.TRUST], row[column.DOUBT] = 1 + geometry[cell, TRUST, ue] ** 4, 1 + min(doubt_db, 30.0) / 5
    row[column.TILT], row[column.FACING] = 2 + geometry[cell, TILT, ue], 2 + geometry[cell, FACING, ue]
    row[column.NEARNESS] = row[column.EXCESS_LOSS] = 1
    if distance_m > 0:
        excess_db = loss_db - FREE_SPACE_AT_1_M_DB - 20 * math.log10(distance_m)
        row[column.NEARNESS], row[column.EXCESS_LOSS] = 1 + 1e3 / distance_m, min(max(1 + excess_db / 10, 0.3), 10.0)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _hear(
    cell: int,
    carrier: np.float32,
    antennas: np.float32,
    load: np.float32,
    streams: np.float32,
    inr: Singles,
    beam: Singles,
    heard: Singles,
) -> None:
    """Add one active cell to what the UEs of the other cells on its carrier hear."""
    zero, one, diffuse, number = np.float32(0), np.float32(1), np.float32(DIFFUSE), np.float32(cell)
    if load == 0:
        for ue in range(len(inr)):
            heard[IDLE, ue] += inr[ue] * np.float32(heard[CARRIER, ue] == carrier)
        return
    for ue in range(len(inr)):
        power = inr[ue] * np.float32((heard[CARRIER, ue] == carrier) & (heard[CELL, ue] != number))
        hits = max(beam[ue], zero)  # UEs in one beam take turns, so together they leak no more than one.
        leak = power * (diffuse + (one - diffuse) * antennas * hits / (load + hits * max(streams - one, zero)))
        most, next_most, first, second = (
            heard[LEAKS, ue],
            heard[LEAKS + 1, ue],
            heard[RIVALS, ue],
            heard[RIVALS + 1, ue],
        )
        runner_up = first if leak > most else number
        heard[PLAIN, ue] += power
        heard[SHAPED, ue] += leak
        heard[LEAKS, ue], heard[LEAKS + 1, ue] = max(most, leak), max(next_most, min(most, leak))
        heard[RIVALS, ue] = number if leak > most else first
        heard[RIVALS + 1, ue] = runner_up if leak > next_most else second

"""What the network sees of each UE under each pattern, and the analytic estimate of throughput that it corrects.

Every feature is a positive ratio without a unit, and the network takes its logarithm.
"""

import math
from enum import IntEnum

import numpy as np
from numba import njit

from remora.arrays import Bools, Floats, Ints
from remora.models.muting import beams
from remora.models.muting.beams import BEAM, CORE, DISTANCE, FACING, TILT, TRUST, WIDE, Singles
from remora.radio import from_db
from remora.report import Report

SNR_RANGE_DB = (-150.0, 150.0)  # Products of features must fit single precision.
DIFFUSE = 0.3  # Ours: the share of a link's power that leaves outside its best beam.
CROWDING = 0.6  # Ours: the share of slots that a UE loses to each UE in the same beam.


class F(IntEnum):
    """Places in a UE's features. A rival is an interfering cell: each of the two strongest has six places."""

    ESTIMATE = 0  # bit/s/Hz
    SHARE = 1  # Of the slots.
    SINR = 2  # With beamforming, as estimated.
    SNR = 3
    PLAIN_SINR = 4  # Without beamforming.
    INTERFERENCE = 5  # Over the noise, as the beams shape it.
    IDLE = 6  # What cells that are on without UEs would add to it, if they transmit.
    LOAD = 7
    STREAMS = 8  # UEs served in one slot.
    ANTENNAS = 9
    LAYERS = 10
    ROWS = 11
    OVERLAPS = 12  # Three places: with the other UEs of its cell.
    TRUST = 15
    NEARNESS = 16  # 1 where the distance is unknown.
    EXCESS_LOSS = 17  # Over free space: it tells line of sight from scattering.
    TILT = 18
    FACING = 19
    DOUBT = 20
    RIVALS = 21


RIVAL_FEATURES = 6
FEATURES = F.RIVALS + 2 * RIVAL_FEATURES


class Scene:
    """One report, ready to be described under many patterns. It keeps the last pattern's beams: one thread only."""

    def __init__(self, report: Report) -> None:
        cells, rows = report.cells, beams.array_rows(report)
        snr_db = np.clip(cells.max_power_dbm - report.noise_dbm - report.path_loss_db, *SNR_RANGE_DB)
        self._links = np.ascontiguousarray(np.stack([from_db(snr_db), report.path_loss_db, report.doubt_db], axis=1))
        self._cells = np.column_stack([cells.antennas, cells.max_layers, rows, cells.carrier]).astype(float)
        self._geometry = beams.geometry(report, rows)
        self._aimed = np.full(len(report.ues), -1)
        self._overlaps = np.zeros((len(cells), 3, len(report.ues)), dtype=np.float32)

    def describe(self, muted: Bools, serving: Ints) -> tuple[Singles, Ints]:
        """Features [pattern, ue, feature], all 1 for a UE with no assignment, and each UE's first rival, or NONE."""
        features = np.ones((*serving.shape, FEATURES), dtype=np.float32)
        rival = np.full(serving.shape, -1)
        state = self._cells, self._links, self._geometry, self._aimed, self._overlaps
        _describe(*state, np.ascontiguousarray(muted), np.ascontiguousarray(serving), features, rival)
        return features, rival


@njit(cache=True, nogil=True, error_model="numpy")
def _describe(
    cells: Floats,
    links: Floats,
    geometry: Singles,
    aimed: Ints,
    overlaps: Singles,
    muted: Bools,
    serving: Ints,
    features: Singles,
    rival: Ints,
) -> None:
    antennas, layers, rows, carrier = cells[:, 0], cells[:, 1], cells[:, 2], cells[:, 3]
    load, streams, prior = np.empty(len(cells)), np.empty(len(cells)), np.empty(len(cells))
    for cell in range(len(cells)):
        prior[cell] = antennas[cell] ** -0.7
    for pattern in range(len(serving)):
        load[:], streams[:] = 0.0, 0.0
        for ue in range(len(aimed)):
            old, new = aimed[ue], serving[pattern, ue]
            if old != new and old >= 0:
                beams.add_beam(geometry[old], ue, np.float32(-1), np.float32(prior[old]), overlaps[old])
            if old != new and new >= 0:
                beams.add_beam(geometry[new], ue, np.float32(1), np.float32(prior[new]), overlaps[new])
            aimed[ue] = new
            if new >= 0:
                load[new] += 1

        for ue in range(len(aimed)):
            cell, row = aimed[ue], features[pattern, ue]
            if cell < 0:
                continue
            own = geometry[cell, TRUST, ue] ** 2
            others = max(overlaps[cell, BEAM, ue] - prior[cell] - own * (1 - prior[cell]), 0.0)
            turns = max(load[cell] / layers[cell], 1.0)
            share = 1 / math.sqrt(turns**2 + (CROWDING * others) ** 2 * (1 - 1 / layers[cell]))
            streams[cell] += share
            row[F.SHARE], row[F.OVERLAPS] = share, 0.1 + others
            row[F.OVERLAPS + CORE] = 0.1 + max(overlaps[cell, CORE, ue] - own, 0.0)
            row[F.OVERLAPS + WIDE] = 0.3 + max(overlaps[cell, WIDE, ue] - own, 0.0)

        for ue in range(len(aimed)):
            cell, row = aimed[ue], features[pattern, ue]
            if cell < 0:
                continue
            plain, shaped, idle, most, next_most, first, second = 1.0, 1.0, 0.0, 1e-3, 1e-3, -1, -1
            for other in range(len(cells)):
                if other == cell or muted[pattern, other] or carrier[other] != carrier[cell]:
                    continue
                inr = links[ue, 0, other]
                if load[other] == 0:
                    idle += inr
                    continue
                hit = max(overlaps[other, BEAM, ue], 0.0) / load[other]
                leak = inr * (DIFFUSE + (1 - DIFFUSE) * antennas[other] * hit / (1 + hit * (streams[other] - 1)))
                plain, shaped = plain + inr, shaped + leak
                if leak > most:
                    most, next_most, first, second = leak, most, other, first
                elif leak > next_most:
                    next_most, second = leak, other
            snr, distance_m = links[ue, 0, cell], geometry[cell, DISTANCE, ue]
            nulling = 1 + (row[F.OVERLAPS] - 0.1) * max(streams[cell] - 1, 0.0) / load[cell]
            sinr = antennas[cell] / max(streams[cell], 1.0) / nulling * snr / shaped
            row[F.ESTIMATE] = row[F.SHARE] * math.log1p(sinr) / math.log(2)
            row[F.SINR], row[F.SNR], row[F.PLAIN_SINR] = sinr, snr, snr / plain
            row[F.INTERFERENCE], row[F.IDLE] = shaped, 1 + idle / shaped
            row[F.LOAD], row[F.STREAMS] = load[cell], streams[cell]
            row[F.ANTENNAS], row[F.LAYERS], row[F.ROWS] = antennas[cell], layers[cell], rows[cell]
            row[F.TRUST], row[F.DOUBT] = 1 + geometry[cell, TRUST, ue] ** 4, 1 + min(links[ue, 2, cell], 30.0) / 5
            row[F.TILT], row[F.FACING] = 2 + geometry[cell, TILT, ue], 2 + geometry[cell, FACING, ue]
            if distance_m > 0:
                row[F.NEARNESS] = 1 + 1e3 / distance_m
                row[F.EXCESS_LOSS] = _excess(links[ue, 1, cell], distance_m)
            rival[pattern, ue] = first
            for place, other, leak in (F.RIVALS + 0, first, most), (F.RIVALS + RIVAL_FEATURES, second, next_most):
                row[place] = 0.01
                if other >= 0:
                    weight = leak / shaped
                    row[place], row[place + 1] = 0.01 + weight, leak / links[ue, 0, other]
                    row[place + 2], row[place + 3] = antennas[other], streams[other]
                    row[place + 4] = 1 + 10 * max(overlaps[other, CORE, ue], 0.0) / load[other]
                    row[place + 5] = 1 + 10 * max(overlaps[other, WIDE, ue], 0.0) / load[other]


@njit(cache=True, nogil=True, error_model="numpy")
def _excess(loss_db: float, distance_m: float) -> float:
    """1 in free space at 3.5 GHz, and one more for each 10 dB."""
    return min(max(1 + (loss_db - 43.3 - 20 * math.log10(distance_m)) / 10, 0.3), 10.0)

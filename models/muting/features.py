"""What the network sees of each UE under each pattern, and the analytic estimate of throughput that it corrects."""

import math

import numpy as np

from remora.arrays import Bools, Ints, Singles
from remora.compiled import inlined, inner, maker, vectorised
from remora.models.muting import column
from remora.models.muting.beams import BEAM, CORE, DISTANCE, FACING, TILT, TRUST, WIDE, add_beam
from remora.models.muting.scene import ANTENNAS, CARRIER, DOUBT_DB, LAYERS, LOSS_DB, PRIOR, ROWS, SNR, Scene
from remora.models.simd import log1p
from remora.report import NONE

DIFFUSE = 0.3  # Ours: the share of a link's power that leaves outside its best beam.
CROWDING = 0.6  # Ours: the share of slots that a UE loses to each UE in the same beam.
LEAST_LEAK = 1e-3  # Of the noise: a weaker cell is no rival.
FREE_SPACE_AT_1_M_DB = 43.3  # At 3.5 GHz.

# Rows of what the UEs hear under one pattern. The two strongest rivals each have their leak and their number.
OWN_CELL, OWN_CARRIER, PLAIN, SHAPED, IDLE, LEAKS, RIVALS, HEARD_ROWS = 0, 1, 2, 3, 4, 5, 7, 9
LOAD, STREAMS = range(2)  # Rows of the cells' use under one pattern.
OF_THE_LINK = (column.SNR, column.ANTENNAS, column.LAYERS, column.TRUST, *range(column.ROWS, column.RIVALS))


def describe(scene: Scene, muted: Bools, serving: Ints) -> tuple[Singles, Ints]:
    """Features [pattern, ue, feature], and each UE's first rival: its own cell if it has none.

    The features of a UE with no assignment are positive, and mean nothing.
    """
    features, rival = describe_rows(scene, np.ascontiguousarray(muted), np.ascontiguousarray(serving), column.COUNT)
    return features.T.reshape(*serving.shape, column.COUNT), rival.reshape(serving.shape)


@maker
def describe_rows(scene: Scene, muted: Bools, serving: Ints, count: int) -> tuple[Singles, Ints]:
    """`describe` for kernels: the first `count` features [feature, row], and with all of them the rivals [row].

    Under each pattern: move the beams, share each cell's slots, add up what each UE hears, and estimate its rate.
    """
    features, rival = np.empty((count, serving.size), np.float32), np.zeros(serving.size, np.int64)
    use, heard = np.empty((2, len(scene.links)), np.float32), np.empty((HEARD_ROWS, scene.links.shape[2]), np.float32)
    for pattern in range(len(serving)):
        first = pattern * serving.shape[1]
        _aim(scene, serving[pattern], use)
        _share_slots(scene, use, features, first)
        _listen(scene, muted[pattern], use, heard)
        _receive(scene, use, heard, features, first)
        if count == column.COUNT:
            _describe_others(scene, use, heard, features, rival, first)
    _estimate(features[column.SHARE], features[column.SINR], features[column.ESTIMATE])
    return features, rival


@inlined
def _aim(scene: Scene, serving: Ints, use: Singles) -> None:
    cells, links, aimed, overlaps, _ = scene
    for cell in range(len(links)):
        use[LOAD, cell] = use[STREAMS, cell] = 0
    for ue in range(len(aimed)):
        old, new = aimed[ue], serving[ue]
        if old != new and old != NONE:
            add_beam(links[old], ue, np.float32(-1), cells[PRIOR, old], overlaps[old])
        if old != new and new != NONE:
            add_beam(links[new], ue, np.float32(1), cells[PRIOR, new], overlaps[new])
            _describe_link(scene, new, ue)
        aimed[ue] = new
        use[LOAD, new] += np.float32(new != NONE)


@inlined
def _describe_link(scene: Scene, cell: int, ue: int) -> None:
    cells, link, own = scene.cells, scene.links[cell, :, ue], scene.own[:, ue]
    own[column.SNR], own[column.ANTENNAS] = link[SNR], cells[ANTENNAS, cell]
    own[column.LAYERS], own[column.ROWS] = cells[LAYERS, cell], cells[ROWS, cell]
    own[column.TRUST], own[column.DOUBT] = 1 + link[TRUST] ** 4, 1 + min(link[DOUBT_DB], 30.0) / 5
    own[column.TILT], own[column.FACING] = 2 + link[TILT], 2 + link[FACING]
    own[column.NEARNESS] = own[column.EXCESS_LOSS] = 1
    if link[DISTANCE] > 0:
        excess_db = link[LOSS_DB] - FREE_SPACE_AT_1_M_DB - 20 * math.log10(link[DISTANCE])
        own[column.NEARNESS], own[column.EXCESS_LOSS] = (
            1 + 1e3 / link[DISTANCE],
            min(max(1 + excess_db / 10, 0.3), 10.0),
        )


@vectorised
def _share_slots(scene: Scene, use: Singles, features: Singles, first: int) -> None:
    """Leaves each UE's overlap with the others of its cell in the place of its SINR, for `_receive`."""
    cells, links, aimed, overlaps, own = scene
    zero, one, crowding = np.float32(0), np.float32(1), np.float32(CROWDING)
    for place in OF_THE_LINK:
        if place < len(features):
            into = features[place, first:]
            for ue in range(len(aimed)):
                into[ue] = own[place, ue]
    shares, overlap = features[column.SHARE, first:], features[column.SINR, first:]
    for ue in range(len(aimed)):
        cell, share, others = aimed[ue], one, one
        if cell != NONE:
            prior, trust, per_layer = cells[PRIOR, cell], links[cell, TRUST, ue], one / cells[LAYERS, cell]
            others = max(overlaps[cell, BEAM, ue] - prior - trust * trust * (one - prior), zero)
            turns, clashes = max(use[LOAD, cell] * per_layer, one), crowding * others
            share = one / np.sqrt(turns * turns + clashes * clashes * (one - per_layer))
            use[STREAMS, cell] += share
        shares[ue], overlap[ue] = share, others


@inlined
def _fill(rows: Singles, value: float) -> None:
    flat = rows.reshape(rows.size)
    for place in range(len(flat)):
        flat[place] = value


@inlined
def _listen(scene: Scene, muted: Bools, use: Singles, heard: Singles) -> None:
    cells, links, aimed, overlaps, _ = scene
    _fill(heard[:IDLE], 1.0)
    _fill(heard[IDLE:LEAKS], 0.0)
    _fill(heard[LEAKS:RIVALS], LEAST_LEAK)
    _fill(heard[RIVALS:], float(NONE))
    for ue in range(len(aimed)):
        heard[OWN_CELL, ue], heard[OWN_CARRIER, ue] = aimed[ue], cells[CARRIER, aimed[ue]]
    for cell in range(len(muted)):
        if not muted[cell]:
            sender = cells[CARRIER, cell], cells[ANTENNAS, cell], use[LOAD, cell], use[STREAMS, cell]
            _hear(cell, *sender, links[cell, SNR], overlaps[cell, BEAM], heard)


@vectorised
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
            heard[IDLE, ue] += inr[ue] * np.float32(heard[OWN_CARRIER, ue] == carrier)
        return
    for ue in range(len(inr)):
        power = inr[ue] * np.float32((heard[OWN_CARRIER, ue] == carrier) & (heard[OWN_CELL, ue] != number))
        hits = max(beam[ue], zero)  # UEs in one beam take turns, so together they leak no more than one.
        leak = power * (diffuse + (one - diffuse) * antennas * hits / (load + hits * max(streams - one, zero)))
        most, next_most = heard[LEAKS, ue], heard[LEAKS + 1, ue]
        first, second = heard[RIVALS, ue], heard[RIVALS + 1, ue]
        runner_up = first if leak > most else number
        heard[PLAIN, ue] += power
        heard[SHAPED, ue] += leak
        heard[LEAKS, ue], heard[LEAKS + 1, ue] = max(most, leak), max(next_most, min(most, leak))
        heard[RIVALS, ue] = number if leak > most else first
        heard[RIVALS + 1, ue] = runner_up if leak > next_most else second


@vectorised
def _receive(scene: Scene, use: Singles, heard: Singles, features: Singles, first: int) -> None:
    aimed, own, zero, one = scene.aimed, scene.own, np.float32(0), np.float32(1)
    loads, streams = features[column.LOAD, first:], features[column.STREAMS, first:]
    for ue in range(len(aimed)):
        cell = aimed[ue]
        loads[ue], streams[ue] = (one, one) if cell == NONE else (use[LOAD, cell], use[STREAMS, cell])
    sinr, plain = features[column.SINR, first:], features[column.PLAIN_SINR, first:]
    for ue in range(len(aimed)):
        nulling = one + sinr[ue] * max(streams[ue] - one, zero) / loads[ue]
        sinr[ue] = (
            own[column.ANTENNAS, ue] * own[column.SNR, ue] / (max(streams[ue], one) * nulling * heard[SHAPED, ue])
        )
    interference, idle = features[column.INTERFERENCE, first:], features[column.IDLE, first:]
    for ue in range(len(aimed)):
        plain[ue] = own[column.SNR, ue] / heard[PLAIN, ue]
        interference[ue], idle[ue] = heard[SHAPED, ue], one + heard[IDLE, ue] / heard[SHAPED, ue]


@vectorised
def _describe_others(scene: Scene, use: Singles, heard: Singles, features: Singles, rival: Ints, first: int) -> None:
    """The features that the sketch does without: the overlaps within the UE's own cell, and its rivals."""
    cells, links, aimed, overlaps, _ = scene
    for ue in range(len(aimed)):
        row, cell = features[:, first + ue], aimed[ue]
        prior, itself = cells[PRIOR, cell], links[cell, TRUST, ue] ** 2
        row[column.OVERLAPS] = 0.1 + max(overlaps[cell, BEAM, ue] - prior - itself * (1 - prior), 0.0)
        row[column.OVERLAPS + CORE] = 0.1 + max(overlaps[cell, CORE, ue] - itself, 0.0)
        row[column.OVERLAPS + WIDE] = 0.3 + max(overlaps[cell, WIDE, ue] - itself, 0.0)
        rival[first + ue] = cell if NONE in (cell, int(heard[RIVALS, ue])) else int(heard[RIVALS, ue])
        for nth in range(2):
            place, other, leak = (
                column.RIVALS + nth * column.PER_RIVAL,
                int(heard[RIVALS + nth, ue]),
                heard[LEAKS + nth, ue],
            )
            if other == NONE:
                for each in range(column.PER_RIVAL):
                    row[place + each] = 1 if each else 0.01
                continue
            row[place], row[place + 1] = 0.01 + leak / heard[SHAPED, ue], leak / links[other, SNR, ue]
            row[place + 2], row[place + 3] = cells[ANTENNAS, other], use[STREAMS, other]
            row[place + 4] = 1 + 10 * max(overlaps[other, CORE, ue], 0.0) / use[LOAD, other]
            row[place + 5] = 1 + 10 * max(overlaps[other, WIDE, ue], 0.0) / use[LOAD, other]


@inner
def _estimate(share: Singles, sinr: Singles, efficiency: Singles) -> None:
    for row in range(len(share)):
        efficiency[row] = share[row] * log1p(sinr[row]) * np.float32(1 / math.log(2))

"""Random association requests at every scale: what the general model trains on, and, under other seeds, is tried on."""

import math
from typing import Any

import numpy as np

from remora.radio import noise_dbm

Request = dict[str, Any]


def random_request(rng: np.random.Generator, cells: int, ues: int, load: float | None = None) -> Request:
    """`load` is UEs over slots, a slot being one subchannel of one cell. Above 1, some UEs must go unserved."""

    def spread(low: float, high: float) -> float:
        return math.exp(rng.uniform(math.log(low), math.log(high)))

    subchannels = max(1, math.ceil(ues / cells / (load or spread(0.12, 0.8))))
    subchannel_hz = min(spread(15e3, 20e6), 400e6 / subchannels)
    radio: Request = {
        "bandwidth_hz": subchannel_hz * subchannels,
        "subchannels": subchannels,
        "link": {"efficiency": 1},
    }
    radio["noise_figure_db"] = rng.uniform(0, 9)
    carrier = rng.integers(rng.choice([1, 1, 2, 3]), size=cells)
    width = np.append(1.0, rng.choice([1.0, 1.0, 2.0], 2))[carrier]
    macro = (np.arange(cells) % 12 == 0) & (rng.random() < 0.3)
    power_dbm = rng.uniform(20, 38) + rng.choice([0, 3]) * rng.normal(size=cells) + 13 * macro
    operating_w = np.minimum(spread(0.1, 200) * np.exp(rng.choice([0, 0.4]) * rng.normal(size=cells) + 2 * macro), 200)
    floor = spread(0.1, 3) * np.exp(rng.choice([0, 0.5]) * rng.normal(size=ues))  # In bit/s/Hz.

    # Cells stand one unit apart on average. The loss at that distance is set by the SNR that it should leave.
    cell_xy, ue_xy = (rng.uniform(0, math.sqrt(cells), (count, 1, 2)) for count in (cells, ues))
    distance = np.maximum(np.linalg.norm(ue_xy - cell_xy[:, 0], axis=2), 0.03)
    share_dbm = np.median(power_dbm) - 10 * math.log10(max(ues / cells, 1))
    loss_db = share_dbm - noise_dbm(subchannel_hz, radio["noise_figure_db"]) - rng.uniform(8, 40)
    loss_db = loss_db + rng.uniform(28, 42) * np.log10(distance) + rng.uniform(0, 8) * rng.normal(size=distance.shape)
    heard = np.argsort(loss_db - power_dbm, axis=1)[:, : rng.choice([cells, cells, 6, 3])]

    listed: list[Request] = [
        {"id": f"c{c}", "tier": "macro" if macro[c] else "small", "carrier": f"f{carrier[c]}"}
        | {"max_power_dbm": power_dbm[c], "operating_power_w": operating_w[c]}
        | {"bandwidth_hz": radio["bandwidth_hz"] * width[c]}
        for c in range(cells)
    ]
    if rng.random() < 0.6:
        backhaul_bps = subchannel_hz * max(ues / cells, 1) * (floor.mean() * 1.5 + spread(1, 20))
        for cell in listed:
            cell["backhaul_bps"] = backhaul_bps * spread(0.7, 1.4)
    if rng.random() < 0.2:
        for cell in listed:
            cell["max_ues"] = math.ceil(ues / cells * rng.uniform(1, 3))
    fixed = rng.random(ues) < rng.choice([0, 0, 1, 1, 1, 0.5])
    subchannel = rng.permutation(ues) % subchannels if rng.random() < 0.7 else rng.integers(subchannels, size=ues)
    reports = [
        {
            "id": f"u{u}",
            "min_rate_bps": floor[u] * subchannel_hz,
            "subchannel": int(subchannel[u]) if fixed[u] else None,
        }
        | {"path_loss_db": {f"c{c}": max(loss_db[u, c], 20.0) for c in heard[u]}}
        for u in range(ues)
    ]
    return {"task": "association", "radio": radio, "cells": listed, "ues": reports}

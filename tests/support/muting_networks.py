"""Muting reports: small ones written out by a test, and random ones that reach the ends of the contract."""

from dataclasses import replace

import numpy as np

from remora.reading import read_report

MACRO = {"id": "macro", "tier": "macro", "max_power_dbm": 46}
EXTREME_LINK = {"efficiency": 1e-300, "max_bits_per_hz": 1e-300, "idle_power_share": 1, "sinr_gap_db": 30}
LINKS = [{"efficiency": 1}, None, {"efficiency": 1}, {"max_bits_per_hz": 4.4}, None, {"efficiency": 1}, EXTREME_LINK]


def pico(name, **fields):
    return {"id": name, "max_power_dbm": 30, **fields}


def network(cells, links, radio=(), **fields):
    """`links` has a dict of path losses for each UE, or a whole UE."""
    ues = [{"id": f"ue-{i}"} | (ue if "path_loss_db" in ue else {"path_loss_db": ue}) for i, ue in enumerate(links)]
    radio = {"bandwidth_hz": 20e6, "link": {"efficiency": 1}, **dict(radio)}
    return read_report({"task": "muting", "radio": radio, "cells": cells, "ues": ues, **fields})


def random_report(seed):
    rng = np.random.default_rng(seed)

    def one_of(*options):
        return options[rng.integers(len(options))]

    absurd, tied, placed, aimed, stateful = (rng.random(5) < [0.2, 0.2, 0.6, 0.5, 0.4]).tolist()
    widths_hz = {"a": one_of(10e3, 20e6, 1e11) if absurd else 20e6, "b": 5e6}
    cells = []
    for i in range(one_of(1, 2, 3, 4, 6, 6, 9, 14)):
        macro, carrier = rng.random() < (0.7 if i == 0 else 0.1), one_of("a", "a", "a", "b")
        cell = {"id": f"c{i}", "tier": "macro" if macro else "small", "can_mute": bool(rng.random() < 0.9)}
        cell["max_power_dbm"] = one_of(-60, 0, 90) if absurd else 46 if macro and not tied else 30
        cell["antennas"] = one_of(1, 7, 4096) if absurd else one_of(1, 4, 16, 64)
        cell |= {"max_layers": one_of(1, 4, 4096), "carrier": carrier, "bandwidth_hz": widths_hz[carrier]}
        cell |= {"x_m": one_of(0, 50, 1e8), "y_m": rng.uniform(-200, 200) * (not tied)} if placed else {}
        cell |= {"azimuth_deg": one_of(0, 360, 45), "antenna_rows": one_of(1, cell["antennas"])} if aimed else {}
        cells.append(cell | ({"muted": bool(rng.random() < 0.4)} if stateful else {}))
    ues, heard = [], one_of(0.2, 0.7, 1)
    for i in range(one_of(0, 1, 2, 5, 12, 12, 30)):
        ids = [cell["id"] for cell in cells if rng.random() < heard]
        losses = [one_of(0.02, 100, 399) if absurd else 100 if tied else rng.uniform(75, 140) for _ in ids]
        ue = {"id": f"u{i}", "path_loss_db": dict(zip(ids, losses, strict=True))}
        if placed and rng.random() < 0.9:
            ue |= {"x_m": one_of(0, rng.uniform(-200, 200)), "y_m": one_of(0, rng.uniform(-200, 200))}
        for field, most in ("azimuth_deg", 360), ("elevation_deg", 90):
            ue[field] = {id_: one_of(most, rng.uniform(-most, most)) for id_ in ids if aimed and rng.random() < 0.8}
        ues.append(ue | ({"serving_cell": one_of(*cells)["id"]} if stateful else {}))
    limits = {"max_mean_loss": one_of(0, 0.1, 0.1, 1), "min_edge_share": one_of(0, 0.1, 0.1, 1)}
    radio = {"min_rx_dbm": one_of(None, None, -80, -300), "link": LINKS[seed % len(LINKS)]}
    report = network(cells, ues, radio, limits=limits)
    if rng.random() < 0.6:
        return report
    links, targets_bps = report.path_loss_db.shape, rng.choice([0, 0, 0, 1e5, 1e7, 1e15], len(ues))
    return replace(
        report,
        ues=replace(report.ues, min_rate_bps=targets_bps),
        allowed=rng.random(links) < 0.85,
        doubt_db=rng.choice([0.0, 0.0, 4.0, 25.0], links),
        wake=report.cells.muted & (rng.random(len(cells)) < 0.3),
    )

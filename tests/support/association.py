"""Association networks for tests: written by hand, drawn from the wide mix, or drawn from the contract's extremes."""

from dataclasses import replace

import numpy as np

from remora.efficiency import bits_per_joule, rates_bps, total_power_w
from remora.jobs.association_mix import random_request
from remora.reading import read_report

TEST_STREAM = 2


def efficiency(report, action):
    return bits_per_joule(rates_bps(report, action), total_power_w(report, action))


def network(cells, ues, subchannels=3, **radio):
    """Cells by id, with what differs from the paper's; each UE as its losses by cell, and its other fields."""
    return read_report(
        {
            "task": "association",
            "radio": {"bandwidth_hz": 15e3 * subchannels, "subchannels": subchannels, "noise_figure_db": 0, "link": {}}
            | radio,
            "cells": [{"id": id_, "max_power_dbm": 24, "operating_power_w": 0.5} | cell for id_, cell in cells.items()],
            "ues": [
                {"id": f"ue-{u}", "path_loss_db": {key: ue[key] for key in ue if key in cells}}
                | {key: ue[key] for key in ue if key not in cells}
                for u, ue in enumerate(ues)
            ],
        }
    )


def mixed_network(seed, cells, ues, load=None):
    return read_report(random_request(np.random.default_rng([TEST_STREAM, seed]), cells, ues, load))


def extreme_network(seed):
    """Each field is ordinary or at an end of its range. Ties, present state, barred and inferred links are common."""
    rng = np.random.default_rng([TEST_STREAM, seed])
    wild = rng.choice([0.03, 0.2, 0.6])

    def pick(usual, *ends):
        return ends[rng.integers(len(ends))] if rng.random() < wild else usual

    ids, subchannels = [f"c{c}" for c in range(rng.choice([1, 2, 3, 7]))], int(rng.choice([1, 2, 3, 8, 4096]))
    hz = pick(15e3 * subchannels, 10e3, 1e11)
    cells = {
        id_: {
            "tier": pick("small", "macro"),
            "can_mute": pick(True, False),
            "muted": pick(None, True, False),
            "carrier": pick(None, "b", "c"),
            "max_power_dbm": pick(24, -60, 46, 90),
            "operating_power_w": pick(0.5, 0, 1e-300, 1e7),
            "backhaul_bps": pick(None, 0, 1e-300, hz / subchannels, 2 * hz / subchannels, 9 * hz / subchannels, 1e15),
            "max_ues": pick(None, 0, 1, 2, 10**9),
        }
        for id_ in ids
    }
    ues = [
        {id_: pick(rng.uniform(80, 140), None, 0.02, 30.0, 100.0, 100.0, 399.0) for id_ in ids}
        | {"min_rate_bps": pick(None, 1e-300, 1.0, 1e6, 1e15), "serving_cell": pick(None, *ids)}
        | {"subchannel": pick(None, 0, subchannels - 1, subchannels // 2)}
        for _ in range(rng.choice([0, 1, 2, 4, 6, 25]))
    ]
    radio = {"bandwidth_hz": hz, "noise_figure_db": pick(7, 0, 60), "rate_margin_db": pick(0, 3, 60)}
    report = network(cells, ues, subchannels, **radio)
    barred, inferred = rng.random((2, *report.allowed.shape)) < wild / 3
    return replace(report, allowed=~barred, doubt_db=6.0 * inferred, wake=rng.random(len(ids)) < wild / 5)

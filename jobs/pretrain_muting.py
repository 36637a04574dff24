"""Trains the shipped REM-DQN from nothing, on a wide mix of simulated networks.

Each drop is measured once under a few patterns, and then shown twice: as reported in full, and as a poorer report.
The only traced site in the mix is Madrid, at its training positions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.random import Generator

from remora.action import Experience, Measurement, Outcome
from remora.arrays import Bools, Floats
from remora.coverage import attach
from remora.models.model import Training
from remora.models.muting import learner
from remora.models.muting.examples import Example, gather
from remora.models.muting.forecast import rule
from remora.models.muting.patterns import Patterns
from remora.models.muting.rem_dqn import RemDqn
from remora.models.parameters import stored
from remora.report import NONE, Report
from remora.simulator.drop import Drop
from remora.simulator.scenario import Scenario, load_scenario

DROPS, PATTERNS, DRAWS = 5_000, 8, 2
MOST_ROWS = 20_000_000
WIDTH = 48
SETTINGS = learner.Settings(steps=16_000, learning_rate=5e-3)
SIMULATING = 0.55  # About this share of the time.


def _between(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _one_of(rng: Generator, *options: Any) -> Any:
    return options[rng.integers(len(options))]


def _array(rng: Generator, antennas: Sequence[int]) -> dict[str, int]:
    count = _one_of(rng, *antennas)
    squarest = 1 << int(np.log2(count)) // 2
    layers = max(1, min(16, count // _one_of(rng, 2, 4, 4, 4, 8, 8, 16)))
    rows = _one_of(rng, squarest, squarest, squarest, max(1, squarest // 2), 1)
    return {"antennas": count, "max_layers": layers, "antenna_rows": rows}


def _cells(rng: Generator, count: int, macros: int, traced: bool, bandwidth_hz: float) -> list[dict[str, Any]]:
    single = rng.random() < 0.2
    macro = _array(rng, [1] if single else [2, 4, 8, 16, 32, 64, 64, 128, 128, 128])
    small = _array(rng, [1] if single else [1, 2, 4, 4, 8, 8, 16, 16, 16, 32, 64])
    macro_dbm, small_dbm, spread_db = rng.uniform(40, 53), rng.uniform(20, 38), _one_of(rng, 0, 0, 0, 4)
    carriers = _one_of(rng, 1, 1, 1, 1, 1, 1, 2, 3)
    widths_hz = [bandwidth_hz, *(max(15e3, bandwidth_hz * _between(rng, 0.25, 1)) for _ in range(carriers - 1))]
    cells = []
    for number in range(count):
        carrier = int(rng.integers(carriers))
        cell = {"id": f"cell-{number}", "carrier": f"carrier-{carrier}", "bandwidth_hz": widths_hz[carrier]}
        if number < macros:
            cell |= macro | {"tier": "macro", "max_power_dbm": macro_dbm}
            cell |= {"x_m": 0, "y_m": 0} if macros == 1 and not traced else {}
        else:
            cell |= small | {"max_power_dbm": small_dbm + spread_db * rng.uniform(-1, 1)}
        cells.append(cell | ({"azimuth_deg": rng.uniform(-180, 180)} if rng.random() < 0.5 else {}))
    return cells


def _scheduler(rng: Generator, single: bool) -> dict[str, Any]:
    """Round robin under a ceiling is left to single antennas, so that `oldtown-other-ran` stays an unseen RAN."""
    if rng.random() < (0.25 if single else 0.6):
        return {}
    kind = _one_of(rng, "proportional-fair", "round-robin")
    return {
        "kind": kind,
        "orthogonality": _one_of(rng, 0.05, 0.3, 0.5, 0.7),
        "max_bits_per_hz": _one_of(rng, 7.4, 100) if single or kind != "round-robin" else 100,
        "idle_power_share": _one_of(rng, 0, 0.3, 1),
    }


def random_scenario(rng: Generator) -> Scenario:
    """1 to 40 cells, 1 to 500 UEs, 15 kHz to 400 MHz, 1 to 128 antennas, up to three carriers."""
    if rng.random() < 0.15:
        return load_scenario("madrid")
    traced, extreme = rng.random() < 0.3, rng.random() < 0.1
    count = 6 if traced else round(_between(rng, 1, 40) if extreme else _between(rng, 3, 24))
    ues = round(min(500, _between(rng, 1, 500) if extreme else count * _between(rng, 3, 18)))
    bandwidth_hz = _between(rng, 15e3 if extreme else 10e6, 400e6)
    macros = 1 if traced else min(count, _one_of(rng, 0, 1, 1, 1, 1, 1, 1, 3))
    channel = {"model": "traced", "site": "madrid"}
    if not traced:
        channel = {"radius_m": count**0.5 * _between(rng, 35, 180), "frequency_hz": _one_of(rng, 2e9, 3.5e9, 3.5e9)}
    cells = _cells(rng, count, macros, traced, bandwidth_hz)
    return Scenario.model_validate(
        {
            "task": "muting",
            "radio": {"bandwidth_hz": bandwidth_hz, "noise_figure_db": rng.uniform(5, 10), "link": {}},
            "channel": channel,
            "cells": cells,
            "ues": {"count": ues, "hotspot_share": _one_of(rng, 0, 0, 0.3, 0.6)},
            "reports": {"angles": True, "angle_error_deg": _one_of(rng, 0.5, 1, 1, 3)},
            "scheduler": _scheduler(rng, all(cell["antennas"] == 1 for cell in cells)),
        }
    )


def _patterns(report: Report, rng: Generator) -> Bools:
    """All on, and a walk that switches a few cells at a time: the search, too, compares near neighbours."""
    patterns = Patterns(report)
    chance = np.maximum(0.15, 1.5 / max(patterns.free.sum(), 3))
    walk = [patterns.all_on]
    for _ in range(3 * PATTERNS):
        fresh = patterns.free & (rng.random(len(report.cells)) < 0.4)
        walk.append(np.where(rng.random(len(report.cells)) < 2 * chance, fresh, walk[-1]))
    muted = np.array(list({row.tobytes(): row for row in walk}.values()))
    return patterns.covering(muted)[:PATTERNS]


def _as_mapped(drop: Drop, rng: Generator) -> Report:
    """Some or all links as a radio map gives them: those of a point a few metres away."""
    report, layout = drop.report, drop.layout
    near_m = drop.ue_position_m + rng.normal(0, _between(rng, 1.5, 5), drop.ue_position_m.shape)
    near = layout.terrain.paths(layout.position_m, layout.is_macro, near_m)
    mapped = rng.random(len(report.cells)) < _one_of(rng, 0.3, 1, 1)
    azimuth_deg, elevation_deg = near.strongest_deg()
    return replace(
        report,
        path_loss_db=np.where(mapped, near.loss_db(), report.path_loss_db),
        doubt_db=mapped * rng.uniform(1, 8, report.doubt_db.shape),
        azimuth_deg=np.where(mapped, azimuth_deg, report.azimuth_deg),
        elevation_deg=np.where(mapped, elevation_deg, report.elevation_deg),
    )


def without_angles(report: Report) -> Report:
    unknown, cells = np.full(report.azimuth_deg.shape, np.nan), report.cells
    cells = replace(cells, antenna_rows=np.full(len(cells), NONE), azimuth_deg=np.full(len(cells), np.nan))
    return replace(report, cells=cells, azimuth_deg=unknown, elevation_deg=unknown)


def without_positions(report: Report) -> Report:
    cells = replace(report.cells, position_m=np.full((len(report.cells), 2), np.nan))
    return replace(report, cells=cells, ues=replace(report.ues, position_m=np.full((len(report.ues), 2), np.nan)))


def _poorer(drop: Drop, rng: Generator) -> Report:
    report = _as_mapped(drop, rng) if rng.random() < 0.25 else drop.report
    if rng.random() < 0.15:
        error_db = rng.normal(0, rng.uniform(0.5, 3), report.path_loss_db.shape)
        report = replace(report, path_loss_db=report.path_loss_db + error_db)
    if rng.random() < 0.2:
        place = (report.path_loss_db - report.cells.max_power_dbm).argsort(axis=1).argsort(axis=1)
        report = replace(report, path_loss_db=np.where(place < rng.integers(3, 9), report.path_loss_db, np.inf))
    if rng.random() < (0.3 if report.doubt_db.any() else 0.8):
        report = without_angles(report)
    elif rng.random() < 0.3:
        bare = without_angles(report)
        report = _one_of(rng, replace(report, cells=bare.cells), replace(report, elevation_deg=bare.elevation_deg))
    return without_positions(report) if rng.random() < 0.35 and not report.doubt_db.any() else report


def _experience(report: Report, muted: Bools, throughput_bps: Floats) -> Experience:
    outcomes = zip(muted, throughput_bps, strict=True)
    return Experience(report, [Outcome(attach(report, row), Measurement(bps, bps >= 0), None) for row, bps in outcomes])


def experiences(seed: int, number: int) -> list[Experience]:
    """One drop of the mix. A few stand for emulators that have no beams, only an array gain in Shannon's formula."""
    rng = np.random.default_rng([seed, number])
    drop = random_scenario(rng).drop(int(rng.integers(2**32)), "train")
    report, muted = drop.report, _patterns(drop.report, rng)
    if drop.scenario.channel.site is None and drop.covered.any() and rng.random() < 0.15:
        throughput_bps = rule(report)(muted, Patterns(report).serving(muted)).rate_bps
        return [_experience(without_angles(_poorer(drop, rng)), muted, throughput_bps)]
    throughput_bps = drop.measure_patterns(muted, DRAWS)
    return [_experience(each, muted, throughput_bps) for each in (report, _poorer(drop, rng))]


def train(examples: list[Example], settings: learner.Settings, training: Training) -> RemDqn:
    rng = np.random.default_rng(training.seed)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(training.seed)
        network = learner.UeNetwork(WIDTH)
    learner.set_ranges(network, learner.sample(examples, rng))
    learner.fit(network, examples, settings, rng, training.device, training.progress)
    return RemDqn(stored(network))


def build(
    training: Training, drops: int = DROPS, settings: learner.Settings = SETTINGS
) -> tuple[RemDqn, dict[str, Any]]:
    def stream() -> Iterator[Experience]:
        for number in range(drops):
            yield from experiences(training.seed, number)
            training.progress(SIMULATING * number / drops)

    examples = gather(stream(), MOST_ROWS, np.random.default_rng(training.seed))
    fitting = replace(training, progress=lambda done: training.progress(SIMULATING + (1 - SIMULATING) * done))
    model = train(examples, settings, fitting)
    return model, {
        "trained_on": "random statistical networks, and the training positions of the madrid site",
        "drops": drops,
        "rows": sum(made.measured.size for made in examples),
        "steps": settings.steps,
        "parameters": sum(tensor.size for name, tensor in model.tensors.items() if name.endswith((".weight", ".bias"))),
    }

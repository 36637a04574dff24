"""RZF and scheduling for each slot and subband, against the same on Sionna's RZF, at the REM paper's size.

    pip install sionna==2.2.0
    python benchmarks/rzf.py

Remora's time covers the Gram matrices, the scheduler, the precoder and every UE's SINR. Sionna is handed the finished
schedule and stacked channels for nothing, and is timed on the precoder and the SINR alone. Both use one thread and
single precision, and must agree on every UE's throughput.
"""

import time
import timeit
from functools import partial
from itertools import groupby
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from harness import markdown
from sionna.phy.mimo import rzf_precoding_matrix

from remora.action import Action
from remora.simulator.drop import Drop
from remora.simulator.mimo import Downlink, Fading
from remora.simulator.scenario import load_scenario
from remora.simulator.scheduler import schedule

DROPS, REPEATS = 10, 5
# How many subbands of slots go into one call. A scheduler that learns from each subband allows only the first.
BATCHES = {"one subband a call": 1, "a slot's 8 subbands a call": 8}

# For each size of array: the served UEs' channels [batch, cell, layer, antenna], padded with zeros; which UE each layer
# serves [batch, cell, layer, ue]; and everyone's channels [batch, cell, ue, antenna].
Stacks = list[tuple[torch.Tensor, torch.Tensor, torch.Tensor]]


def record_schedule(downlink: Downlink, action: Action, fading: Fading) -> list[tuple[int, np.ndarray]]:
    """Each subband of each slot, with the UEs that it served: the scheduler run one step at a time."""
    turns = []

    def stepwise(*arguments: Any) -> None:
        gram, link, noise, queues, starts, layers, expected, slots, *rest = arguments
        delivered = rest[-1]
        for subband in list(range(len(gram))) * slots:
            before, one = delivered.copy(), slice(subband, subband + 1)
            schedule(gram[one], link, noise, queues, starts, layers, expected[one], 1, *rest)
            turns.append((subband, np.flatnonzero(delivered > before)))

    with patch("remora.simulator.mimo.schedule", stepwise):
        downlink.throughput_bps(action, [fading])
    return turns


def stack(turns: list[tuple[int, np.ndarray]], fading: Fading, serving: np.ndarray) -> Stacks:
    stacks = []
    for _, group in groupby(np.unique(serving), key=lambda cell: fading.channels[cell].shape[-1]):
        cells = list(group)
        served = [[ues[serving[ues] == cell] for cell in cells] for _, ues in turns]
        serves = np.zeros((len(turns), len(cells), max(len(ues) for row in served for ues in row), len(serving)), "f4")
        for turn, cell in np.ndindex(serves.shape[:2]):
            serves[turn, cell, np.arange(len(served[turn][cell])), served[turn][cell]] = 1
        everyone = np.array([[fading.channels[cell][subband] for cell in cells] for subband, _ in turns])
        stacks.append(tuple(map(torch.from_numpy, (serves @ everyone, serves, everyone))))
    return stacks


def sionna_bits_per_hz(stacks: Stacks) -> torch.Tensor:
    wanted = unwanted = 0
    for own, serves, everyone in stacks:
        layers = serves.sum(dim=(2, 3)).clamp(min=1)
        beams = rzf_precoding_matrix(own, alpha=layers)
        received = torch.view_as_real(everyone @ beams).square().sum(dim=-1).mT / layers[..., None, None]
        wanted = wanted + (received * serves).sum(dim=(1, 2))
        unwanted = unwanted + (received * (1 - serves)).sum(dim=(1, 2))
    return torch.log2(1 + wanted / (1 + unwanted)).sum(dim=0)


def sionna_run(batches: list[Stacks]) -> torch.Tensor:
    with torch.inference_mode():
        return sum(map(sionna_bits_per_hz, batches))


def time_drop(drop: Drop) -> dict[str, float]:
    downlink, action = Downlink(drop.truth, drop.layout, drop.paths, drop.scenario.scheduler), drop.all_on()
    fading = downlink.draw(np.random.default_rng(0))
    turns = record_schedule(downlink, action, fading)
    runs = {"Remora": lambda: downlink.throughput_bps(action, [Fading(fading.channels)])}
    for name, size in BATCHES.items():
        batches = [stack(turns[first : first + size], fading, action.serving) for first in range(0, len(turns), size)]
        runs[f"Sionna, {name}"] = partial(sionna_run, batches)
        theirs_bps = sionna_run(batches) * drop.scenario.radio.bandwidth_hz / len(turns)
        np.testing.assert_allclose(runs["Remora"](), theirs_bps, rtol=1e-3)
    best_s = {
        name: min(timeit.repeat(run, timer=time.process_time, number=1, repeat=REPEATS)) for name, run in runs.items()
    }
    return {name: 1e6 * time_s / len(turns) for name, time_s in best_s.items()}


def measure() -> dict[str, float]:
    """CPU microseconds for each slot and subband: the median over the drops of each one's best run."""
    torch.set_num_threads(1)
    times_us = [time_drop(drop) for drop in map(load_scenario("urban").drop, range(DROPS))]
    return {name: float(np.median([each[name] for each in times_us])) for name in times_us[0]}


if __name__ == "__main__":
    result = measure()
    rows = [(name, f"{time_us:.1f}", f"{time_us / result['Remora']:.1f}x") for name, time_us in result.items()]
    print(markdown(["RZF and scheduling", "µs for a slot and subband", "Times Remora's"], rows))

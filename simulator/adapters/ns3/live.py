"""One continuous network under a controller, beside a twin that keeps every cell on."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from remora.client import Client
from remora.coverage import attach
from remora.reading import read_report
from remora.report import NONE
from remora.reward import edge_throughput_bps
from remora.simulator.adapters.loop import control
from remora.simulator.adapters.ns3 import hetnet
from remora.simulator.adapters.ns3.build import build
from remora.simulator.adapters.ns3.process import Ns3Process
from remora.simulator.adapters.ns3.ran import Ns3Ran

Step = tuple[float | None, float]  # The edge throughput in bit/s: under Remora, and with every cell on.


def run(client: Client, network: str, seed: int) -> Iterator[Step]:
    """The example network, with its UEs on the move. Every seed has the same sites, so one map serves them all."""
    layout = hetnet.Layout.draw(np.random.default_rng(seed), hetnet.draw_sites(np.random.default_rng(0)))
    with hetnet.start(layout, seed, layout.strongest) as ns3, hetnet.start(layout, seed, layout.strongest) as twin:
        for step in _steps(Ns3Ran(ns3), Ns3Ran(twin), client, network):
            yield step
            for each in (ns3, twin):
                hetnet.place_ues(each, layout.after(ns3.time_s))


def run_scenario(scenario: Path, client: Client, network: str, seed: int) -> Iterator[Step]:
    """A user's own: a C++ source file, or a program that is already built."""
    program = build(scenario) if scenario.suffix in (".cc", ".cpp", ".cxx") else scenario
    with Ns3Process(program, seed) as ns3, Ns3Process(program, seed) as twin:
        yield from _steps(Ns3Ran(ns3), Ns3Ran(twin), client, network)


def _steps(ran: Ns3Ran, twin: Ns3Ran, client: Client, network: str) -> Iterator[Step]:
    """The twin hands each UE to its strongest cell, and is measured over the same simulated time."""
    all_on = np.zeros_like(twin.latest.muted)
    while True:
        reward = control(ran, client, network)
        serving = attach(read_report(twin.request()), all_on).serving
        twin.change(all_on, {ue: cell for ue, cell in enumerate(serving.tolist()) if cell != NONE})
        if (behind_s := round(ran.ns3.time_s - ran.period_s - twin.ns3.time_s, 3)) > 0:
            twin.ns3.run(behind_s)
        yield reward, edge_throughput_bps(twin.measure().throughput_bps)

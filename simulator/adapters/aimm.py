"""Cell muting on the AIMM simulator, as its RIC."""

from collections.abc import Collection, Iterator
from typing import Any

import AIMM_simulator as aimm
import numpy as np

from remora.client import Client
from remora.contract import Answer
from remora.radio import from_db, noise_dbm
from remora.reward import edge_throughput_bps
from remora.simulator.adapters import layout
from remora.simulator.adapters.loop import control

STEP_M = 3.0  # Ours: the spread of a UE's random walk in the example network, each step and axis.


class RemoraRic(aimm.RIC):
    """Add it with `sim.add_ric`, in place of an MME: it makes the handovers. `macros` are never muted.

    AIMM numbers cells and UEs across the whole process, so ids here are places in `sim.cells` and `sim.UEs`.
    """

    def __init__(
        self,
        sim: aimm.Sim,
        client: Client,
        network: str = "aimm",
        macros: Collection[aimm.Cell] = (),
        interval: float = 1.0,
    ) -> None:
        super().__init__(sim, interval)
        self._client, self._network, self._macros = client, network, macros
        self._masks: dict[aimm.Cell, Any] = {}  # The muted cells, with the subband masks to give back.
        self.reward_bps: float | None = None  # The latest.

    def loop(self) -> Iterator[Any]:
        while True:
            self.step()
            yield self.sim.wait(self.interval)

    def step(self) -> None:
        self.reward_bps = control(self, self._client, self._network)

    def request(self) -> dict[str, Any]:
        cells = {cell: f"cell-{i}" for i, cell in enumerate(self.sim.cells)}
        width_hz = self.sim.cells[0].bw_MHz * 1e6
        floor_dbm = max((ue.noise_power_dBm for ue in self.sim.UEs), default=-np.inf)
        return {
            "task": "muting",
            "radio": {"bandwidth_hz": width_hz, "noise_figure_db": max(float(floor_dbm - noise_dbm(width_hz, 0)), 0)},
            "cells": [self._describe_cell(cell, id_) for cell, id_ in cells.items()],
            "ues": [self._describe_ue(ue, f"ue-{i}", cells) for i, ue in enumerate(self.sim.UEs)],
        }

    def _describe_cell(self, cell: aimm.Cell, id_: str) -> dict[str, Any]:
        return {
            "id": id_,
            "tier": "macro" if cell in self._macros else "small",
            "muted": cell in self._masks,
            "x_m": float(cell.xyz[0]),
            "y_m": float(cell.xyz[1]),
            "max_power_dbm": float(cell.power_dBm),
            "reference_power_dbm": float(cell.power_dBm + cell.MIMO_gain_dB),  # AIMM's RSRP is over the whole band.
            "antennas": max(round(from_db(cell.MIMO_gain_dB)), 1),
        }

    def _describe_ue(self, ue: aimm.UE, id_: str, cells: dict[aimm.Cell, str]) -> dict[str, Any]:
        for cell in cells:
            cell.reports["rsrp"].pop(ue.i, None)  # AIMM keeps the last report of a cell that is no longer heard.
        ue.send_rsrp_reports()
        heard = [cell for cell in cells if ue.i in cell.reports["rsrp"] and cell not in self._masks]
        return {
            "id": id_,
            "x_m": float(ue.xyz[0]),
            "y_m": float(ue.xyz[1]),
            "serving_cell": cells.get(ue.serving_cell),
            "rsrp_dbm": {cells[cell]: float(cell.get_rsrp(ue.i)) for cell in heard},
        }

    def apply(self, answer: Answer) -> None:
        cells = {f"cell-{i}": cell for i, cell in enumerate(self.sim.cells)}
        ues = {f"ue-{i}": ue for i, ue in enumerate(self.sim.UEs)}
        for change in answer.changes:
            cell = cells[change.cell]
            if change.ue is not None:
                ues[change.ue].detach()
                ues[change.ue].attach(cell)
            elif change.action == "wake":
                cell.set_subband_mask(self._masks.pop(cell))
            else:  # By mask: a cell that is powered down would leave its old RSRP behind.
                self._masks[cell] = cell.get_subband_mask()
                cell.set_subband_mask(np.zeros(cell.n_subbands))

    def feedback(self) -> dict[str, Any]:
        rates_bps = (1e6 * float(ue.send_subband_cqi_report()) for ue in self.sim.UEs)
        return {"ues": [{"id": f"ue-{i}", "throughput_bps": bps} for i, bps in enumerate(rates_bps)]}


def example_network(seed: int) -> aimm.Sim:
    sim = aimm.Sim(params={"h_UT": layout.UE_HEIGHT_M}, show_params=False, rng_seed=seed)
    for position_m, power_dbm in zip(layout.CELL_POSITIONS_M, layout.CELL_POWERS_DBM, strict=True):
        sim.make_cell(xyz=position_m, power_dBm=power_dbm, bw_MHz=layout.BANDWIDTH_MHZ)
    path_loss = aimm.UMa_pathloss(h_UT=layout.UE_HEIGHT_M, LOS=False)
    for position_m in layout.scatter_ues(sim.rng):
        sim.make_UE(xyz=position_m, pathloss_model=path_loss).noise_power_dBm = noise_dbm(layout.BANDWIDTH_MHZ * 1e6, 7)
    return sim


def _all_on_edge_bps(sim: aimm.Sim) -> float:
    for ue in sim.UEs:
        ue.detach()
        ue.attach(max(sim.cells, key=lambda cell: cell.power_dBm - ue.pathloss(cell.xyz, ue.xyz)))
    return edge_throughput_bps(1e6 * np.array([ue.send_subband_cqi_report() for ue in sim.UEs]))


def run(client: Client, network: str, seed: int) -> Iterator[tuple[float | None, float]]:
    """Each step's edge throughput in bit/s: under Remora, and in a twin network with every cell on. UEs walk."""
    sim, twin = example_network(seed), example_network(seed)
    ric = RemoraRic(sim, client, network, macros=sim.cells[:1])
    while True:
        ric.step()
        yield ric.reward_bps, _all_on_edge_bps(twin)
        for ue, its_twin in zip(sim.UEs, twin.UEs, strict=True):
            ue.xyz[:2] += sim.rng.normal(0, STEP_M, 2)
            ue.xyz[:2] *= min(layout.RADIUS_M / np.hypot(*ue.xyz[:2]), 1)
            its_twin.set_xyz(ue.xyz)

"""Cell muting on CRRM, Keith Briggs's cellular radio reference model."""

from collections.abc import Collection, Iterator
from typing import Any

import CRRM
import numpy as np

from remora.arrays import Bools, Floats
from remora.client import Client
from remora.contract import Answer
from remora.errors import RemoraError
from remora.radio import THERMAL_NOISE_DBM_PER_HZ, dbm_to_w, to_db
from remora.reward import edge_throughput_bps
from remora.simulator.adapters import layout
from remora.simulator.adapters.loop import control


class CrrmRan:
    """Wraps a `CRRM.Simulator` whose cells are all on. `macros` are the numbers of the sites that are never muted.

    CRRM attaches each UE to its strongest cell and cannot be told otherwise, so feedback says what was applied.
    """

    def __init__(self, simulator: CRRM.Simulator, macros: Collection[int] = ()) -> None:
        if simulator.params.smart_update:
            raise RemoraError("make the CRRM simulator with smart_update=False: it misses changes of power otherwise")
        self.simulator = simulator
        self._power_w = simulator.get_power_matrix().copy()  # [cell, subband], a cell for each sector.
        if not self._power_w.any(axis=1).all():
            raise RemoraError("a CRRM cell has no power: give each its full power, and let Remora mute it")
        self._is_macro = np.isin(np.arange(len(self._power_w)) // simulator.params.n_sectors, list(macros))
        self._ids = [f"cell-{i}" for i in range(len(self._power_w))]
        self.muted = np.zeros(len(self._ids), dtype=bool)

    def mute(self, muted: Bools) -> None:
        self.muted = muted
        # `set_power_matrix` takes a row for each site, so it could not mute one sector.
        self.simulator.p.set_data(np.where(muted[:, None], 0.0, self._power_w))

    def throughput_bps(self) -> Floats:
        """[ue]"""
        return self.simulator.get_UE_throughputs().sum(axis=1) * 1e6

    def request(self) -> dict[str, Any]:
        simulator, params = self.simulator, self.simulator.params
        simulator.update()
        power_dbm = to_db(self._power_w.sum(axis=1)) + 30
        cells = [
            {"id": id_, "tier": "macro" if macro else "small", "x_m": x_m, "y_m": y_m, "max_power_dbm": dbm}
            for id_, macro, (x_m, y_m, _), dbm in zip(
                self._ids, self._is_macro, simulator.cell_locations.data.tolist(), power_dbm.tolist(), strict=True
            )
        ]
        if self.muted.any():
            cells = [cell | {"muted": muted} for cell, muted in zip(cells, self.muted.tolist(), strict=True)]
        on = np.flatnonzero(~self.muted)  # A muted cell sends nothing to measure.
        positions_m, losses_db = simulator.get_ue_locations().tolist(), (-to_db(simulator.g.data)).tolist()
        ues = [
            {"id": f"ue-{i}", "x_m": x_m, "y_m": y_m, "path_loss_db": {self._ids[cell]: loss_db[cell] for cell in on}}
            for i, ((x_m, y_m, _), loss_db) in enumerate(zip(positions_m, losses_db, strict=True))
        ]
        noise_figure_db = float(to_db(max(params.σ2 / dbm_to_w(THERMAL_NOISE_DBM_PER_HZ), 1.0)))
        radio = {"bandwidth_hz": params.bw_MHz * 1e6, "noise_figure_db": noise_figure_db}
        return {"task": "muting", "radio": radio, "cells": cells, "ues": ues}

    def apply(self, answer: Answer) -> None:
        self.mute(np.isin(self._ids, answer.muted_cells))

    def feedback(self) -> dict[str, Any]:
        ues = [{"id": f"ue-{i}", "throughput_bps": bps} for i, bps in enumerate(self.throughput_bps().tolist())]
        assignments = [{"ue": f"ue-{i}", "cell": self._ids[cell]} for i, cell in enumerate(self.simulator.a.data)]
        return {"ues": ues, "applied": {"assignments": assignments}}


def snapshots(seed: int) -> Iterator[CrrmRan]:
    """The example network, each time with new UE positions and every cell on."""
    rng = np.random.default_rng(seed)
    parameters = CRRM.Parameters(
        cell_locations=layout.CELL_POSITIONS_M,
        ue_initial_locations=layout.scatter_ues(rng),
        power_matrix=dbm_to_w(layout.CELL_POWERS_DBM)[:, None],
        bw_MHz=layout.BANDWIDTH_MHZ,
        pathloss_model_name="UMa",
        LOS=False,
        smart_update=False,
    )
    ran = CrrmRan(CRRM.Simulator(parameters), macros=[0])
    while True:
        ran.simulator.set_ue_locations(slice(None), layout.scatter_ues(rng))
        ran.mute(np.zeros_like(ran.muted))
        yield ran


def run(client: Client, network: str, seed: int) -> Iterator[tuple[float | None, float]]:
    """Each step's edge throughput in bit/s: under Remora, and with every cell on."""
    for ran in snapshots(seed):
        all_on_bps = edge_throughput_bps(ran.throughput_bps())
        yield control(ran, client, network), all_on_bps

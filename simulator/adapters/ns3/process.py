"""A running ns-3 scenario: the Python end of remora.h."""

import os
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import orjson

from remora.arrays import Bools, Floats, Ints
from remora.errors import RemoraError
from remora.report import NONE

MUTED_DBM = -100.0  # Ours: ns-3 cannot switch a cell off, but nobody hears this.
STDERR = 2


@dataclass(frozen=True)
class Period:
    """What ns-3 measured over some time, and its state at the end."""

    cell_m: Floats  # [cell, 2]
    power_dbm: Floats  # [cell]
    resource_blocks: Ints  # [cell]
    earfcn: Ints  # [cell]
    ue_m: Floats  # [ue, 2]
    noise_figure_db: Floats  # [ue]
    serving: Ints  # [ue], NONE while a UE is idle or in mid-handover.
    throughput_bps: Floats  # [ue]: what its MAC received intact.
    rsrp_dbm: Floats  # [ue, cell]: the mean of the reports, which come every 200 ms. NaN where there was none.

    @property
    def muted(self) -> Bools:
        """[cell]"""
        return self.power_dbm == MUTED_DBM

    @property
    def connected(self) -> Bools:
        """[ue]"""
        return (self.serving != NONE) & ~self.muted[self.serving]


class Ns3Process:
    """`seed` is ns-3's run number. What the program prints goes to standard error."""

    def __init__(self, program: Path, seed: int = 1, arguments: Sequence[str] = ()) -> None:
        self.time_s = 0.0  # Simulated.
        self._name = program.name
        self._commands: list[str] = []
        ours, theirs = socket.socketpair()
        with ours, theirs:
            global_values = ";".join(filter(None, [f"RngRun={seed}", os.environ.get("NS_GLOBAL_VALUE")]))
            settings = {"REMORA_NS3_FD": str(theirs.fileno()), "NS_GLOBAL_VALUE": global_values}
            self._process = subprocess.Popen(
                [program.absolute(), *arguments], env=os.environ | settings, pass_fds=[theirs.fileno()], stdout=STDERR
            )
            self._socket = ours.makefile("rw")

    def send(self, *words: object) -> None:
        """A command, which takes effect at the start of the next `run`."""
        self._commands.append(" ".join(map(str, words)) + "\n")

    def run(self, duration_s: float) -> Period:
        self.send("run", duration_s)
        state = orjson.loads(self._exchange())
        self.time_s += duration_s
        cells, ues = state["cells"], state["ues"]
        return Period(
            cell_m=np.array([(cell["x_m"], cell["y_m"]) for cell in cells]),
            power_dbm=np.array([cell["power_dbm"] for cell in cells], float),
            resource_blocks=np.array([cell["resource_blocks"] for cell in cells]),
            earfcn=np.array([cell["earfcn"] for cell in cells]),
            ue_m=np.array([(ue["x_m"], ue["y_m"]) for ue in ues]),
            noise_figure_db=np.array([ue["noise_figure_db"] for ue in ues], float),
            serving=np.array([ue["serving"] for ue in ues]),
            throughput_bps=np.array([8 * ue["received_bytes"] / duration_s for ue in ues]),
            rsrp_dbm=np.array([ue["rsrp_dbm"] for ue in ues], float),
        )

    def _exchange(self) -> str:
        commands, self._commands = self._commands, []
        with suppress(ConnectionError):
            self._socket.writelines(commands)
            self._socket.flush()
            if answer := self._socket.readline():
                return answer
        status = self._process.wait()
        cause = "its own message is above" if status else "it must call remora::Run in place of Simulator::Run"
        raise RemoraError(f"the ns-3 program {self._name} ended with status {status}: {cause}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """The scenario goes on from its call of remora::Run, and ends."""
        with suppress(ConnectionError):
            self._socket.close()
        self._process.wait()

"""A running ns-3 scenario as a RAN: it reports, carries out an answer, and measures what follows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from remora.arrays import Bools
from remora.contract import Answer
from remora.report import NONE
from remora.simulator.adapters.ns3.messages import cell_ids, ue_ids, write_feedback, write_request
from remora.simulator.adapters.ns3.process import MUTED_DBM, Ns3Process, Period

RSRP_PERIOD_S = 0.2  # ns-3's default: each report is the mean over this long.
PERIOD_S = 1.0  # Ours: what one report, and one feedback, is measured over.
HANDOVER_S = 0.02  # Ours: between looks at the handovers under way.
HANDOVER_PATIENCE_S = 2.0  # Ours. A cell has preambles for only 12 handovers in about 0.4 s.


class Ns3Ran:
    """Every cell must start on, at its full power. Cells and UEs are numbered as the scenario gave them.

    The cells with the most power are macros, which are never muted, unless all have the same.
    """

    def __init__(self, ns3: Ns3Process, period_s: float = PERIOD_S) -> None:
        self.ns3, self.period_s = ns3, period_s
        self.latest = ns3.run(RSRP_PERIOD_S)  # The UEs connect.
        self._reportable = False  # Whether `latest` is a whole period in the present state, and still unreported.
        self._max_power_dbm = power_dbm = self.latest.power_dbm
        self._is_macro = (power_dbm == power_dbm.max()) & (power_dbm > power_dbm.min())

    def measure(self) -> Period:
        self.latest, self._reportable = self.ns3.run(self.period_s), True
        return self.latest

    def request(self) -> dict[str, Any]:
        """From the period behind the last feedback, or else from a new one."""
        period = self.latest if self._reportable else self.measure()
        self._reportable = False
        return write_request(period, self._max_power_dbm, self._is_macro)

    def feedback(self) -> dict[str, Any]:
        return write_feedback(self.measure())

    def apply(self, answer: Answer) -> None:
        cells, ues = cell_ids(self.latest), ue_ids(self.latest)
        targets = {ues.index(each.ue): cells.index(each.cell) for each in answer.assignments}
        self.change(np.isin(cells, answer.muted_cells), targets)

    def change(self, muted: Bools, targets: Mapping[int, int]) -> None:
        """Wake, hand each UE over to its target cell, and mute. A cell that still has a UE stays on."""
        waking, muting = self.latest.muted & ~muted, muted & ~self.latest.muted
        for cell in np.flatnonzero(waking).tolist():
            self.ns3.send("power", cell, self._max_power_dbm[cell])
        needed = self._hand_over(targets) | set(self.latest.serving.tolist())
        for cell in set(np.flatnonzero(muting).tolist()) - needed:
            self.ns3.send("power", cell, MUTED_DBM)
        if (waking | muting).any():
            self.latest = self.ns3.run(RSRP_PERIOD_S + HANDOVER_S)  # Past the report that mixes before and after.
        self._reportable = False

    def _hand_over(self, targets: Mapping[int, int]) -> set[int]:
        """Repeats each handover until both ends confirm it. Returns the cells of the UEs that did not get through."""
        deadline_s = self.ns3.time_s + HANDOVER_PATIENCE_S
        sources: dict[int, int] = {}  # By UE. An idle one has none, and is not waited for.
        while True:
            serving = self.latest.serving.tolist()
            sources |= {ue: serving[ue] for ue in targets if serving[ue] != NONE}
            sources = {ue: cell for ue, cell in sources.items() if cell != targets[ue]}
            if not sources or self.ns3.time_s >= deadline_s:
                return set(sources.values())
            for ue in sources:
                self.ns3.send("handover", ue, targets[ue])
            self.latest = self.ns3.run(HANDOVER_S)

"""One pass over a network's log: which rows can be trusted, and which of them are kept back for the gate."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from remora.action import Experience
from remora.arrays import Ints
from remora.contract import Task
from remora.jobs.screening import Fault, Screen
from remora.rem_store.log import DecisionLog

# All ours.
HOLD_OUT_ONE_IN = 5
MAX_HELD_OUT = 1_000
MIN_HELD_OUT = 20  # Reports.
MIN_HELD_OUT_OUTCOMES = 50  # A logged decision has one, a sweep's drop one for each pattern.


def held_out_size(rows: int) -> int:
    return min(rows // HOLD_OUT_ONE_IN, MAX_HELD_OUT)


@dataclass(frozen=True)
class Survey:
    """Holds only row numbers, so that feedback which arrives later changes no later pass."""

    log: DecisionLog
    network: str
    task: Task
    training: Ints  # Each row's `seq`, rising.
    held_out: Ints
    held_out_outcomes: int
    left_out: dict[str, int]  # By fault.
    unit_remedy: str | None

    @classmethod
    def of(cls, log: DecisionLog, network: str, task: Task, latest: int, seen_through_seq: int) -> Self:
        """Looks at the `latest` rows. Only rows after `seen_through_seq` may be held out."""
        screen, faults, seqs, outcomes = Screen(), Counter[Fault](), [], []
        for seq, experience in log.experiences(network, task, log.latest_seq(network, task, back=latest)):
            if fault := screen.fault(experience):
                faults[fault] += 1
            else:
                seqs.append(seq)
                outcomes.append(len(experience.outcomes))
        usable = np.array(seqs, dtype=np.int64)
        split = max(len(usable) - held_out_size(len(usable)), int((usable <= seen_through_seq).sum()))
        left_out = {str(fault): faults[fault] for fault in Fault}
        return cls(
            log, network, task, usable[:split], usable[split:], sum(outcomes[split:]), left_out, screen.unit_remedy
        )

    @property
    def usable_rows(self) -> int:
        return len(self.training) + len(self.held_out)

    def rows_lacking(self) -> int:
        """How many more logged decisions would give the gate enough to judge on. 0 if it has enough."""
        lacking = max(MIN_HELD_OUT - len(self.held_out), MIN_HELD_OUT_OUTCOMES - self.held_out_outcomes, 0)
        return lacking and max(lacking, (len(self.held_out) + lacking) * HOLD_OUT_ONE_IN - self.usable_rows)

    def read(self, seqs: Ints) -> Iterator[Experience]:
        wanted = set(seqs.tolist())
        rows = self.log.stream(self.network, self.task, int(seqs[0]) - 1, int(seqs[-1]))
        return (row.experience for row in rows if row.seq in wanted)

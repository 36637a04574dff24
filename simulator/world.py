"""One network over time: UEs walk, drive, arrive and leave. How they move does not depend on any action."""

from dataclasses import replace

import numpy as np

from remora.action import Action
from remora.arrays import Bools, Floats, Ints
from remora.report import NONE
from remora.simulator.drop import MOVING, Drop, stream
from remora.simulator.layout import place_ues
from remora.simulator.scenario import Scenario
from remora.simulator.terrain import Split

STRIDE_M = 2.0  # A move is made in strides, so that nobody jumps through a building.


class World:
    def __init__(self, scenario: Scenario, seed: int = 0, split: Split = "train") -> None:
        self._first = first = scenario.drop(seed, split)
        self._scenario, self._rng, self._step, self._born = scenario, stream(first.key, MOVING), 0, 0
        self._number, self._subchannel = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._position_m, self._velocity = np.zeros((0, 2)), np.zeros(0, complex)  # In m/s, east + j north.
        self._in_crowd = np.zeros(0, bool)
        self._arrive(first.ue_position_m)
        self._gather_crowd()
        self.drop = self._snapshot(None)

    def advance(self, applied: Action | None = None) -> Drop:
        """Go one step on. Given the action in force, the next drop has it as its present state."""
        scenario, motion, before = self._scenario, self._scenario.motion, self._number
        self._step += 1
        self._move()
        leaving = ~self._in_crowd & (self._rng.random(len(before)) < -np.expm1(-motion.step_s / motion.mean_stay_s))
        self._leave(leaving)
        self._arrive(place_ues(scenario, self._first.layout, self._rng, int(leaving.sum())))
        self._gather_crowd()
        self.drop = self._snapshot(applied and _carried(applied, before, self._number))
        return self.drop

    def _snapshot(self, present: Action | None) -> Drop:
        split, _, seed = self._first.key
        return replace(
            self._first,
            key=(split, self._step, seed),
            ue_ids=[f"ue-{number}" for number in self._number],
            ue_position_m=self._first.layout.terrain.snap(self._position_m.copy()),
            subchannel=self._subchannel,
            present=present,
        )

    def _move(self) -> None:
        """Straight on, and a new random heading at a wall or the rim."""
        step_s, terrain = self._scenario.motion.step_s, self._first.layout.terrain
        strides = int(np.clip(np.ceil(abs(self._velocity).max() * step_s / STRIDE_M), 1, 100))
        for _ in range(strides):
            ahead_m = self._position_m + np.column_stack([self._velocity.real, self._velocity.imag]) * step_s / strides
            free = terrain.holds(ahead_m) | ~terrain.holds(self._position_m)
            self._position_m[free] = ahead_m[free]
            self._velocity[~free] *= np.exp(2j * np.pi * self._rng.random(np.count_nonzero(~free)))

    def _gather_crowd(self) -> None:
        crowd, layout = self._scenario.crowd, self._first.layout
        if crowd and self._step == crowd.from_step:
            centre_m = layout.position_m[[cell["id"] for cell in layout.cells].index(crowd.cell), :2]
            self._arrive(layout.terrain.around(self._rng, np.tile(centre_m, (crowd.count, 1)), crowd.radius_m), True)
        if crowd and self._step == crowd.from_step + crowd.steps:
            self._leave(self._in_crowd)

    def _arrive(self, position_m: Floats, in_crowd: bool = False) -> None:
        motion, count = self._scenario.motion, len(position_m)
        driving = self._rng.random(count) < motion.driving_share
        speed = 0.0 if in_crowd else np.where(driving, motion.driving_m_per_s, motion.walking_m_per_s)
        self._velocity = np.append(self._velocity, speed * np.exp(2j * np.pi * self._rng.random(count)))
        self._position_m = np.vstack([self._position_m, position_m])
        self._number = np.append(self._number, self._born + 1 + np.arange(count))
        self._in_crowd = np.append(self._in_crowd, np.full(count, in_crowd))
        self._born += count
        for _ in range(count):
            self._subchannel = np.append(self._subchannel, self._least_used_subchannel())

    def _least_used_subchannel(self) -> int:
        if self._first.subchannel[0] == NONE:
            return NONE
        return int(np.bincount(self._subchannel, minlength=self._scenario.radio.subchannels or 1).argmin())

    def _leave(self, leaving: Bools) -> None:
        stay = ~leaving
        self._number, self._subchannel = self._number[stay], self._subchannel[stay]
        self._position_m, self._velocity = self._position_m[stay], self._velocity[stay]
        self._in_crowd = self._in_crowd[stay]


def _carried(action: Action, before: Ints, now: Ints) -> Action:
    """The action for the UEs that are here now. Numbers only rise, so those that stayed come first."""
    stayed = np.isin(before, now)

    def carry(values: np.ndarray | None, missing: int) -> np.ndarray | None:
        return None if values is None else np.append(values[stayed], np.full(len(now) - stayed.sum(), missing))

    serving = np.append(action.serving[stayed], np.full(len(now) - stayed.sum(), NONE))
    return Action(action.muted, serving, carry(action.subchannel, NONE), carry(action.power_w, 0))

"""Any scenario as a Gymnasium environment. An episode is one drop and one decision."""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from remora.action import Action
from remora.coverage import attach
from remora.report import NONE, Report
from remora.simulator.own_rules import floors_met
from remora.simulator.paths import MAX_LOSS_DB
from remora.simulator.scenario import Scenario, load_scenario
from remora.simulator.terrain import Split

Observation = dict[str, np.ndarray]
BOUNDS = {
    "path_loss_db": (0, MAX_LOSS_DB),
    "ue_position_m": (-1e8, 1e8),
    "cell_position_m": (-1e8, 1e8),
    "azimuth_deg": (-180, 180),
    "elevation_deg": (-90, 90),
    "subchannel": (0, 4096),
    "backhaul_bps": (0, 1e15),
}


def observe(scenario: Scenario, report: Report) -> Observation:
    """What the scenario's reports hold. A link that is not heard has the greatest loss, and angles of 0."""
    told, seen = scenario.reports, {}
    if told.links:
        seen["path_loss_db"] = report.path_loss_db
    if told.links and told.angles:
        seen |= {"azimuth_deg": report.azimuth_deg, "elevation_deg": report.elevation_deg}
    if told.positions:
        seen |= {"ue_position_m": report.ues.position_m, "cell_position_m": report.cells.position_m}
    if scenario.task == "association":
        seen["backhaul_bps"] = report.cells.backhaul_bps
        if scenario.ues.subchannels == "fixed":
            seen["subchannel"] = report.ues.subchannel.astype(float)
    return {name: np.nan_to_num(values).clip(*BOUNDS[name]).astype(np.float32) for name, values in seen.items()}


def read_choice(report: Report, choice: Any) -> Action:
    """From a point of the action space. With `observe`, this turns a trained agent into a `Policy`."""
    cells = report.cells
    if report.task == "muting":
        return attach(report, np.asarray(choice, dtype=bool) & cells.can_mute)
    serving = np.where(np.asarray(choice["cell"]) < len(cells), choice["cell"], NONE)
    power_w = np.where(serving == NONE, 0.0, np.clip(choice["power"], 0, 1) * cells.max_power_w[serving])
    muted = cells.can_mute & ~np.isin(np.arange(len(cells)), serving)
    return Action(muted, serving, np.asarray(choice.get("subchannel", report.ues.subchannel)), power_w)


class RanEnv(gymnasium.Env):
    def __init__(self, scenario: Scenario | str | Path, split: Split = "train", draws: int = 1) -> None:
        self.scenario = scenario if isinstance(scenario, Scenario) else load_scenario(scenario)
        self._split, self._draws, self.drop = split, draws, self.scenario.drop(0, split)
        report = self.drop.report
        ues, cells = report.path_loss_db.shape
        seen = observe(self.scenario, report)
        self.observation_space = spaces.Dict({name: spaces.Box(*BOUNDS[name], seen[name].shape) for name in seen})
        parts: dict[str, spaces.Space] = {"cell": spaces.MultiDiscrete([cells + 1] * ues)}
        parts["power"] = spaces.Box(0, 1, (ues,))
        if self.scenario.ues.subchannels == "free":
            parts["subchannel"] = spaces.MultiDiscrete([report.subchannels] * ues)
        self.action_space = spaces.MultiBinary(cells) if self.scenario.task == "muting" else spaces.Dict(parts)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, dict]:
        super().reset(seed=seed)
        self.drop = self.scenario.drop(int(self.np_random.integers(2**62)), self._split)
        return observe(self.scenario, self.drop.report), {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """The reward is the contract's, per hertz. In association it is scaled by the share of floors met."""
        drop = self.drop
        measurement = drop.measure(read_choice(drop.report, action), self._draws)
        earned, met = drop.reward(measurement), floors_met(drop, measurement.throughput_bps) / len(drop.ue_ids)
        info = {"reward": earned, "floors_met": met, "throughput_bps": measurement.throughput_bps}
        return observe(self.scenario, drop.report), earned * met / drop.report.subchannel_hz[0], True, False, info


def make_env(scenario: Scenario | str | Path, split: Split = "train", draws: int = 1) -> gymnasium.Env:
    return gymnasium.make(EnvSpec("remora/Ran-v0", f"{__name__}:RanEnv"), scenario=scenario, split=split, draws=draws)

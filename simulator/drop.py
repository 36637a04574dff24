"""A network at one instant: what its UEs report, and what they get under an action."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from remora.action import Action, Measurement
from remora.arrays import Bools, Floats, Ints
from remora.coverage import attach
from remora.radio import to_db
from remora.reading import read_report
from remora.report import NONE, Report
from remora.reward import earned
from remora.simulator.layout import Layout, lay_out, place_ues
from remora.simulator.mimo import Downlink, Fading
from remora.simulator.ofdma import measure_ofdma, within_hardware
from remora.simulator.paths import Paths
from remora.simulator.statistical import rayleigh_gain
from remora.simulator.terrain import Split

if TYPE_CHECKING:
    from remora.simulator.scenario import Scenario

PLACING, ERRORS, FADING, MOVING, REFUSING = range(5)  # Random streams.


def stream(key: tuple[int, ...], purpose: int, *more: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(key, spawn_key=(purpose, *more)))


@dataclass(frozen=True, eq=False)
class Drop:
    scenario: "Scenario"
    key: tuple[int, ...]  # Split, step and seed: they fix its errors and its fading.
    layout: Layout
    ue_ids: list[str]
    ue_position_m: Floats  # [ue, 2]
    subchannel: Ints  # [ue], NONE unless fixed.
    present: Action | None = None  # The state that the RAN is in. Its muted cells are not measured.
    _fadings: dict[int, list[Fading]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def paths(self) -> Paths:
        layout, channel = self.layout, self.scenario.channel
        paths = layout.terrain.paths(layout.position_m, layout.is_macro, self.ue_position_m)
        if not channel.fading:
            return paths
        return replace(
            paths, gain=paths.gain * rayleigh_gain(channel, layout.position_m, self.ue_position_m)[..., None]
        )

    def request(self, **fields: Any) -> dict[str, Any]:
        """A `/decide` body, with any further fields such as `network`, `model` or `request_id`."""
        scenario, cells = self.scenario, [dict(cell) for cell in self.layout.cells]
        ues: list[dict[str, Any]] = [{"id": id_} for id_ in self.ue_ids]
        rng, reports = stream(self.key, ERRORS), scenario.reports
        told_m = self.ue_position_m + rng.normal(0, reports.position_error_m / np.sqrt(2), self.ue_position_m.shape)
        for ue, (x_m, y_m), subchannel in zip(ues, np.round(told_m, 2).tolist(), self.subchannel.tolist(), strict=True):
            if reports.positions:
                ue.update(x_m=x_m, y_m=y_m)
            if subchannel != NONE:
                ue["subchannel"] = subchannel
            if scenario.ues.min_rate_bps:
                ue["min_rate_bps"] = scenario.ues.min_rate_bps
        if reports.links:
            self._tell_links(ues, rng)
        if self.present is not None:
            for cell, muted in zip(cells, self.present.muted.tolist(), strict=True):
                cell["muted"] = muted
            for i in np.flatnonzero(self.present.assigned):
                ues[i]["serving_cell"] = cells[self.present.serving[i]]["id"]
        limits = {"limits": scenario.limits.model_dump()} if scenario.task == "muting" else {}
        radio = scenario.radio.model_dump(exclude_none=True)
        return {"task": scenario.task, **fields, "radio": radio, **limits, "cells": cells, "ues": ues}

    def _tell_links(self, ues: list[dict[str, Any]], rng: np.random.Generator) -> None:
        reports, cells = self.scenario.reports, self.layout.cells
        true_db = self.paths.loss_db()
        loss_db: Floats = (true_db + rng.normal(0, reports.link_error_db, true_db.shape)).clip(min=1).round(2)
        if self.present is not None and not reports.hears_muted:
            loss_db[:, self.present.muted] = np.inf
        heard = np.isfinite(loss_db)
        if reports.neighbours:
            widths_hz = {cell.get("carrier"): cell["bandwidth_hz"] for cell in cells if "bandwidth_hz" in cell}
            width_hz = np.array([widths_hz.get(c.get("carrier"), self.scenario.radio.bandwidth_hz) for c in cells])
            per_hz_dbm = np.array([cell["max_power_dbm"] for cell in cells]) - to_db(width_hz) - loss_db
            heard &= (-per_hz_dbm).argsort(axis=1).argsort(axis=1) < reports.neighbours
        told = {"path_loss_db": loss_db}
        if reports.angles:
            azimuth, elevation = self.paths.strongest_deg() + rng.normal(0, reports.angle_error_deg, (2, *heard.shape))
            told["azimuth_deg"] = np.round((azimuth + 180) % 360 - 180, 1)
            told["elevation_deg"] = np.round(elevation.clip(-90, 90), 1)
        ids, listed = [cell["id"] for cell in cells], heard.tolist()
        for name, values in told.items():
            for ue, row, kept in zip(ues, values.tolist(), listed, strict=True):
                ue[name] = dict(compress(zip(ids, row, strict=True), kept))

    @cached_property
    def report(self) -> Report:
        """The request as a policy reads it, errors and gaps included."""
        return read_report(self.request())

    @cached_property
    def truth(self) -> Report:
        """The report with every link as it really is."""
        return replace(self.report, path_loss_db=self.paths.loss_db())

    def all_on(self) -> Action:
        """Muting's baseline, as the RAN applies it. It owes nothing to the present state."""
        if self.present is not None:
            return replace(self, present=None).all_on()
        return self.apply(attach(self.report, np.zeros(len(self.layout.cells), dtype=bool)))

    def apply(self, action: Action) -> Action:
        """What the RAN makes of an action.

        In muting, a UE that is told nothing it can use takes its strongest active cell, and so does every UE where
        reports have no links. A UE that no active cell covers has none.
        """
        if self.scenario.task == "association":
            return within_hardware(self.truth, action)
        own = attach(self.truth, action.muted)
        usable = (self.truth.heard & ~action.muted)[np.arange(len(self.ue_ids)), action.serving]
        follows = action.assigned & own.assigned & usable & self.scenario.reports.links
        return Action(action.muted, np.where(follows, action.serving, own.serving))

    def measure(self, action: Action, draws: int = 1, seed: int = 0) -> Measurement:
        """Apply an action and measure. A UE with no cell has 0 bit/s and is not connected.

        Muting averages over `draws` fading draws, the same for every action under one `seed`. The channels of the
        last seed are kept, so measure all of a drop's patterns before changing it.
        """
        action = self.apply(action)
        if self.scenario.task == "association":
            return measure_ofdma(self.truth, action, self.scenario.modulation)
        downlink = self._downlink
        kept = min(draws, downlink.draws_that_fit)
        total_bps = kept * downlink.throughput_bps(action, self._draws(kept, seed))
        for draw in range(kept, draws):
            total_bps += downlink.throughput_bps(action, [downlink.draw(stream(self.key, FADING, seed, draw))])
        return Measurement(total_bps / draws, action.assigned)

    def measure_patterns(self, muted: Sequence[Bools] | Bools, draws: int = 1, seed: int = 0) -> Floats:
        """[pattern, ue]: the throughput in bit/s under each muting pattern, UEs attached as the report says."""
        return np.array([self.measure(attach(self.report, pattern), draws, seed).throughput_bps for pattern in muted])

    @cached_property
    def covered(self) -> Bools:
        """[ue]: muting: the UEs that are connected with all cells on."""
        return self.all_on().assigned

    def reward(self, measurement: Measurement) -> float:
        """The contract's, with 0 where nobody is served."""
        task = self.scenario.task
        return earned(task, self.covered if task == "muting" else measurement.connected, measurement) or 0.0

    @cached_property
    def _downlink(self) -> Downlink:
        return Downlink(self.truth, self.layout, self.paths, self.scenario.scheduler)

    def _draws(self, draws: int, seed: int) -> list[Fading]:
        if seed not in self._fadings:
            self._fadings.clear()
        kept = self._fadings.setdefault(seed, [])
        kept.extend(self._downlink.draw(stream(self.key, FADING, seed, draw)) for draw in range(len(kept), draws))
        return kept[:draws]


def new_drop(scenario: "Scenario", seed: int, split: Split) -> Drop:
    key = (("train", "test").index(split), 0, seed)
    rng, count = stream(key, PLACING), scenario.ues.count
    layout = lay_out(scenario, rng, split)
    position_m, subchannel = place_ues(scenario, layout, rng, count), np.full(count, NONE)
    if scenario.task == "association" and scenario.ues.subchannels == "fixed":
        subchannels = scenario.radio.subchannels or 1
        subchannel = rng.permutation(np.resize(rng.permutation(subchannels), count))
    # No two drops share an id, or a controller would take one UE's last report for another's.
    return Drop(scenario, key, layout, [f"{split}-{seed}-ue-{i + 1}" for i in range(count)], position_m, subchannel)

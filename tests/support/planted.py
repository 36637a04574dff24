"""A muting RAN whose true throughput is a known formula, and models planted at a chosen distance from it."""

import itertools
from dataclasses import asdict, dataclass, replace

import numpy as np

from remora.action import Candidate, Experience, Measurement, Outcome, Ranking
from remora.contract import Feedback
from remora.coverage import attach
from remora.models import catalog
from remora.models.decide import decide
from remora.models.model import Model
from remora.reading import read_report
from remora.rem_store.registry import ModelEntry
from remora.rem_store.rows import feedback_row
from remora.reward import edge_throughput_bps, reward
from remora.wire import write_measurement
from support import records

KIND = {"planted": "support.planted:Planted"}  # To add to `catalog.KINDS`.
SITES_M = np.array([[0.0, 0.0], [90.0, 0.0], [110.0, 40.0]])
TRUE_LEAK = 0.2  # The share of the other cells' power that interferes.


def request(rng, network="lab"):
    spots_m = rng.uniform(-100, 200, (12, 2))
    loss_db = 30 + 37 * np.log10(10 + np.linalg.norm(spots_m[:, None] - SITES_M, axis=2))
    cells = [{"id": f"c{i}", "max_power_dbm": 30, "can_mute": i > 0} for i in range(3)]
    ues = [
        {"id": f"u{i}", "path_loss_db": dict(zip(["c0", "c1", "c2"], row, strict=True))}
        for i, row in enumerate(loss_db.tolist())
    ]
    radio = {"bandwidth_hz": 10e6, "min_rx_dbm": -150}
    limits = {"max_mean_loss": 1, "min_edge_share": 0}  # Planted models know no protections.
    return {"task": "muting", "network": network, "radio": radio, "limits": limits, "cells": cells, "ues": ues}


def throughput_bps(report, action, leak=TRUE_LEAK):
    snr = 10 ** ((report.cells.max_power_dbm - report.path_loss_db - report.noise_dbm) / 10) * ~action.muted
    own = snr[np.arange(len(snr)), action.serving]
    return 10e6 * np.log2(1 + own / (1 + leak * (snr.sum(axis=1) - own))) / np.bincount(action.serving)[action.serving]


@dataclass
class Planted(Model):
    """Right when `leak` is the true one. A `perverse` one predicts as well as ever, and picks the worst pattern."""

    task = "muting"
    leak: float = TRUE_LEAK
    perverse: bool = False

    def predict(self, report, action):
        return throughput_bps(report, action, self.leak)

    def rank(self, report):
        actions = _actions(report)
        actions.sort(key=lambda action: edge_throughput_bps(self.predict(report, action)), reverse=not self.perverse)
        # Equal values, so that exploration tries them all.
        return Ranking([Candidate(action, 1.0) for action in actions], actions[0])

    def refit(self, read, training):
        def error(leak):
            outcomes = [(row.report, outcome) for row in itertools.islice(read(), 30) for outcome in row.outcomes]
            return sum(
                np.square(np.log(throughput_bps(report, o.action, leak) / o.measurement.throughput_bps)).sum()
                for report, o in outcomes
            )

        training.progress(1.0)
        return replace(self, leak=min([0.02, TRUE_LEAK, 2.0], key=error))

    def state(self):
        return {"unused": np.zeros(1)}, asdict(self)

    @classmethod
    def from_state(cls, tensors, settings):
        return cls(**settings)


def _actions(report):
    patterns = np.zeros((4, 3), dtype=bool)
    patterns[:, report.cells.can_mute] = list(itertools.product([False, True], repeat=2))
    return [attach(report, muted) for muted in patterns]


def faded(report, action, rng):
    return throughput_bps(report, action) * rng.lognormal(0, 0.1, len(report.ues))


def noise(report, action, rng):
    return rng.lognormal(15, 1, len(report.ues))


def log(rows, model, *, explore=0.75, measure=faded, seed=0):
    """Experiences as a controller that serves `model` would log them."""
    rng, experiences = np.random.default_rng(seed), []
    for _ in range(rows):
        report = read_report(request(rng))
        decision = decide(report, model, explore, rng)
        measurement = Measurement(measure(report, decision.action, rng), np.ones(len(report.ues), dtype=bool))
        earned = reward(report, decision.action, measurement)
        outcome = Outcome(decision.action, measurement, earned, decision.propensity, decision.options)
        experiences.append(Experience(report, [outcome]))
    return experiences


def fill(rem, rows, *, measure=faded, seed=0):
    """Log decisions of random patterns for the network `lab`. Where `measure` gives None, no feedback comes."""
    rng, written, feedback = np.random.default_rng(seed), [], []
    for _ in range(rows):
        body = request(rng)
        report = read_report(body)
        options = _actions(report)
        action = options[rng.integers(4)]
        written.append(records.row(body, action=action, options=options, propensity=0.25))
        if (bps := measure(report, action, rng)) is not None:
            told = write_measurement(report, Measurement(bps, np.ones(len(bps), dtype=bool)))
            feedback.append(Feedback.model_validate(told | {"decision_id": written[-1]["id"]}))
    rem.log.write(written)
    rem.log.write_feedback([feedback_row(rem.log.get(each.decision_id), each) for each in feedback])


def register(rem, model, name="planted", **entry):
    weights = catalog.to_bytes(model, name)
    version = catalog.version_of(weights)
    rem.registry.add(ModelEntry(network="lab", task="muting", name=name, version=version, **entry), weights)
    return version


def activate(rem, model):
    rem.registry.promote("lab", "muting", version := register(rem, model))
    return version


def active(rem):
    return rem.registry.active().get(("lab", "muting"))

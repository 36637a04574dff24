"""Learns from feedback as it comes: each network's link, and whether its answers do harm.

The REM holds the result, so replicas share it. A controller learns on a thread of its own, and keeps a copy of each
network's calibration for its answers.
"""

import importlib
import math
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from remora.arrays import Floats
from remora.breaker import CAUSES, Harm
from remora.contract import Task
from remora.models import catalog
from remora.models.harm import harm, log_bias
from remora.models.model import Model
from remora.models.units import suspect, wrong_unit
from remora.rem_store.calibrations import Calibration
from remora.rem_store.errors import NotFound
from remora.rem_store.rem import Rem
from remora.rem_store.stored import Stored
from remora.service.logs import log
from remora.service.metrics import Metrics
from remora.service.roster import Roster, Slot

# All are ours.
FRESH_S = 1.0  # After this long, a copy is read again before it is used.
MAX_COPIES, MAX_WAITING_SLOTS = 1_024, 64
LEARNT_AFTER = 100  # Feedbacks. Until then each counts at once; from then on the latest few of each round do.
LATELY = 3  # Feedbacks. Harm among them makes the next count at once too.
WAITING_WHILE_LEARNING, WAITING_ONCE_LEARNT = 128, 8
MAX_SAMPLES, SAMPLES_A_FEEDBACK = 2_048, 64
BIAS_MEMORY, CONTRADICTION = 10, 1.25  # In feedbacks; and the factor between measured and predicted throughput.
OUTDATE_THE_FIT = Harm.far_from_prediction, Harm.under_floor  # The RAN may have changed, so it starts again.


class Calibrator:
    """`learn`, `read` and `reset` wait for the database. The other methods use only memory."""

    def __init__(self, rem: Rem, roster: Roster, metrics: Metrics) -> None:
        self._rem, self._roster, self._metrics = rem, roster, metrics
        self._lock = threading.Lock()
        self._copies: OrderedDict[Slot, tuple[float, Calibration]] = OrderedDict()  # With when each is due again.
        self._waiting: dict[Slot, deque[str]] = {}  # The decisions whose feedback is still to be learnt from.
        self.urgent = threading.Event()  # Set while some of them should not wait for the next round.

    def copy(self, slot: Slot) -> Calibration:
        held = self._copies.get(slot)
        return held[1] if held else Calibration(*slot)

    def due(self, slot: Slot) -> bool:
        """Whether the caller should `read` first. Of many that find an old copy at once, one is told to."""
        held = self._copies.get(slot)
        if held and held[0] < time.monotonic():
            self._keep(held[1])
            return True
        return held is None

    def read(self, slot: Slot) -> Calibration:
        return self._keep(self._rem.calibrations.get(*slot))

    def reset(self, slot: Slot) -> Calibration:
        with self._lock:
            self._waiting.pop(slot, None)
        self._rem.calibrations.reset(*slot)
        log.info("link reset", network=slot[0], task=slot[1])
        return self.read(slot)

    def note(self, slot: Slot, decision_id: str, alarming: bool) -> None:
        """A decision has got its feedback."""
        known = self.copy(slot)
        troubled = known.breaker.open_for is not None or any(known.breaker.latest[-LATELY:])
        urgent = alarming or troubled or known.feedbacks < LEARNT_AFTER
        with self._lock:
            if slot in self._waiting or len(self._waiting) < MAX_WAITING_SLOTS:
                waiting = self._waiting.setdefault(slot, deque())
                waiting.append(decision_id)
                while len(waiting) > (WAITING_WHILE_LEARNING if urgent else WAITING_ONCE_LEARNT):
                    waiting.popleft()
        if urgent:
            self.urgent.set()

    def learn(self) -> None:
        """One round over the feedback that waits."""
        self.urgent.clear()
        for slot in list(self._waiting):
            with self._lock:
                decision_ids = self._waiting.pop(slot, ())
            while decision_ids and not self._learn(slot, decision_ids):
                pass  # Another replica stored its round first, and this one goes on from there.

    def _learn(self, slot: Slot, decision_ids: Sequence[str]) -> bool:
        store, fitter = self._rem.calibrations, fitting(slot[1])
        before = now = store.get(*slot)
        fresh, harms = [], []
        for decision_id in decision_ids:
            try:
                decision = self._rem.log.get(decision_id)
            except NotFound:  # Pruned since.
                continue
            now, found, trusted = self._judged(now, decision)
            harms += [found] if found else []
            if trusted and len(rows := fitter.samples(decision.report, decision.outcome)):
                fresh.append(_thinned(rows, decision.seq))
        if now.breaker.open_for in OUTDATE_THE_FIT and not before.breaker.open_for:
            now, fresh = replace(now, feedbacks=0, fit=None), fresh[-1:]
        samples = None
        if fresh:
            older, feedbacks = store.samples(*slot) if now.feedbacks else None, now.feedbacks + len(fresh)
            samples = np.concatenate(fresh if older is None else [older, *fresh])[-MAX_SAMPLES:]
            now = replace(now, feedbacks=feedbacks, fit=fitter.fit(samples, feedbacks) or now.fit)
        if (stored := store.put(now, samples)) is None:
            return False
        for each in harms:
            self._metrics.harmful_feedback.labels(slot[1], each).inc()
        _log_changes(before, self._keep(stored))
        return True

    def _judged(self, known: Calibration, decision: Stored) -> tuple[Calibration, Harm | None, bool]:
        """What is known after this feedback, the harm that it shows, and whether the link may be learnt from it."""
        report, outcome = replace(decision.report, link_fit=known.fit), decision.outcome
        if outcome is None or outcome.reward is None:
            return known, None, False
        if wrong_unit(report, outcome):
            return replace(known, breaker=known.breaker.after(Harm.wrong_unit)), Harm.wrong_unit, False
        model = self._predictor((known.network, known.task))
        predicted_bps = model.predict(report, outcome.action)
        found, bias = harm(report, outcome, predicted_bps), known.stated_link_bias
        if report.link is None or model.retrained:
            bias = 0.0
        elif (latest := log_bias(outcome, predicted_bps)) is not None:
            bias += (latest - bias) / BIAS_MEMORY
        trusted = not suspect([each == Harm.wrong_unit for each in known.breaker.latest])
        return replace(known, breaker=known.breaker.after(found), stated_link_bias=bias), found, trusted

    def _predictor(self, slot: Slot) -> Model:
        active, _ = self._roster.active(*slot)
        return active if active and active.retrained else catalog.shipped(catalog.DEFAULT_MODEL[slot[1]])

    def _keep(self, calibration: Calibration) -> Calibration:
        slot = calibration.network, calibration.task
        with self._lock:
            self._copies[slot] = time.monotonic() + FRESH_S, calibration
            self._copies.move_to_end(slot)
            if len(self._copies) > MAX_COPIES:
                self._copies.popitem(last=False)
        return calibration


def fitting(task: Task) -> ModuleType:
    """The task's module with `samples` and `fit`."""
    return importlib.import_module(f"remora.models.{task}.calibration")


def _thinned(rows: Floats, seed: int) -> Floats:
    """A run of neighbouring rows, so that one large report does not fill the samples by itself."""
    if len(rows) <= SAMPLES_A_FEEDBACK:
        return rows
    return np.roll(rows, np.random.default_rng(seed).integers(len(rows)), axis=0)[:SAMPLES_A_FEEDBACK]


def harm_warning(known: Calibration) -> str | None:
    breaker = known.breaker
    if breaker.open_for is None:
        return None
    return f"{CAUSES[breaker.open_for]}; the model returns after {breaker.credit_lacking} sound feedbacks"


def link_warning(known: Calibration) -> str | None:
    if abs(known.stated_link_bias) < math.log(CONTRADICTION):
        return None
    return (
        f"the feedback contradicts `radio.link`: the RAN delivers about {math.exp(known.stated_link_bias):.0%} of what "
        "that link predicts. Leave it out to use the fitted one, which `GET /link` shows"
    )


def _log_changes(before: Calibration, now: Calibration) -> None:
    about: dict[str, Any] = {"network": now.network, "task": now.task}
    if now.breaker.open_for and not before.breaker.open_for:
        log.error("the safe baseline answers", cause=CAUSES[now.breaker.open_for], **about)
    elif before.breaker.open_for and not now.breaker.open_for:
        log.info("the model answers again", **about)
    if link_warning(now) and not link_warning(before):
        log.warning("the feedback contradicts the stated link", **about)

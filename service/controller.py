"""From a request's bytes to its answer, which leaves once its row is committed."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import orjson

from remora.contract import DecideRequest, Feedback
from remora.kmeans import kmeans_state
from remora.models.catalog import BadModel
from remora.models.decide import Decision, decide, fallback, write_decision
from remora.models.model import Model
from remora.models.units import wrong_unit
from remora.reading import read_report
from remora.rem_store.calibrations import Calibration
from remora.rem_store.errors import Unavailable
from remora.rem_store.log import feedback_conflict, stored_answer
from remora.rem_store.packing import Record
from remora.rem_store.rem import Rem
from remora.rem_store.rows import Row, decision_row, new_decision_id, outcome_row, read_outcome
from remora.report import Report
from remora.service.a1.book import PolicyBook
from remora.service.admission import Admission
from remora.service.bodies import parse_report
from remora.service.calibrator import Calibrator, harm_warning, link_warning
from remora.service.journal import Journal
from remora.service.lanes import Lane, Lanes, Result, ends_within, run
from remora.service.logs import log
from remora.service.metrics import Metrics
from remora.service.refusals import Busy
from remora.service.roster import Roster, Slot
from remora.service.settings import Settings

QUERY_WAIT_S = 3.0  # Ours, as are the next.
QUICK_READ_S = 0.01  # A read that takes longer is either large or hanging, and a ping tells which.
MODEL_WAIT_S = 30.0  # The first of the papers' models has to import torch.
FREED_AT_ONCE = 64  # UEs: no other thread can run meanwhile.


@dataclass
class Call:
    """One request on its way. It keeps the arrays and drops the parsed body, which is many times their size."""

    body: bytes
    network: str
    request_id: str | None
    model_name: str | None
    update_map: bool
    report: Report
    started_s: float
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, body: bytes, started_s: float) -> "Call":
        request = parse_report(DecideRequest, body)
        options = request.request_id, request.model, request.update_map
        call = cls(body, request.network, *options, read_report(request), started_s)
        while len(request.ues) > FREED_AT_ONCE:
            del request.ues[-FREED_AT_ONCE:]
        return call

    @property
    def slot(self) -> Slot:
        return self.network, self.report.task


class Controller:
    """The coroutines belong to the event loop, and never wait for the database without a bound."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.rem = Rem(settings.db)
        self._map = self.rem.map
        self.metrics = Metrics()
        self.roster = Roster(self.rem.registry, self.metrics)
        self.calibrator = Calibrator(self.rem, self.roster, self.metrics)
        self._logged_errors: set[tuple[str, type]] = set()
        self.policies = PolicyBook(self.rem.policies)
        self.journal = Journal(self.rem, self.metrics, settings.commit_wait_ms / 1e3)
        self.admission = Admission(settings.max_pending)
        self.ready = False
        self._rng = np.random.default_rng(settings.seed)
        self._lanes = Lanes()
        self._queries = Lane("database queries", settings.max_pending, threads=2)
        self._loads = Lane("maps and models to load", settings.max_pending, threads=2)
        self._pings = Lane("database pings", settings.max_pending)

    async def decide(self, body: bytes, started_s: float) -> bytes:
        call = await run(self._lanes.for_body(len(body)), Call.read, body, started_s)
        model, known = await self._model(call), await self._calibration(call)
        lane = self._lanes.for_network(len(call.report.cells), len(call.report.ues))
        visit = await run(lane, self._map.visit, call.network, call.report)
        if visit.needs_load:
            try:
                await self._load(call, visit.load, QUERY_WAIT_S)
            except Unavailable:
                call.warnings.append("the stored map could not be read: links come from this controller's memory alone")
        answer, row = await run(lane, self.answer, call, visit.filled, model, known)

        earlier, logged = await self.journal.commit(row, self.admission.alone)
        if earlier is None:
            afterwards = asyncio.get_running_loop().call_soon  # Once the answer has left.
            afterwards(self._count, call, answer, known, logged)
            if call.update_map and lane is None:
                afterwards(visit.observe, answer["muted_cells"])
            elif call.update_map:
                with suppress(Busy):  # The decision is logged, so its answer must leave.
                    await run(lane, visit.observe, answer["muted_cells"])
            answer_json = row["answer"]
        else:
            answer_json = await run(self._lanes.for_body(len(body)), stored_answer, earlier, body)
        return answer_json if logged else orjson.dumps(orjson.loads(answer_json) | {"logged": False})

    def answer(
        self, call: Call, look: Callable[[], Report], model: Model | None, known: Calibration
    ) -> tuple[dict[str, Any], Row]:
        """All the computing of a decision. `look` gives the report with what the map adds."""
        report = look()
        if known.fit and not report.link:
            report = replace(report, link_fit=known.fit)
        choose = partial(decide, model=model, explore=self.settings.explore, rng=self._rng)
        if harm := harm_warning(known):  # A stated link may be its cause.
            report = replace(report, wake=np.ones_like(report.wake), link=None, link_fit=known.fit)
            choose = partial(fallback, cause=harm)
        seen, decision, breaches = self.policies.decide(report, choose, model)
        if model and decision.model_error:
            self._note_error(call, model, decision)
        answer = {"decision_id": new_decision_id(), **write_decision(seen, decision), "logged": True}
        answer["warnings"] += [*call.warnings, *breaches]
        if call.report.link and (contradiction := link_warning(known)):
            answer["warnings"].append(contradiction)
        if not self.policies.loaded:
            answer["warnings"].append("the database has not been reached yet: no policy or promoted model is known")
        record = Record(
            decision_id=answer["decision_id"],
            network=call.network,
            request_id=call.request_id,
            request=call.body,
            reported=call.report,
            report=seen,
            answer=orjson.dumps(answer),
            action=decision.action,
            source=decision.source,
            model_name=decision.model_name,
            model_version=decision.model_version,
            propensity=decision.propensity,
            predicted_reward=decision.value,
            proposed=decision.proposed,
            candidates=decision.candidates,
            options=decision.options,
            guard_notes=decision.guard_notes,
            kmeans_state=kmeans_state(call.report),
            created_at_s=time.time(),
            latency_ms=(time.perf_counter() - call.started_s) * 1e3,
        )
        return answer, decision_row(record) | {"answer": record.answer}

    async def feedback(self, body: bytes) -> dict[str, Any]:
        feedback = await run(self._lanes.for_body(len(body)), parse_report, Feedback, body)
        if self.journal.trouble or self.journal.holds(feedback.decision_id):
            raise Unavailable("the database is not taking writes")
        return await self.query(self._store_feedback, feedback)

    async def query(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Database work whose caller gets 503 if it hangs."""
        future = self._queries.submit(work, *arguments)
        if not await ends_within(future, QUERY_WAIT_S + self.settings.commit_wait_ms / 1e3):
            raise Unavailable("the database is not answering")
        return future.result()

    def _store_feedback(self, feedback: Feedback) -> dict[str, Any]:
        stored = self.rem.log.get(feedback.decision_id)
        outcome, slot = read_outcome(stored, feedback), (stored.network, stored.task)
        (result,) = self.rem.log.write_feedback([outcome_row(stored, outcome, feedback.baseline_reward)])
        if result == "conflict":
            raise feedback_conflict(feedback.decision_id)
        unit_fault, known = wrong_unit(stored.report, outcome), self.calibrator.copy(slot)
        if result == "new":
            self.metrics.feedback.labels(stored.task).inc()
            if outcome.reward is not None:
                self.metrics.reward.labels(stored.task).observe(outcome.reward)
            self.calibrator.note(slot, stored.id, alarming=bool(unit_fault) or outcome.reward == 0)
        warnings = unit_fault, harm_warning(known), stored.report.link and link_warning(known)
        return {"decision_id": stored.id, "reward": outcome.reward, "warnings": list(filter(None, warnings))}

    async def _calibration(self, call: Call) -> Calibration:
        """While the database is away, the last copy serves."""
        if not self.journal.trouble and self.calibrator.due(call.slot):
            with suppress(Unavailable):
                await self._load(call, partial(self.calibrator.read, call.slot), QUERY_WAIT_S)
        return self.calibrator.copy(call.slot)

    async def _model(self, call: Call) -> Model | None:
        slot, name = call.slot, call.model_name
        if name is None:
            model, warnings = self.roster.active(*slot)
            call.warnings += warnings
            return model
        try:
            select = partial(self.roster.select, *slot, name)
            return self.roster.selected(*slot, name) or await self._load(call, select, MODEL_WAIT_S)
        except (BadModel, Unavailable) as error:
            call.warnings.append(f"the model {name!r} did not load: {error}")
            return None

    async def _load(self, call: Call, work: Callable[[], Result], most_s: float) -> Result:
        """A read that a decision needs. A silent database gets as long as it does for a commit."""
        journal = self.journal
        try:
            loading, since_s = self._loads.submit(work), time.perf_counter()
            while not await ends_within(loading, QUICK_READ_S):
                asked_s = time.perf_counter()
                if journal.trouble or asked_s - since_s > most_s + journal.wait_s:
                    raise Unavailable("the database is slow to answer")
                ping = self._pings.submit(self.rem.log.latest_seq, call.network, call.report.task)
                answered = await ends_within(ping, journal.wait_s - QUICK_READ_S)
                if not (answered or loading.done() or journal.committed_at_s > asked_s):
                    journal.give_up("the database is not answering")
        except Busy as error:
            raise Unavailable(error.detail) from None
        return loading.result()

    def _note_error(self, call: Call, model: Model, decision: Decision) -> None:
        """Each is counted. The traceback is logged once for each model and kind of exception."""
        self.metrics.model_errors.labels(call.report.task).inc()
        if (kind := (model.version, type(decision.model_error))) not in self._logged_errors:
            self._logged_errors.add(kind)
            about = {"network": call.network, "model": model.name, "version": model.version}
            log.error("the model failed", **about, exc_info=decision.model_error)

    def _count(self, call: Call, answer: dict[str, Any], known: Calibration, logged: bool) -> None:
        task, seconds = call.report.task, time.perf_counter() - call.started_s
        if not logged:
            self.metrics.unlogged.labels(task).inc()
        if cause := known.breaker.open_for:
            self.metrics.safe_baseline.labels(task, cause).inc()
        self.metrics.latency.labels(task).observe(seconds)
        self.metrics.decisions.labels(task, answer["source"]).inc()
        for ue in answer["unmet"]:
            self.metrics.unmet.labels(task, ue["reason"]).inc()
        log.debug("decision", decision_id=answer["decision_id"], network=call.network, task=task, seconds=seconds)

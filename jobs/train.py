"""Retraining from the REM alone: survey the log, refit, ask the gate, register, and perhaps promote."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np

from remora.action import Experience
from remora.contract import Task
from remora.errors import RemoraError
from remora.jobs import versions
from remora.jobs.blind import Blind
from remora.jobs.gate import Judgement, Verdict, judge
from remora.jobs.screening import Fault
from remora.jobs.survey import Survey, held_out_size
from remora.models import catalog
from remora.models.model import Model, Training, Unsuited
from remora.rem_store.errors import Conflict
from remora.rem_store.registry import ModelEntry
from remora.rem_store.rem import Rem

LATEST_ROWS = 50_000  # Ours: older rows live on in the model that training starts from.
BLIND_ROWS = 4_000
REFIT_SHARE = 0.85  # Of the progress bar.


@dataclass(frozen=True)
class Job:
    network: str
    task: Task
    model: str | None = None  # Where to start. Default: the active model.
    latest: int = LATEST_ROWS
    seed: int = 0
    device: str = "cpu"
    repeating: bool = False  # Judge only on rows that no earlier try was judged on: else one would pass by luck.


@dataclass(frozen=True)
class Result:
    judgement: Judgement
    usable_rows: int
    left_out: dict[str, int]
    entry: ModelEntry | None = None  # None where nothing was trained.


def train(rem: Rem, job: Job, progress: Callable[[float], None] = lambda share_done: None) -> Result:
    """Writes nothing until the gate has judged. Raises `Conflict` if the active model changed meanwhile."""
    training = Training(job.seed, job.device, lambda share_done: progress(REFIT_SHARE * share_done))
    registry, network, task = rem.registry, job.network, job.task
    active_then = registry.active().get((network, task))
    active, active_entry = versions.load(registry, network, active_then or catalog.DEFAULT_MODEL[task], task)
    parent, parent_entry = versions.load(registry, network, job.model, task) if job.model else (active, active_entry)
    seen_through_seq = max(entry.trained_through_seq if entry else 0 for entry in (active_entry, parent_entry))
    if job.repeating:
        seen_through_seq = max(seen_through_seq, _judged_through_seq(rem, job))
    survey = Survey.of(rem.log, network, task, job.latest, seen_through_seq)
    if survey.rows_lacking():
        return Result(_too_little(survey), survey.usable_rows, survey.left_out)

    try:
        refitted = parent.refit(lambda: survey.read(survey.training), training)
    except Unsuited as error:
        raise RemoraError(f"{parent.name} cannot learn from this network: {error}") from error
    through_seq = max(int(survey.training[-1]), parent_entry.trained_through_seq if parent_entry else 0)
    weights = catalog.to_bytes(refitted, f"{parent.name.partition('@')[0]}@{through_seq}")
    candidate = catalog.from_bytes(weights)  # The gate judges exactly what a controller would load.
    judgement = _judge(candidate, active, survey, job.seed, progress)
    entry = ModelEntry(
        network=network,
        task=task,
        name=candidate.name,
        version=candidate.version,
        parent=parent.version,
        rows_used=len(survey.training),
        trained_through_seq=through_seq,
        verdict=judgement.verdict,
        settings=asdict(job) | {"against": active.version, "judged_through_seq": int(survey.held_out[-1])},
        scores=asdict(judgement) | {"left_out": survey.left_out},
    )
    if judgement.verdict == Verdict.passed:
        registry.add(entry, weights)
        try:
            registry.promote(network, task, entry.version, expect=active_then)
        except Conflict:
            if registry.active().get((network, task)) != entry.version:  # Else a twin of this job came first.
                raise
        judgement = replace(judgement, verdict=Verdict.promoted)
        entry = replace(entry, verdict=Verdict.promoted, scores=entry.scores | {"verdict": Verdict.promoted})
    if candidate.version != active.version:
        registry.add(entry, weights)
    return Result(judgement, survey.usable_rows, survey.left_out, entry)


def _judge(candidate: Model, active: Model, survey: Survey, seed: int, progress: Callable[[float], None]) -> Judgement:
    def held_out() -> Iterator[Experience]:
        for done, experience in enumerate(survey.read(survey.held_out), 1):
            yield experience
            progress(REFIT_SHARE + (1 - REFIT_SHARE) * done / len(survey.held_out))

    rng = np.random.default_rng(seed)
    return judge(candidate, active, Blind(survey.read(survey.training[-BLIND_ROWS:]), rng), held_out(), rng)


def _too_little(survey: Survey) -> Judgement:
    left_out = sum(survey.left_out.values())
    reason = f"{survey.usable_rows} usable rows leave only {len(survey.held_out)} new ones to judge on"
    if not survey.usable_rows + left_out:
        reason = f"the log has no {survey.task} decisions for network {survey.network!r} (`remora rem stats` lists all)"
    advice = f"collect about {survey.rows_lacking()} more decisions with feedback, under `remora serve --explore 0.5`"
    if left_out > survey.usable_rows:
        unit = f" ({survey.unit_remedy})" if 2 * survey.left_out[Fault.wrong_unit] > left_out else ""
        advice = f"mend the feedback, of which {left_out} rows were left out{unit}; then {advice}"
    return Judgement(Verdict.not_enough_evidence, reason, advice)


def _judged_through_seq(rem: Rem, job: Job) -> int:
    entries = rem.registry.entries(job.network, job.task)
    return max((entry.settings.get("judged_through_seq", 0) for entry in entries), default=0)


def is_due(rem: Rem, job: Job) -> bool:
    """Whether the log has grown, since the last try, by as many rows as the gate would hold out."""
    new_rows = rem.log.count(job.network, job.task, _judged_through_seq(rem, job))
    return new_rows >= held_out_size(min(rem.log.count(job.network, job.task), job.latest))

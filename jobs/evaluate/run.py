"""An evaluation from start to end. Nothing is kept between runs, so no result can be stale."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

from remora.client import Client
from remora.errors import RemoraError
from remora.jobs.evaluate.contenders import Choice, Contender, baselines, default_models, named_model, own_policy
from remora.jobs.evaluate.scoring import (
    BASELINE,
    BEST_FIXED,
    OPTIMUM,
    Case,
    best_fixed_pattern,
    score_drop,
    score_pattern,
)
from remora.jobs.evaluate.summary import summarise
from remora.jobs.parallel import parallel_map
from remora.rem_store.rem import Rem
from remora.simulator.drop import Drop
from remora.simulator.ran import UNITS
from remora.simulator.scenario import Scenario
from remora.wire import read_action


@dataclass(frozen=True)
class Evaluation:
    drops: int = 100
    draws: int = 12  # Of fading, for the search and as many again for the scores.
    seed: int = 0  # The first drop's.
    models: Sequence[str] = ()  # Default: the network's active model and the shipped one.
    policies: Sequence[str] = ()  # Each as module:Class.
    with_baselines: bool = True
    with_optimum: bool = True


def evaluate(
    scenario: Scenario,
    settings: Evaluation,
    *,
    client: Client | None = None,
    rem: Rem | None = None,
    network: str | None = None,
    jobs: int = 0,
    ray: bool = False,
    progress: Callable[[float], None] = lambda share_done: None,
) -> dict[str, Any]:
    """With a `client`, the models are those of its controller. A `rem` gives its registered models and its map."""
    network, task = network or scenario.name, scenario.task
    contenders = _in_process(scenario, settings, client is not None, rem, network)
    asked = {f"{model or 'active'} (HTTP)": model or None for model in settings.models or [""]} if client else {}
    seeds = range(settings.seed, settings.seed + settings.drops)
    cases = [Case(seed) for seed in seeds]
    if client or rem:  # Before the workers start, so that they do not slow the controller's answers.
        cases = [_prepare(scenario.drop(seed), seed, client, asked, rem, network) for seed in seeds]
    scored = []
    work = partial(score_drop, scenario, contenders, settings.draws, settings.with_optimum)
    for scores in parallel_map(work, cases, jobs, ray):
        scored.append(scores)
        progress(len(scored) / len(cases))
    fixed = best_fixed_pattern(scenario, scored)
    if fixed:
        again = parallel_map(partial(score_pattern, scenario, fixed, settings.draws), seeds, jobs, ray)
        for scores, score in zip(scored, again, strict=True):
            scores[BEST_FIXED] = score
            scores[OPTIMUM] = scores.pop(OPTIMUM)  # It stays the last row.
    kinds = dict.fromkeys(asked, "controller") | {each.name: each.kind for each in contenders}
    kinds |= {BASELINE[task]: "baseline", BEST_FIXED: "baseline", OPTIMUM: "optimum"}
    about: dict[str, Any] = {"scenario": scenario.name, "task": task, "drops": settings.drops, "seed": settings.seed}
    about |= {"draws": settings.draws if task == "muting" else None, "unit": UNITS[task], "baseline": BASELINE[task]}
    about["best_fixed_mutes"] = fixed and [cell["id"] for cell in compress(scenario.listed_cells(), fixed)]
    return about | {"policies": summarise(scored, BASELINE[task], kinds)}


def _in_process(
    scenario: Scenario, settings: Evaluation, remote: bool, rem: Rem | None, network: str
) -> list[Contender]:
    task = scenario.task
    contenders = [own_policy(path) for path in settings.policies]
    if not remote:
        named = [named_model(name, task, rem, network) for name in settings.models]
        contenders = [*(named or default_models(task, rem, network)), *contenders]
    if settings.with_baselines and (scenario.reports.links or rem):
        contenders += [Contender(name, "baseline") for name in baselines(task) if name != BASELINE[task]]
    if not (scenario.reports.links or remote or rem):
        raise _no_map(scenario, network)
    return list({each.name: each for each in contenders}.values())


def _no_map(scenario: Scenario, network: str) -> RemoraError:
    cause = f"{scenario.name} reports positions alone, and network {network!r} has no map of its cells"
    return RemoraError(f"{cause}: fill one with `remora sweep` on this scenario, with the same --db and --network")


def _prepare(
    drop: Drop, seed: int, client: Client | None, asked: dict[str, Any], rem: Rem | None, network: str
) -> Case:
    """No feedback is sent and no map is updated, so nothing learns from these drops."""
    completed, answers = rem.completed(network, drop.report) if rem else None, {}
    if completed and not drop.scenario.reports.links and not completed.heard.any():
        raise _no_map(drop.scenario, network)
    for name, model in asked.items():
        assert client
        request, started_s = drop.request(network=network, model=model, update_map=False), time.perf_counter()
        answer = client.decide(request)
        time_s = time.perf_counter() - started_s
        if answer.source == "exploration":
            raise RemoraError("The controller is exploring, which would be scored as error: serve without --explore")
        fallback = answer.warnings[-1] if answer.source == "fallback" else ""
        answers[name] = Choice(read_action(drop.report, answer), time_s, fallback, answer.model.version)
    return Case(seed, completed, answers)

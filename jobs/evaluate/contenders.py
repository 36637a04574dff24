"""Who takes part in an evaluation, in a form that can be sent to another process."""

import copy
import pkgutil
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np

from remora.action import Action, BadAction, Policy
from remora.contract import Task
from remora.errors import RemoraError
from remora.models import catalog
from remora.models.decide import decide
from remora.rem_store.rem import Rem
from remora.report import Report

Kind = Literal["model", "controller", "policy", "baseline", "optimum"]


@dataclass(frozen=True)
class Choice:
    action: Action
    time_s: float = np.nan
    fallback: str = ""  # Why a safe baseline answered in the model's place.
    version: str = ""


@dataclass(frozen=True)
class Contender:
    name: str
    kind: Kind
    weights: bytes = b""

    def choose(self, report: Report) -> Choice:
        if self.kind == "model":
            model, started_s = _model(self.weights), time.perf_counter()
            decision = decide(report, model)
            fallback = decision.warnings[-1] if decision.source == "fallback" else ""
            return Choice(decision.action, time.perf_counter() - started_s, fallback, model.version)
        try:
            # A new object and its own copy of the report: no result depends on who ran before it, or in which process.
            policy = (pkgutil.resolve_name(self.name) if self.kind == "policy" else baselines(report.task)[self.name])()
            own, started_s = copy.deepcopy(report), time.perf_counter()
            action = policy.propose(own)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            raise RemoraError(f"{self.name} failed at {frame.filename}:{frame.lineno}: {error!r}") from error
        return Choice(time_s=time.perf_counter() - started_s, action=_well_formed(self.name, report, action))


_model = lru_cache(maxsize=16)(catalog.from_bytes)


def baselines(task: Task) -> dict[str, Callable[[], Policy]]:
    return pkgutil.resolve_name(f"remora.models.{task}.baselines:POLICIES")


def _well_formed(name: str, report: Report, action: object) -> Action:
    if not isinstance(action, Action):
        raise RemoraError(f"{name} returned {type(action).__name__}: `propose` must return a remora.action.Action")
    try:
        return action.checked(report)
    except BadAction as error:
        raise RemoraError(f"{name} returned {error}") from None


def own_policy(path: str) -> Contender:
    try:
        found = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        remedy = "give module:Class, with the module installed or in this folder"
        raise RemoraError(f"Cannot load the policy {path!r} ({error}): {remedy}") from None
    if not callable(found) or not hasattr(found, "propose"):
        raise RemoraError(f"{path} is not a policy: give module:Class, of a class with `propose(self, report)`")
    return Contender(path, "policy")


def named_model(name: str, task: Task, rem: Rem | None, network: str) -> Contender:
    """A model registered in the network, by name or version; else a shipped one; else a file of weights."""
    if rem and (entry := rem.registry.find(network, name)):
        name, weights = f"{entry.name}@{entry.version}", rem.registry.weights(network, entry.version)
    elif name in catalog.shipped_names():
        weights = catalog.shipped_bytes(name)
    elif Path(name).is_file():
        weights = Path(name).read_bytes()
    else:
        shipped = ", ".join(catalog.shipped_names())
        raise RemoraError(f"No model is named {name!r}: give a file, a registered one with --network, or {shipped}")
    if _model(weights).task != task:
        raise RemoraError(f"{name} is a model for {_model(weights).task}, and the scenario's task is {task}")
    return Contender(name, "model", weights)


def default_models(task: Task, rem: Rem | None, network: str) -> list[Contender]:
    """The network's active model, if it has its own, and the shipped default."""
    active = rem.registry.active().get((network, task)) if rem else None
    own = [named_model(active, task, rem, network)] if active else []
    return [*own, named_model(catalog.DEFAULT_MODEL[task], task, None, network)]

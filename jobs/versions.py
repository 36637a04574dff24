"""A network's models by name or version, whether shipped or registered, and changing the active one by hand."""

from dataclasses import asdict
from typing import Any

from remora.contract import Task
from remora.errors import RemoraError
from remora.jobs.gate import Verdict
from remora.models import catalog
from remora.models.model import Model
from remora.rem_store.errors import NotFound
from remora.rem_store.registry import ModelEntry, Registry


def load(registry: Registry, network: str, wanted: str, task: Task | None = None) -> tuple[Model, ModelEntry | None]:
    """The model, checked against its hash and `task`, with its entry unless it is a shipped one."""
    entry = registry.find(network, wanted)
    shipped = {catalog.shipped_manifest(name)["version"]: name for name in catalog.shipped_names()}
    if entry:
        model = catalog.from_bytes(registry.weights(network, entry.version))
        if model.version != entry.version:
            raise catalog.BadModel(f"the weights stored as {entry.version!r} are those of another model")
    elif (name := shipped.get(wanted, wanted)) in shipped.values():
        model = catalog.shipped(name)
    else:
        raise NotFound(f"network {network!r} has no model {wanted!r}: see `remora models list`")
    if task not in (None, model.task):
        raise catalog.BadModel(f"{wanted!r} is a model for {model.task}, not for {task}")
    return model, entry


def promote(registry: Registry, network: str, wanted: str, task: Task | None = None, force: bool = False) -> Model:
    model, entry = load(registry, network, wanted, task)
    if entry and entry.verdict in (Verdict.worse, Verdict.not_enough_evidence) and not force:
        raise RemoraError(f"the gate's verdict on {wanted!r} was {entry.verdict!r}: add --force to promote it anyway")
    registry.promote(network, model.task, model.version if entry else model.name)
    return model


def listing(registry: Registry, network: str | None = None, task: Task | None = None) -> list[dict[str, Any]]:
    """The shipped models, then the registered ones, oldest first. `active_in` names the networks that each serves."""
    entries, promoted = registry.entries(network), registry.active()
    networks = [network] if network else sorted({entry.network for entry in entries} | {name for name, _ in promoted})
    listed = []
    for name in catalog.shipped_names():
        known = {key: catalog.shipped_manifest(name)[key] for key in ("task", "name", "version", "sha256")}
        default = catalog.DEFAULT_MODEL[known["task"]]
        active_in = [each for each in networks if promoted.get((each, known["task"]), default) == name]
        listed.append(
            known | {"verdict": "shipped", "active_in": active_in + ["*"] * (name == default and not network)}
        )
    for entry in entries:
        is_active = promoted.get((entry.network, entry.task)) == entry.version
        listed.append(asdict(entry) | {"active_in": [entry.network] * is_active})
    return [each for each in listed if task in (None, each["task"])]

"""The models in service. Each is loaded and tried before it answers, and never on a request's time."""

import threading
from contextlib import suppress

from remora.contract import Task
from remora.errors import BadInput, RemoraError
from remora.models import catalog
from remora.models.catalog import BadModel
from remora.models.decide import decide
from remora.models.model import Model, Unsuited
from remora.reading import read_report
from remora.rem_store.errors import Unavailable
from remora.rem_store.registry import Registry
from remora.service.examples import street
from remora.service.logs import log
from remora.service.metrics import Metrics

MAX_SELECTED = 32  # Of the models that requests have named, the latest so many stay in memory.

Slot = tuple[str, Task]  # A network and a task.


class Roster:
    """`active` and `selected` use only memory. The other methods read files or the database."""

    def __init__(self, registry: Registry, metrics: Metrics) -> None:
        self._registry = registry
        self._metrics = metrics
        self._lock = threading.Lock()  # Over changes to `_selected`.
        self._defaults: dict[Task, Model] = {}
        self._missing: dict[Task, str] = {}  # Why a default model did not load.
        self._promoted: dict[Slot, tuple[str, Model]] = {}  # With the registry's word for each.
        self._refused: dict[Slot, tuple[str, str]] = {}  # The registry's word, and the cause.
        self._selected: dict[tuple[Slot, str], Model] = {}

    def active(self, network: str, task: Task) -> tuple[Model | None, list[str]]:
        """The model, and warnings if it is not the one that should be serving."""
        promoted, refused = self._promoted.get((network, task)), self._refused.get((network, task))
        model = promoted[1] if promoted else self._defaults.get(task)
        warnings = [f"the promoted model {refused[0]!r} was refused: {refused[1]}"] if refused else []
        return model, warnings if model else [*warnings, self._missing[task]]

    def selected(self, network: str, task: Task, name: str) -> Model | None:
        return self._selected.get(((network, task), name))

    def select(self, network: str, task: Task, name: str) -> Model:
        """Load a model that a request names. Raises `BadInput` if there is none, or it is for the other task."""
        model = self._load((network, task), name, self.selected(network, task, name))
        with self._lock:
            self._selected[(network, task), name] = model
            while len(self._selected) > MAX_SELECTED:
                del self._selected[next(iter(self._selected))]
        return model

    def load_defaults(self) -> None:
        for task, name in catalog.DEFAULT_MODEL.items():
            try:
                self._defaults[task] = catalog.shipped(name)
            except (BadModel, OSError) as error:
                self._missing[task] = f"the default model {name!r} did not load: {error}"
                log.error("default model missing", task=task, cause=str(error))
        self._publish()

    def refresh(self) -> None:
        """Follow promotions and rollbacks. A model that fails its trial leaves the old one serving."""
        wanted, before = self._registry.active(), dict(self._promoted)
        for slot in self._promoted.keys() - wanted.keys():
            del self._promoted[slot]
            log.info("model rolled back to the default", network=slot[0], task=slot[1])
        self._refused = {slot: refused for slot, refused in self._refused.items() if wanted.get(slot) == refused[0]}
        for slot, word in wanted.items():
            if slot not in self._refused and self._promoted.get(slot, [None])[0] != word:
                self._promote(slot, word)
        if self._promoted != before:
            self._publish()
        for slot, name in list(self._selected):  # A name passes to each later model that is registered under it.
            try:
                self.select(*slot, name)
            except (BadInput, BadModel):
                with self._lock:
                    self._selected.pop((slot, name), None)

    def _promote(self, slot: Slot, word: str) -> None:
        try:
            self._promoted[slot] = word, self._load(slot, word)
            log.info("model in service", network=slot[0], task=slot[1], model=word)
        except (BadInput, BadModel) as error:
            cause = error.message if isinstance(error, BadInput) else str(error)
            self._refused[slot] = word, cause
            self._metrics.refused_models.inc()
            log.error("model refused", network=slot[0], task=slot[1], model=word, cause=cause)
            if slot not in self._promoted:
                self._serve_predecessor(slot)

    def _serve_predecessor(self, slot: Slot) -> None:
        """A controller that starts after a bad promotion serves what the running ones still do."""
        line: list[str] = []
        for step in self._registry.history(*slot):
            line = [*line, step.model] if step.kind == "promote" and step.model else line[:-1]
        for word in reversed(line[:-1]):
            with suppress(BadInput, BadModel):
                self._promoted[slot] = word, self._load(slot, word)
                return

    def _load(self, slot: Slot, name: str, held: Model | None = None) -> Model:
        network, task = slot
        if held and name == held.version:
            return held
        if name in catalog.shipped_names():
            model = catalog.shipped(name)
        elif entry := self._registry.find(network, name):
            model = held if held and held.version == entry.version else self._registered(network, entry.version)
        else:
            by_version = {catalog.shipped_manifest(each)["version"]: each for each in catalog.shipped_names()}
            if name not in by_version:
                choices = f"{', '.join(by_version.values())}, or one from `remora models list`"
                raise BadInput(("model",), f"network {network!r} has no model {name!r}: give {choices}")
            model = catalog.shipped(by_version[name])
        if model.task != task:
            raise BadInput(("model",), f"{name!r} is a model for {model.task}: give one for {task}")
        return model

    def _registered(self, network: str, version: str) -> Model:
        try:
            model = catalog.from_bytes(self._registry.weights(network, version))
        except Unavailable:
            raise
        except RemoraError as error:
            raise BadModel(str(error)) from error
        if model.version != version:
            raise BadModel(f"its weights are those of version {model.version}")
        report = read_report(street(model.task, cells=3, ues=5))
        try:
            model.rank(report)
        except Unsuited:  # It is tied to another size, which is no fault.
            return model
        except Exception as error:  # Settings that do not match the weights can fail anywhere.
            raise BadModel(f"it failed a trial decision ({type(error).__name__}: {error})") from error
        if (trial := decide(report, model)).source == "fallback":
            raise BadModel(f"it failed a trial decision, where {trial.warnings[-1]}")
        return model

    def _publish(self) -> None:
        """An empty network stands for all that have no model of their own."""
        serving = {("", task): model for task, model in self._defaults.items()}
        serving |= {slot: model for slot, (_, model) in self._promoted.items()}
        self._metrics.active_model.clear()
        for (network, task), model in serving.items():
            self._metrics.active_model.labels(network, task, model.name, model.version).set(1)

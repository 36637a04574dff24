"""Decisions for a recorded trace. Nothing is stored, and no decision changes the trace."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from remora.contract import Task
from remora.jobs.files.cell_list import check_network
from remora.jobs.files.measurements import Counts, LogReader, Source
from remora.jobs.files.windows import Window, windows
from remora.reading import read_report
from remora.rem_store.imports import find_origin
from remora.rem_store.rem import Rem
from remora.rem_store.upkeep import iso_time


@dataclass(frozen=True)
class Replay:
    path: Path
    source: Source
    task: Task
    network: str = "default"
    window_s: float = 1.0
    model: str | None = None
    rem: Rem | None = None  # Lends the network's map, fitted link and active model.

    def windows(self, counts: Counts) -> Iterator[Window]:
        check_network(self.network)
        origin = find_origin(self.rem.database, self.network) if self.rem else None
        reader = LogReader(self.source, replaying=True, known_origin=origin)
        return windows(self.path, reader, counts, self.task, self.network, self.window_s)

    def decisions(self, counts: Counts) -> Iterator[dict[str, Any]]:
        """Each window's time, and the answer that `/decide` would give."""
        model = None
        for window in self.windows(counts):
            from remora.models.decide import decide, write_decision  # A bad file is refused before torch loads.

            model = model or self._model()
            report = read_report(window.request)
            if self.rem:
                report = self.rem.completed(self.network, report, update_map=True)
            yield {"time": iso_time(window.start_s), **write_decision(report, decide(report, model))}

    def _model(self) -> Any:
        from remora.jobs import versions
        from remora.models import catalog

        active = self.rem.registry.active().get((self.network, self.task)) if self.rem else None
        name = self.model or active or catalog.DEFAULT_MODEL[self.task]
        if self.rem:
            return versions.load(self.rem.registry, self.network, name, self.task)[0]
        model = catalog.shipped(name)
        if model.task != self.task:
            raise catalog.BadModel(f"{name!r} is a model for {model.task}, not for {self.task}")
        return model

"""The radio environment map and all that is kept beside it."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from remora.rem_store.calibrations import Calibrations
from remora.rem_store.database import Database
from remora.rem_store.log import DecisionLog
from remora.rem_store.migrate import migrate
from remora.rem_store.policies import Policies
from remora.rem_store.registry import Registry
from remora.report import Report

if TYPE_CHECKING:
    from remora.rem_store.radio_map import RadioMap


class Rem:
    """Safe to share between threads. Whatever reaches the database raises `Unavailable` when it cannot."""

    def __init__(self, url: str) -> None:
        """Connects to nothing: until `connect` succeeds, only the map's memory works."""
        self.database = Database(url)
        self.log = DecisionLog(self.database)
        self.registry = Registry(self.database)
        self.policies = Policies(self.database)
        self.calibrations = Calibrations(self.database)

    @classmethod
    def open(cls, url: str, create: bool = True) -> Self:
        rem = cls(url)
        rem.connect(create)
        return rem

    def connect(self, create: bool = True) -> None:
        """Migrate if need be. Raises `Unusable` for a newer database, or for a missing one unless `create`."""
        self.database.prepare_to_reopen()
        try:
            migrate(self.database, create)
        finally:
            if not self.database.ready:
                self.database.close()

    @cached_property
    def map(self) -> "RadioMap":
        from remora.rem_store.radio_map import RadioMap  # Numba's import is slow, and most commands need no map.

        return RadioMap(self.database)

    def completed(self, network: str, report: Report, update_map: bool = False) -> Report:
        """The report as a controller would see it: with the map's links, and the network's fitted link."""
        filled = self.map.complete(network, report, update_map)
        return replace(filled, link_fit=self.calibrations.get(network, report.task).fit)

    def sync(self, most_layers: int | None = None) -> None:
        """A controller calls this every few seconds, off its hot path."""
        if "map" in vars(self):
            self.map.sync(most_layers)
        self.database.checkpoint()

    def close(self) -> None:
        """Stores nothing: `sync` first if the map has observed reports."""
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

"""What each network's feedback has shown of its RAN: the fitted link, and whether the answers do harm."""

import time
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import orjson
from sqlalchemy import ColumnElement, Row, delete, select, update

from remora.arrays import Floats
from remora.breaker import Breaker, Harm
from remora.contract import Task
from remora.link_model import LinkFit
from remora.rem_store.database import Database
from remora.rem_store.packing import compress, decompress, unpack_link_fit
from remora.rem_store.schema import calibrations


@dataclass(frozen=True)
class Calibration:
    network: str
    task: Task
    version: int = 0  # How often it has been stored.
    updated_at_s: float | None = None
    feedbacks: int = 0  # Those that the link was learnt from.
    fit: LinkFit | None = None
    stated_link_bias: float = 0.0  # A running mean of ln(measured / predicted), where requests state a link.
    breaker: Breaker = field(default_factory=Breaker)

    def shown(self) -> dict[str, Any]:
        """As the command line and the API give it."""
        fit = _plain(self.fit) or {"link": None, "error": None, "adjustments": {}, "steps": []}
        about = {"network": self.network, "task": self.task, "updated_at_s": self.updated_at_s}
        return about | fit | {"feedbacks": self.feedbacks, "safe_baseline": self.breaker.open_for}


_STATE = [column for column in calibrations.c if column.name != "samples"]


def _plain(value: Any) -> Any:
    return orjson.loads(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY))


def _read(row: Row[Any]) -> Calibration:
    told = row.breaker
    latest, open_for = (
        tuple(each and Harm(each) for each in told["latest"]),
        told["open_for"] and Harm(told["open_for"]),
    )
    breaker = Breaker(latest, open_for, told["credit"], told["openings"])
    return replace(Calibration(**row._asdict()), fit=row.fit and unpack_link_fit(row.fit), breaker=breaker)


def _of(network: str | None, task: Task | None) -> list[ColumnElement[bool]]:
    wanted = {calibrations.c.network: network, calibrations.c.task: task}
    return [column == value for column, value in wanted.items() if value is not None]


class Calibrations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, network: str, task: Task) -> Calibration:
        """A blank one where no feedback has come."""
        return next(iter(self.all(network, task)), Calibration(network, task))

    def all(self, network: str | None = None, task: Task | None = None) -> list[Calibration]:
        query = select(*_STATE).where(*_of(network, task)).order_by(*calibrations.primary_key)
        with self._database.reading() as connection:
            return [_read(row) for row in connection.execute(query)]

    def samples(self, network: str, task: Task) -> Floats | None:
        """[sample, column]: the latest measurements, which the fit rests on. The task defines the columns."""
        with self._database.reading() as connection:
            blob = connection.scalar(select(calibrations.c.samples).where(*_of(network, task)))
        return None if blob is None else np.array(orjson.loads(decompress(blob)), np.float64)

    def put(self, calibration: Calibration, samples: Floats | None) -> Calibration | None:
        """Stores it as the next version, with `samples` if given. None if another writer or a reset came first."""
        row = _plain(asdict(calibration)) | {"version": calibration.version + 1, "updated_at_s": time.time()}
        if samples is not None:
            row["samples"] = compress(orjson.dumps(samples.astype(np.float32), option=orjson.OPT_SERIALIZE_NUMPY))
        this = *_of(calibration.network, calibration.task), calibrations.c.version == calibration.version
        first = self._database.insert(calibrations).on_conflict_do_nothing()
        statement = update(calibrations).where(*this) if calibration.version else first
        with self._database.writing() as connection:
            stored = connection.execute(statement.values(row).returning(*_STATE)).first()
        return None if stored is None else _read(stored)

    def reset(self, network: str, task: Task | None = None) -> int:
        """Forgets the link and closes the breaker. Returns for how many tasks there was one."""
        with self._database.writing() as connection:
            return connection.execute(delete(calibrations).where(*_of(network, task))).rowcount

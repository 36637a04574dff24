"""What the REM holds, and dropping what is old."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Select, Table, delete, func, select, update

from remora.rem_store import tallies
from remora.rem_store.database import Database
from remora.rem_store.schema import decisions, imports, map_chunks, map_layers, maps, models, policies
from remora.rem_store.schema import tallies as tally_table
from remora.rem_store.stored import SWEEP

ROWS_A_TRANSACTION = 200  # Few enough that a running controller's writes are not held up.

_SIZE = (func.length(decisions.c.record) + func.coalesce(func.length(decisions.c.outcomes), 0)).label("size")


def iso_time(at_s: float) -> str:
    return datetime.fromtimestamp(at_s, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _within(query: Select[Any], table: Table, network: str | None) -> Select[Any]:
    return query if network is None else query.where(table.c.network == network)


def stats(database: Database, network: str | None = None) -> dict[str, Any]:
    """Takes no longer with more decisions."""
    with database.reading() as connection:

        def rows(table: Table) -> list[dict[str, Any]]:
            query = _within(select(table), table, network).order_by(*table.primary_key)
            return [dict(row) for row in connection.execute(query).mappings()]

        def count(table: Table) -> int:
            return connection.execute(_within(select(func.count()).select_from(table), table, network)).scalar_one()

        logs = rows(tally_table)
        for log in logs:
            reward_sum, stored = log.pop("reward_sum"), log["decisions"] + log["sweeps"]
            log["mean_reward"] = reward_sum / log["rewards"] if log["rewards"] else None
            log["bytes_a_row"] = round(log["stored_bytes"] / stored) if stored else None
            log["last_at"] = iso_time(log.pop("last_at_s"))
        return {
            "database": database.name,
            "decisions": sum(log["decisions"] for log in logs),
            "rewards": sum(log["rewards"] for log in logs),
            "logs": logs,
            "maps": rows(maps),
            "imported_files": count(imports),
            "models": count(models),
            "policies": connection.scalar(select(func.count()).select_from(policies)),
        }


@dataclass(frozen=True)
class Pruning:
    """What is older than `before_s`. Models, policies and, unless asked for, sweeps and the map stay."""

    database: Database
    before_s: float
    network: str | None = None
    task: str | None = None
    sweeps: bool = False
    layers: bool = False  # Those of the map that nothing has added to since, and that hold no import.

    @property
    def _old_decisions(self) -> list[ColumnElement[bool]]:
        column = decisions.c
        wanted = {column.network: self.network, column.task: self.task}
        named = [each == value for each, value in wanted.items() if value is not None]
        return [column.created_at_s < self.before_s, *named, *([] if self.sweeps else [column.source != SWEEP])]

    @property
    def _old_layers(self) -> list[ColumnElement[bool]]:
        named = [] if self.network is None else [map_layers.c.network == self.network]
        return [map_layers.c.updated_at_s < self.before_s, ~map_layers.c.imported, *named]

    def plan(self) -> dict[str, Any]:
        column = decisions.c
        sums = func.count().label("rows"), func.count(column.reward).label("rewards"), func.sum(_SIZE).label("bytes")
        query = select(column.network, column.task, *sums).where(*self._old_decisions)
        with self.database.reading() as connection:
            found = connection.execute(
                query.group_by(column.network, column.task).order_by(column.network, column.task)
            )
            logs = [dict(row) for row in found.mappings()]
            layers = connection.scalar(select(func.count()).where(*self._old_layers)) if self.layers else 0
        return {"before": iso_time(self.before_s), "logs": logs, "map_layers": layers}

    def run(self) -> None:
        """In short transactions, each of which keeps the counts true."""
        with self.database.reading() as connection:
            parts = connection.execute(_within(select(tally_table), tally_table, self.network)).all()
        for part in parts:
            after_seq: int | None = 0
            while after_seq is not None:
                after_seq = self._drop_decisions(part.network, part.task, after_seq)
        after_key: str | None = "" if self.layers else None
        while after_key is not None:
            after_key = self._drop_layers(after_key)

    def _drop_decisions(self, network: str, task: str, after_seq: int) -> int | None:
        column, part = decisions.c, {"network": network, "task": task}
        query = select(column.seq).filter_by(**part).where(column.seq > after_seq, *self._old_decisions)
        with self.database.reading() as connection:
            seqs = connection.scalars(query.order_by(column.seq).limit(ROWS_A_TRANSACTION)).all()
        if not seqs:
            return None
        counted = [column[name] for name in ("network", "task", "source", "created_at_s", "feedback_at_s", "reward")]
        with self.database.writing() as connection:
            connection.execute(select(tally_table).filter_by(**part).with_for_update())
            gone = connection.execute(delete(decisions).where(column.seq.in_(seqs)).returning(*counted, _SIZE))
            for change in tallies.changes([dict(row) for row in gone.mappings()], sign=-1):
                connection.exec_driver_sql(tallies.add_sql(self.database), change)
            connection.execute(delete(tally_table).filter_by(**part, decisions=0, sweeps=0))
        return seqs[-1]

    def _drop_layers(self, after_key: str) -> str | None:
        column = map_layers.c
        query = select(column.key, column.network).where(column.key > after_key, *self._old_layers)
        with self.database.reading() as connection:
            found = connection.execute(query.order_by(column.key).limit(ROWS_A_TRANSACTION)).all()
        for network in {row.network for row in found}:
            these = column.key.in_([row.key for row in found if row.network == network])
            with self.database.writing() as connection:
                connection.execute(select(maps).filter_by(network=network).with_for_update())
                dropping = delete(map_layers).where(these, *self._old_layers).returning(column.key, column.links)
                gone = connection.execute(dropping).all()
                connection.execute(delete(map_chunks).where(map_chunks.c.key.in_([row.key for row in gone])))
                left = {"layers": maps.c.layers - len(gone), "links": maps.c.links - sum(row.links for row in gone)}
                connection.execute(update(maps).filter_by(network=network).values(left))
        return found[-1].key if found else None

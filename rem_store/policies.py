"""A1 policies, stored as they came. The service gives them their meaning."""

import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, delete, select, update

from remora.rem_store.database import Database
from remora.rem_store.schema import policies


@dataclass(frozen=True)
class StoredPolicy:
    type_id: str
    id: str
    body: dict[str, Any]
    status: dict[str, Any] | None  # None until a controller sets it, and again after each `put`.
    updated_at_s: float


def _this(type_id: str, policy_id: str) -> ColumnElement[bool]:
    return (policies.c.type_id == type_id) & (policies.c.id == policy_id)


class Policies:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, type_id: str, policy_id: str, body: dict[str, Any]) -> bool:
        """Whether the policy is new."""
        values = {"body": body, "status": None, "updated_at_s": time.time()}
        insert = self._database.insert(policies).values(type_id=type_id, id=policy_id, **values)
        with self._database.writing() as connection:
            if connection.execute(insert.on_conflict_do_nothing().returning(policies.c.id)).first():
                return True
            connection.execute(update(policies).where(_this(type_id, policy_id)).values(values))
            return False

    def get(self, type_id: str, policy_id: str) -> StoredPolicy | None:
        with self._database.reading() as connection:
            row = connection.execute(select(policies).where(_this(type_id, policy_id))).first()
        return None if row is None else StoredPolicy(*row)

    def all(self) -> list[StoredPolicy]:
        with self._database.reading() as connection:
            rows = connection.execute(select(policies).order_by(policies.c.type_id, policies.c.id))
            return [StoredPolicy(*row) for row in rows]

    def delete(self, type_id: str, policy_id: str) -> bool:
        """Whether the policy was there."""
        with self._database.writing() as connection:
            return connection.execute(delete(policies).where(_this(type_id, policy_id))).rowcount > 0

    def set_status(self, type_id: str, policy_id: str, status: dict[str, Any]) -> None:
        with self._database.writing() as connection:
            connection.execute(update(policies).where(_this(type_id, policy_id)).values(status=status))

"""Running counts for each network and task.

Every transaction on `decisions` writes its counts first. That locks them, in one order, so writers cannot deadlock,
and a network's rows are committed in the order of their `seq`.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import case

from remora.rem_store.database import Database
from remora.rem_store.schema import tallies

COUNTS = ("decisions", "explorations", "fallbacks", "sweeps", "feedbacks", "rewards", "reward_sum", "stored_bytes")
_COUNTED_AS = {
    "model": ("decisions",),
    "exploration": ("decisions", "explorations"),
    "fallback": ("decisions", "fallbacks"),
    "sweep": ("sweeps",),
}
_NOTHING = dict.fromkeys((*COUNTS, "last_at_s"), 0)


def changes(rows: Iterable[Mapping[str, Any]], sign: int = 1) -> list[dict[str, Any]]:
    """The parameters of `add_sql` for new decisions, or for feedback, whose rows have no `source`."""
    found: dict[tuple[str, str], dict[str, Any]] = {}
    for row in rows:
        key, source = (row["network"], row["task"]), row.get("source")
        change = found.get(key) or found.setdefault(key, {"network": key[0], "task": key[1], **_NOTHING})
        change["stored_bytes"] += sign * row["size"]
        if source:
            change["last_at_s"] = max(change["last_at_s"], sign * row["created_at_s"])
            for name in _COUNTED_AS[source]:
                change[name] += sign
        if row["feedback_at_s"] is not None and source != "sweep":
            change["feedbacks"] += sign
            change["rewards"] += sign * (row["reward"] is not None)
            change["reward_sum"] += sign * (row["reward"] or 0.0)
    return [found[key] for key in sorted(found)]


def add_sql(database: Database) -> str:
    insert = database.insert(tallies)
    new, old = insert.excluded, tallies.c
    latest = case((new.last_at_s > old.last_at_s, new.last_at_s), else_=old.last_at_s)
    sums = {name: old[name] + new[name] for name in COUNTS}
    upsert = insert.on_conflict_do_update(index_elements=["network", "task"], set_={**sums, "last_at_s": latest})
    return database.compile(upsert)

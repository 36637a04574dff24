"""What the dashboard shows over time. Each query reads a fixed number of rows, however many are stored."""

import itertools
from typing import Any

import numpy as np
from sqlalchemy import Select, bindparam, select

from remora.arrays import Floats
from remora.contract import Task
from remora.rem_store.packing import unpack_outcomes
from remora.rem_store.rem import Rem
from remora.rem_store.schema import decisions, tallies
from remora.rem_store.stored import SWEEP

NETWORKS = 200
LATEST = 300
RECENT = 12
MODELS = 20
SAMPLES, ROWS_A_SAMPLE = 80, 16
DECISIONS_IN_DISTRIBUTION = 20
SERIES = ("created_at_s", "reward", "baseline_reward", "power_w", "muted_cells", "cells", "latency_ms")
LISTED = ("id", "source", "model_name", "model_version", "ues", "unmet_ues", "predicted_reward")

Row = dict[str, Any]


def networks(rem: Rem) -> list[Row]:
    """Those that were active most lately."""
    query = select(tallies.c.network, tallies.c.task).order_by(tallies.c.last_at_s.desc()).limit(NETWORKS)
    with rem.database.reading() as connection:
        return [row._asdict() for row in connection.execute(query)]


def totals(rem: Rem, network: str, task: Task) -> Row | None:
    with rem.database.reading() as connection:
        row = connection.execute(select(tallies).filter_by(network=network, task=task)).first()
    return None if row is None else row._asdict()


def _rows(network: str, task: Task, *names: str) -> Select[Any]:
    return select(*decisions.c[names]).where(decisions.c.network == network, decisions.c.task == task)


def latest(rem: Rem, network: str, task: Task) -> list[Row]:
    """Oldest first."""
    query = _rows(network, task, *SERIES, *LISTED).order_by(decisions.c.seq.desc()).limit(LATEST)
    with rem.database.reading() as connection:
        return [row._asdict() for row in connection.execute(query) if row.source != SWEEP][::-1]


def columns(rows: list[Row]) -> dict[str, list[Any]]:
    return {name: [row[name] for row in rows] for name in SERIES}


def sampled(rem: Rem, network: str, task: Task) -> dict[str, list[Any]]:
    """The whole log, as the means of short runs of decisions at even steps through it."""
    seq, last = decisions.c.seq, rem.log.latest_seq(network, task)
    within = seq > bindparam("after"), seq <= bindparam("through")
    run = _rows(network, task, "source", *SERIES).where(*within).order_by(seq).limit(ROWS_A_SAMPLE)
    means = []
    with rem.database.reading() as connection:
        first = connection.scalar(_rows(network, task, "seq").order_by(seq).limit(1)) or 0
        edges = np.linspace(first - 1, last, SAMPLES + 1).astype(int).tolist()
        for after, through in itertools.pairwise(edges):
            found = connection.execute(run, {"after": after, "through": through})
            if rows := [row[1:] for row in found if row.source != SWEEP]:
                means.append(dict(zip(SERIES, map(_mean, zip(*rows, strict=True)), strict=True)))
    return columns(means)


def _mean(values: tuple[float | None, ...]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def throughput_percentiles(rem: Rem, told: list[Row]) -> Floats | None:
    """Percentiles 0 to 100 of the UEs' measured throughput, over the last few of these decisions with feedback."""
    ids = [row["id"] for row in told[-DECISIONS_IN_DISTRIBUTION:]]
    with rem.database.reading() as connection:
        blobs = connection.scalars(select(decisions.c.outcomes).where(decisions.c.id.in_(ids))).all()
    outcomes = [outcome for blob in blobs for outcome in unpack_outcomes(blob)]
    bps = np.concatenate([[], *(each.measurement.throughput_bps[each.action.assigned] for each in outcomes)])
    known = bps[~np.isnan(bps)]
    return np.percentile(known, np.arange(101)) if len(known) else None


def models(rem: Rem, network: str, task: Task) -> Row:
    promotions = rem.registry.history(network, task)
    return {
        "models": rem.registry.entries(network, task)[: -MODELS - 1 : -1],
        "promotions": promotions,
        "active": promotions[-1].model if promotions else None,
    }

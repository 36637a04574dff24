"""The rival: the same endpoint as it is usually written.

A sync FastAPI handler, scikit-learn's KMeans, the paper's small torch network and an ORM commit. It gets Remora's
request model, thread count and durability. Its weights are random, which costs the same time, and it has
no guard, search or map, so it does less.
"""

import os
import uuid
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from fastapi import FastAPI
from sklearn.cluster import KMeans
from sqlalchemy import JSON, create_engine, event
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from remora.contract import DecideRequest


class Base(DeclarativeBase):
    pass


class Decision(Base):
    __tablename__ = "usual_decisions"
    id: Mapped[str] = mapped_column(primary_key=True)
    request: Mapped[Any] = mapped_column(JSON)
    state: Mapped[Any] = mapped_column(JSON)
    answer: Mapped[Any] = mapped_column(JSON)


def layers(*widths: int) -> torch.nn.Module:
    stack = [part for pair in pairwise(widths) for part in (torch.nn.Linear(*pair), torch.nn.ReLU())]
    return torch.nn.Sequential(*stack[:-1])


def create_app() -> FastAPI:
    engine = create_engine(os.environ["USUAL_DB"])
    if engine.name == "sqlite":
        setup = "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL"
        event.listen(engine, "connect", lambda connection, _: connection.executescript(setup))
    Base.metadata.create_all(engine)
    dqn, actor, critic = layers(18, 16, 64, 128, 64, 32), layers(5, 256, 1050), layers(1055, 512, 128, 16, 210)
    app = FastAPI()

    app.get("/ric/v1/health/ready")(lambda: None)

    @app.post("/decide")
    def decide(request: DecideRequest) -> dict[str, Any]:
        cells, ues = request.cells, request.ues
        centres = np.array([[cell.x_m, cell.y_m] for cell in cells])
        clusters = KMeans(len(cells), init=centres, n_init=1).fit([[ue.x_m, ue.y_m] for ue in ues])
        state = [
            *clusters.cluster_centers_.ravel().tolist(),
            *np.bincount(clusters.labels_, minlength=len(cells)).tolist(),
        ]
        with torch.inference_mode():
            if request.task == "muting":
                pattern = int(dqn(torch.tensor(state)).argmax())
                muted = [cell.id for i, cell in enumerate(cells[1:]) if pattern >> i & 1]
                power_dbm = {cell.id: cell.max_power_dbm for cell in cells if cell.id not in muted}
                heard = [
                    {cell: dbm - (ue.path_loss_db or {}).get(cell, 999) for cell, dbm in power_dbm.items()}
                    for ue in ues
                ]
                assignments = [{"ue": ue.id, "cell": max(rx, key=rx.get)} for ue, rx in zip(ues, heard, strict=True)]
            else:
                rates = torch.tensor([ue.throughput_bps or 0.0 for ue in ues])
                powers = actor(rates)
                best, muted = int(critic(torch.cat([rates, powers])).argmax()), []
                assignments = [
                    {"ue": ue.id, "cell": cells[best // 3**i % 3].id, "power_w": float(powers[5 * best + i])}
                    for i, ue in enumerate(ues)
                ]
        answer = {"decision_id": uuid.uuid4().hex, "muted_cells": muted, "assignments": assignments}
        with Session(engine) as session:
            row = Decision(
                id=answer["decision_id"], request=request.model_dump(exclude_unset=True), state=state, answer=answer
            )
            session.add(row)
            session.commit()
        return answer

    return app

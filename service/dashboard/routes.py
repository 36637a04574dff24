from pathlib import Path
from typing import Annotated, Any, Literal

import orjson
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from remora.contract import Task, Text
from remora.service.dashboard import history, scene
from remora.service.dependencies import RemDep

STATIC = Path(__file__).parent / "static"
POLICY = {"Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'"}

router = APIRouter(include_in_schema=False)
_files = StaticFiles(directory=STATIC)


def _json(content: Any) -> Response:
    body = orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)  # NaN becomes null.
    return Response(body, media_type="application/json", headers={"Cache-Control": "no-store"})


@router.get("/")
async def page() -> Response:
    return FileResponse(STATIC / "index.html", headers=POLICY)


@router.get("/dashboard/static/{path:path}")
async def static(path: str, request: Request) -> Response:
    return await _files.get_response(path, request.scope)


@router.get("/dashboard/networks")
def networks(rem: RemDep) -> Response:
    return _json(history.networks(rem))


@router.get("/dashboard/overview")
def overview(
    rem: RemDep, network: Annotated[Text, Query()], task: Task, span: Literal["latest", "all"] = "latest"
) -> Response:
    latest = history.latest(rem, network, task)
    told = [row for row in latest if row["reward"] is not None]
    return _json(
        {
            "totals": history.totals(rem, network, task),
            "latest": history.columns(latest),
            "all": history.sampled(rem, network, task) if span == "all" else None,
            "recent": latest[: -history.RECENT - 1 : -1],
            "scene": scene.scene(rem.log.get(latest[-1]["id"])) if latest else None,
            "throughput_bps": history.throughput_percentiles(rem, told),
            **history.models(rem, network, task),
        }
    )


@router.get("/dashboard/decision")
def decision(rem: RemDep, id: str) -> Response:
    return _json(scene.details(rem.log.get(id)))


@router.get("/dashboard/coverage")
def coverage(rem: RemDep, id: str) -> Response:
    return _json(scene.coverage(rem, rem.log.get(id)))

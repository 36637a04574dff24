"""From the bytes of a request to a checked body, with errors that give the field's place and the remedy."""

import asyncio
from difflib import get_close_matches
from functools import cache
from typing import Any, TypeVar

import numpy as np
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails, from_json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from remora.decoding import decode_clean
from remora.errors import BadInput
from remora.limits import MAX_BODY_BYTES, MAX_CELLS, MAX_ID_LENGTH, MAX_UES
from remora.service.admission import GrowTo
from remora.service.refusals import Fault

Parsed = TypeVar("Parsed", bound=BaseModel)

MAX_FAULTS = 20
CHECKED_FROM_BYTES = 2**16
LINKS_DEPTH = 3  # Of ues[i].path_loss_db. Nothing deeper is an object with fields.
UPLOAD_WAIT_S = 30  # A sender that stalls would otherwise keep its place for ever.
# A value takes two bytes in a body and up to a hundred in memory. This holds a loss and two angles for every link.
MAX_VALUES = MAX_UES * (3 * MAX_CELLS + 32)

REMEDIES = {
    "missing": "this field is required: add it",
    "model_type": "give a JSON object",
    "dict_type": "give a JSON object",
    "list_type": "give a JSON array",
    "float_type": "give a number, without quotes or a unit",
    "finite_number": "give a finite number, or leave the field out",
    "string_type": "give text",
    "string_too_long": "give at most {max_length} characters",
    "too_long": "give at most {max_length} entries",
}


async def read_bytes(
    request: Request, most: int = MAX_BODY_BYTES, grow_to: GrowTo = lambda size_bytes, more: None
) -> bytes:
    """Past the limit the refusal is quick, whether the length is declared or the body comes in chunks."""
    chunks, size, more = [], 0, True
    if int(dict(request.scope["headers"]).get(b"content-length", 0)) > most:
        raise _too_large(most, "bytes")
    try:
        async with asyncio.timeout(UPLOAD_WAIT_S):
            while more:
                message = await request.receive()
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                chunk, more = message.get("body", b""), message.get("more_body", False)
                size += len(chunk)
                if size > most:
                    raise _too_large(most, "bytes")
                grow_to(size, more)
                chunks.append(chunk)
    except (TimeoutError, ClientDisconnect):
        cause = f"the body did not arrive whole within {UPLOAD_WAIT_S} s"
        raise HTTPException(408, cause, {"Connection": "close"}) from None
    return b"".join(chunks)


def parse_report(shape: type[Parsed], body: bytes) -> Parsed:
    """For the two hot calls. The result has the fields of `shape`, but may lack its methods."""
    if len(body) > MAX_VALUES and _values_in(body) > MAX_VALUES:
        raise _too_large(MAX_VALUES, "values")
    return decode_clean(shape, body) or parse(shape, body)


def _values_in(body: bytes) -> int:
    """At most. NumPy lets other threads run while it counts."""
    return sum(int(np.count_nonzero(np.frombuffer(body, np.uint8) == mark)) for mark in b",[{")


def parse(shape: type[Parsed], body: bytes) -> Parsed:
    try:
        plain = from_json(body)  # It reads NaN and Infinity, as Python clients write them.
    except ValueError as error:
        fault = Fault(loc=["body"], msg=f"not JSON in UTF-8: {error}", type="json_invalid")
        raise RequestValidationError([fault]) from None
    if len(body) > CHECKED_FROM_BYTES:
        _check_widths(plain, ())
    try:
        return shape.model_validate(plain)
    except ValidationError as error:
        found = error.errors(include_url=False, include_input=False)
        raise RequestValidationError([_fault(shape, each) for each in found[:MAX_FAULTS]]) from None


def _check_widths(node: Any, place: tuple[str | int, ...]) -> None:
    """pydantic would make an error of each unknown field, at a kilobyte apiece."""
    if type(node) not in (dict, list):
        return
    most, values = (MAX_CELLS, node.values()) if type(node) is dict else (MAX_UES, node)
    if len(node) > most:
        raise BadInput(place, REMEDIES["too_long"].format(max_length=most))
    if len(place) < LINKS_DEPTH and not {dict, list}.isdisjoint(map(type, values)):
        for step, value in node.items() if type(node) is dict else enumerate(node):
            _check_widths(value, (*place, step[:MAX_ID_LENGTH] if isinstance(step, str) else step))


def _too_large(most: int, unit: str) -> HTTPException:
    return HTTPException(413, f"the body holds over {most:,} {unit}: send less at once")


def _fault(shape: type[BaseModel], error: ErrorDetails) -> Fault:
    place = [step[:MAX_ID_LENGTH] if isinstance(step, str) else step for step in error["loc"]]
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        known = _fields_at(shape, place[:-1])
        name = str(place[-1]).lower()
        close = [each for each in known if each.startswith(f"{name}_")] or get_close_matches(name, known, n=1)
        remedy = f"did you mean `{close[0]}`?" if close else f"remove it, or use one of {', '.join(known)}"
        message = f"unknown field: {remedy}"
    elif "\\x00" in error.get("ctx", {}).get("pattern", ""):
        message = "text may hold any character but NUL"
    elif error["type"] in REMEDIES:
        message = REMEDIES[error["type"]].format_map(error.get("ctx", {}))
    return Fault(loc=["body", *place], msg=message, type=error["type"])


@cache
def _schema(shape: type[BaseModel]) -> dict[str, Any]:
    return shape.model_json_schema()


def _fields_at(shape: type[BaseModel], place: list[str | int]) -> list[str]:
    """The fields of the object at this place in the body."""

    def resolved(node: dict[str, Any]) -> dict[str, Any]:
        node = node.get("anyOf", [node])[0]  # An optional field's other choice is null.
        return _schema(shape)["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node

    node = _schema(shape)
    for step in place:
        node = resolved(node["items"] if isinstance(step, int) else node["properties"][step])
    return list(node["properties"])

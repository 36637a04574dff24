"""Bodies from JSON at a third of pydantic's cost, by a msgspec decoder that is compiled from the contract's schema.

It takes only bodies that need no mending. pydantic stays the judge of the rest: it words the errors, and reads what
the contract forgives, such as NaN for a link or an integer for an id.
"""

from functools import cache
from typing import Annotated, Any, Literal, TypeVar, Union

import msgspec
from pydantic import BaseModel

from remora.contract import NO_NUL

Shape = TypeVar("Shape", bound=BaseModel)

KINDS: dict[str, Any] = {"string": str, "number": float, "integer": int, "boolean": bool, "null": None}
BOUNDS = {
    "minimum": "ge",
    "exclusiveMinimum": "gt",
    "maximum": "le",
    "exclusiveMaximum": "lt",
    "pattern": "pattern",
    **dict.fromkeys(("minLength", "minItems"), "min_length"),
    **dict.fromkeys(("maxLength", "maxItems", "maxProperties"), "max_length"),
}
NOT_BOUNDS = {"type", "title", "description", "default", "items", "additionalProperties"}


def decode_clean(shape: type[Shape], body: bytes) -> Shape | None:
    """An object with the fields of `shape` and none of its methods; or None, for pydantic to look at the body."""
    if b"\\" in body and b"\\u0000" in body:  # JSON's only way to write NUL. One search spares one for each id.
        return None
    try:
        return _decoder(shape).decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


@cache
def _decoder(shape: type[BaseModel]) -> msgspec.json.Decoder[Any]:
    schema = shape.model_json_schema()
    return msgspec.json.Decoder(_type(schema, schema.get("$defs", {})))


def _type(node: dict[str, Any], shapes: dict[str, Any]) -> Any:
    if "$ref" in node:
        return _type(shapes[node["$ref"].rpartition("/")[2]], shapes)
    if "anyOf" in node:  # Any choice after the first is a forgiven spelling, or null.
        first, *others = node["anyOf"]
        return Union[_type(first, shapes), None] if {"type": "null"} in others else _type(first, shapes)  # noqa: UP007
    if "enum" in node:
        return Literal[tuple(node["enum"])]
    if "properties" in node:
        fields = [
            _field(name, each, name in node.get("required", ()), shapes) for name, each in node["properties"].items()
        ]
        return msgspec.defstruct(node["title"], fields, kw_only=True, forbid_unknown_fields=True, gc=False)
    kind = KINDS.get(node["type"])
    if node["type"] == "array":
        kind = list[_type(node["items"], shapes)]  # type: ignore[misc]
    elif node["type"] == "object":
        kind = dict[str, _type(node["additionalProperties"], shapes)]  # type: ignore[misc]
    bounds = {BOUNDS[key]: value for key, value in node.items() if key not in NOT_BOUNDS}  # An unknown one must fail.
    if bounds.get("pattern") == NO_NUL:
        del bounds["pattern"]
    return Annotated[kind, msgspec.Meta(**bounds)] if bounds else kind


def _field(name: str, node: dict[str, Any], required: bool, shapes: dict[str, Any]) -> Any:
    kind = _type(node, shapes)
    if required:
        return name, kind
    return name, kind, node["default"] if "default" in node else msgspec.field(default_factory=kind)

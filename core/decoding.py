"""Bodies from JSON at a third of pydantic's cost, by a msgspec decoder that is compiled from the contract's schema.

It takes only bodies that need no mending. pydantic stays the judge of the rest: it words the errors, and reads what
the contract forgives, such as NaN for a link or an integer for an id.

A stored body was judged when it came, so it is read by the contract's fields and types alone.
"""

from functools import cache
from typing import Annotated, Any, Literal, TypeVar, Union, cast

import msgspec
from pydantic import BaseModel, ConfigDict, Field, create_model

from remora.contract import NO_NUL

Shape = TypeVar("Shape", bound=BaseModel)

AT_ONCE_BYTES = 2**18  # A larger body is decoded UE by UE: no other thread can run during one call.
KINDS: dict[str, Any] = {"string": str, "number": float, "integer": int, "boolean": bool, "raw": msgspec.Raw}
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
        if len(body) <= AT_ONCE_BYTES:
            return _decoder(shape).decode(body)
        outline, ue = _piecewise(shape)
        decoded = outline.decode(body)
        decoded.ues = [ue.decode(each) for each in decoded.ues]
        return decoded
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


def decode_accepted(shape: type[Shape], body: bytes) -> Shape:
    """A body that some release accepted, whatever bounds and fields the contract has gained or lost since."""
    return decode_clean(shape, body) or cast(Shape, unchecked(shape).model_validate_json(body))


@cache
def unchecked(shape: type[BaseModel]) -> type[BaseModel]:
    """`shape` with no bounds, no fixed choices and no required field. It passes over unknown fields."""
    schema = shape.model_json_schema()
    return _unchecked_type(schema, schema.get("$defs", {}))


def _unchecked_type(node: dict[str, Any], shapes: dict[str, Any]) -> Any:
    if "$ref" in node:
        return _unchecked_type(shapes[node["$ref"].rpartition("/")[2]], shapes)
    if "anyOf" in node:
        return _unchecked_type(node["anyOf"][0], shapes) | None
    if "properties" in node:
        fields: dict[str, Any] = {}
        for name, each in node["properties"].items():
            kind = _unchecked_type(each, shapes)
            made = "$ref" in each and name not in node.get("required", ())
            fields[name] = kind | None, Field(default_factory=kind) if made else each.get("default")
        return create_model(node["title"], __config__=ConfigDict(coerce_numbers_to_str=True), **fields)
    if node["type"] == "array":
        return list[_unchecked_type(node["items"], shapes)]  # type: ignore[misc]
    if node["type"] == "object":
        return dict[str, _unchecked_type(node["additionalProperties"], shapes)]  # type: ignore[misc]
    return KINDS[node["type"]]


@cache
def _decoder(shape: type[BaseModel]) -> msgspec.json.Decoder[Any]:
    schema = shape.model_json_schema()
    return msgspec.json.Decoder(_type(schema, schema.get("$defs", {})))


@cache
def _piecewise(shape: type[BaseModel]) -> tuple[msgspec.json.Decoder[Any], msgspec.json.Decoder[Any]]:
    """One for the body with its UEs left as they came, and one for a UE."""
    schema = shape.model_json_schema()
    ues, shapes = schema["properties"]["ues"], schema["$defs"]
    ue, ues["items"] = ues["items"], {"type": "raw"}
    return msgspec.json.Decoder(_type(schema, shapes)), msgspec.json.Decoder(_type(ue, shapes))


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

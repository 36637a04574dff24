"""The OpenAPI description. Routes read their own bodies, so their shapes are added here."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from remora.contract import DecideRequest, Feedback
from remora.service.a1.shapes import SHAPES
from remora.service.refusals import A1_ROOT

REFERENCE = "#/components/schemas/{model}"


def takes(*shapes: type[BaseModel], **examples: Any) -> dict[str, Any]:
    """A route's `openapi_extra`."""
    choices = [{"$ref": REFERENCE.format(model=shape.__name__)} for shape in shapes]
    content = {
        "schema": choices[0] if len(choices) == 1 else {"anyOf": choices},
        "examples": {name: {"value": value} for name, value in examples.items()},
    }
    return {"requestBody": {"required": True, "content": {"application/json": content}}}


def complete_description(app: FastAPI) -> None:
    """The description takes a while to build, so that waits until it is first asked for."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        description = generate()
        bodies = (DecideRequest, Feedback, *SHAPES.values())
        _, shapes = models_json_schema([(body, "validation") for body in bodies], ref_template=REFERENCE)
        description["components"]["schemas"] |= shapes["$defs"]
        description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        description["security"] = [{"token": []}, {}]
        for path, operations in description["paths"].items():
            for operation in operations.values() if path.startswith(A1_ROOT) else ():
                operation["responses"].pop("422", None)  # A1 says 400.
        return description

    app.openapi = openapi  # type: ignore[method-assign]

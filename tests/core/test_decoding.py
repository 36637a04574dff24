import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from remora.contract import DecideRequest, Feedback
from remora.decoding import AT_ONCE_BYTES, decode_clean
from support.street import request

FEEDBACK = {
    "decision_id": "d",
    "ues": [{"id": "u", "throughput_bps": 1e6}],
    "applied": {"muted_cells": ["c"], "assignments": [{"ue": "u", "cell": "c"}]},
}
BOUNDS = [0, 1, 60, 90, 360, 4096, 10e3, 1e-12, 1e7, 1e8, 10**9, 1e11, 1e15, 1e30, 2**36, 300]
NUMBERS = [
    sign * (bound * scale + step)
    for bound in BOUNDS
    for sign in (1, -1)
    for scale, step in ((1, 0), (1, 1), (1, -1), (0.999, 0), (1.001, 0))
]
OTHERS = [
    None,
    True,
    "",
    "5",
    "macro",
    "muting",
    "a\0",
    "\\u0000",
    "é" * 128,
    "x" * 129,
    "\ud800",
    [],
    {},
    {"c0": "90"},
    {"c0": None},
    10**400,
]


def slots(shape, body):
    """Each field of each kind of object in the body, whether it is given or not."""
    shapes = shape.model_json_schema()
    shapes = {"": shapes} | shapes["$defs"]
    holders = {"": body}
    if shape is DecideRequest:
        holders["StatedLink"] = body["radio"].setdefault("link", {})
        holders |= {"Radio": body["radio"], "Limits": body["limits"], "Cell": body["cells"][0], "Ue": body["ues"][0]}
    else:
        applied = body["applied"]
        holders |= {"UeFeedback": body["ues"][0], "Applied": applied, "Assignment": applied["assignments"][0]}
    assert holders.keys() == shapes.keys()
    return [(holder, field) for name, holder in holders.items() for field in (*shapes[name]["properties"], "unknown")]


def agree(shape, body):
    """Whether it was decoded. If so, pydantic must take it too, and read the same."""
    decoded = decode_clean(shape, body)
    if decoded is not None:
        assert msgspec.to_builtins(decoded) == shape.model_validate_json(body).model_dump()
    return decoded is not None


@pytest.mark.parametrize(
    ("shape", "body"), [(DecideRequest, request("muting", cells=1, ues=1, limits={})), (Feedback, FEEDBACK)]
)
def test_no_value_of_any_field_gets_past_the_contract(shape, body):
    assert agree(shape, json.dumps(body).encode())
    taken = []
    for holder, field in slots(shape, body):
        before = dict(holder)
        for value in (*NUMBERS, *OTHERS):
            holder[field] = value
            taken.append(agree(shape, json.dumps(body).encode()))
        del holder[field]
        agree(shape, json.dumps(body).encode())
        holder |= before
    assert 0.05 < sum(taken) / len(taken) < 0.5


@settings(max_examples=300)
@given(st.integers(0, 400), st.integers(0, 3), st.binary(max_size=3), st.booleans())
def test_no_damaged_body_gets_past_the_contract(place, cut, put, large):
    body = json.dumps(request("muting", cells=1, ues=2)).encode()
    agree(DecideRequest, (body[:place] + put + body[place + cut :]).ljust(large * (AT_ONCE_BYTES + 1)))


def test_a_large_body_reads_the_same_ue_by_ue():
    body = json.dumps(request("association", cells=30, ues=400)).encode()
    assert len(body) > AT_ONCE_BYTES
    assert agree(DecideRequest, body)
    assert not agree(DecideRequest, body.replace(b'"u399"', b'"u399", "colour": 1'))
    assert not agree(DecideRequest, body.replace(b'"u399"', b"[" * 100_000))

"""A1-P v2, as the producer's side."""

from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Path, Request, Response
from fastapi.responses import JSONResponse

from remora.limits import MAX_ID_LENGTH
from remora.rem_store.errors import NotFound
from remora.service.a1.shapes import SHAPES, STEERING, TARGET, PolicyStatus, PolicyType
from remora.service.bodies import parse, read_bytes
from remora.service.dependencies import ControllerDep
from remora.service.openapi import takes
from remora.service.refusals import A1_ROOT, ProblemDetails

MAX_POLICY_BYTES = 2**15  # Ours: room to name every cell of the largest request.
POLICY = "/{type_id}/policies/{policy_id}"

SCOPE = {"ueId": "000000000000002a"}
CELL = {"plmnId": {"mcc": "001", "mnc": "01"}, "cId": {"ncI": 39}}
EXAMPLES = {
    STEERING: {"scope": SCOPE, "tspResources": [{"cellIdList": [CELL], "preference": "FORBID"}]},
    TARGET: {"scope": SCOPE, "ueLevelObjectives": {"dlThroughput": 5000}},
}
PROBLEM = {"content": {"application/problem+json": {"schema": ProblemDetails.model_json_schema()}}}

router = APIRouter(prefix=f"{A1_ROOT}/policytypes", tags=["A1 policies"], responses={"4XX": PROBLEM, 503: PROBLEM})


async def _known_type(type_id: Annotated[str, Path(openapi_examples={t: {"value": t} for t in SHAPES})]) -> str:
    if type_id not in SHAPES:
        raise NotFound(f"there is no policy type {type_id[:MAX_ID_LENGTH]!r}: use {' or '.join(SHAPES)}")
    return type_id


TypeId = Annotated[str, Depends(_known_type)]
PolicyId = Annotated[
    str, Path(max_length=MAX_ID_LENGTH, pattern=r"^[^\x00]*$", openapi_examples={"any text": {"value": "policy-1"}})
]


@router.get("")
async def list_policy_types() -> list[str]:
    return list(SHAPES)


@router.get("/{type_id}")
async def read_policy_type(type_id: TypeId) -> PolicyType:
    return PolicyType(policySchema=SHAPES[type_id].model_json_schema(), statusSchema=PolicyStatus.model_json_schema())


@router.get("/{type_id}/policies")
async def list_policies(type_id: TypeId, controller: ControllerDep) -> list[str]:
    return await controller.query(controller.policies.ids, type_id)


@router.put(POLICY, responses={201: {"description": "Created"}}, openapi_extra=takes(*SHAPES.values(), **EXAMPLES))
async def put_policy(type_id: TypeId, policy_id: PolicyId, request: Request, controller: ControllerDep) -> Response:
    """In force on this controller at once, and on its replicas within seconds."""
    policy = parse(SHAPES[type_id], await read_bytes(request, MAX_POLICY_BYTES))
    body = policy.model_dump(exclude_unset=True)
    if not await controller.query(controller.policies.put, type_id, policy_id, policy):
        return JSONResponse(body)
    return JSONResponse(body, 201, {"Location": f"{router.prefix}/{type_id}/policies/{quote(policy_id, safe='')}"})


@router.get(POLICY)
async def read_policy(type_id: TypeId, policy_id: PolicyId, controller: ControllerDep) -> dict[str, Any]:
    return (await controller.query(controller.policies.get, type_id, policy_id)).body


@router.delete(POLICY, status_code=204)
async def delete_policy(type_id: TypeId, policy_id: PolicyId, controller: ControllerDep) -> None:
    await controller.query(controller.policies.delete, type_id, policy_id)


@router.get(f"{POLICY}/status", response_model_exclude_none=True)
async def read_policy_status(type_id: TypeId, policy_id: PolicyId, controller: ControllerDep) -> PolicyStatus:
    """Whether the latest decision that held the policy's UE kept the policy in full."""
    return PolicyStatus.model_validate(await controller.query(controller.policies.status, type_id, policy_id))

"""The two policy types, in O-RAN's own names. All that the types allow is accepted; not all of it can be enforced."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from remora.contract import Number

STEERING = "ORAN_TrafficSteeringPreference_2.0.0"
TARGET = "ORAN_UELevelTarget_1.0.0"

Reason = Literal["SCOPE_NOT_APPLICABLE", "STATEMENT_NOT_APPLICABLE", "OTHER_REASON"]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)


class PlmnId(Part):
    mcc: Annotated[str, Field(pattern=r"^[0-9]{3}$")]
    mnc: Annotated[str, Field(pattern=r"^[0-9]{2,3}$")]


class CId(Part):
    ncI: Annotated[int, Field(ge=0, lt=2**36)] | None = None
    ecI: Annotated[int, Field(ge=0, lt=2**28)] | None = None

    @model_validator(mode="after")
    def _one_identity(self) -> Self:
        if (self.ncI is None) == (self.ecI is None):
            raise ValueError("give either `ncI` or `ecI`")
        return self


class CellId(Part):
    plmnId: PlmnId
    cId: CId


class SliceId(Part):
    sst: Annotated[int, Field(ge=0, le=255)]
    sd: Annotated[str, Field(pattern=r"^[A-Fa-f0-9]{6}$")] | None = None
    plmnId: PlmnId


class Scope(Part):
    ueId: Annotated[str, Field(pattern=r"^[A-Fa-f0-9]{16}$")] | None = None
    """Matches a UE's `ran_ue_id`, else its `id`, in any network and either letter case."""
    sliceId: SliceId | None = None
    cellId: CellId | None = None
    qosId: dict[Literal["5qI", "qcI"], Annotated[int, Field(ge=1, le=256)]] | None = None
    groupId: dict[Literal["spId", "rfspIndex"], Annotated[int, Field(ge=1, le=256)]] | None = None

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if self.ueId is None and self.sliceId is None:
            raise ValueError("give `ueId`, as 16 hex digits")
        return self


class TspResource(Part):
    cellIdList: Annotated[list[CellId], Field(min_length=1)]
    preference: Literal["SHALL", "PREFER", "AVOID", "FORBID"]
    primary: bool = True


class SteeringPolicy(Part):
    """O-RAN traffic steering. SHALL and FORBID are enforced, for one UE and cells named by `ncI`."""

    scope: Scope
    tspResources: Annotated[list[TspResource], Field(min_length=1)]


class UeLevelObjectives(Part):
    dlThroughput: Annotated[Number, Field(ge=0, le=1e12)] | None = None
    """In kbit/s, as 3GPP TS 28.552 measures it (clause 5.1.1.3.1)."""
    ulThroughput: Number | None = None
    dlPacketDelay: Number | None = None
    ulPacketDelay: Number | None = None
    dlRlcSduPacketLossRate: Number | None = None
    ulPdcpSduPacketLossRate: Number | None = None
    dlReliability: dict[str, Number] | None = None
    ulReliability: dict[str, Number] | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_dump(exclude_none=True):
            raise ValueError("give an objective, such as `dlThroughput`")
        return self


class TargetPolicy(Part):
    """O-RAN UE-level target. `dlThroughput` is enforced."""

    scope: Scope
    ueLevelObjectives: UeLevelObjectives


class PolicyStatus(Part):
    enforceStatus: Literal["ENFORCED", "NOT_ENFORCED"]
    enforceReason: Reason | None = None


class PolicyType(Part):
    policySchema: dict[str, Any]
    statusSchema: dict[str, Any]


SHAPES: dict[str, type[SteeringPolicy | TargetPolicy]] = {STEERING: SteeringPolicy, TARGET: TargetPolicy}

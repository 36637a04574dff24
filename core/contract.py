"""The bodies of `/decide` and `/feedback`. Checks that span fields are in `remora.reading`."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from remora.limits import MAX_CELLS, MAX_ID_LENGTH, MAX_SUBCHANNELS, MAX_UES

Task = Literal["association", "muting"]
Source = Literal["model", "exploration", "fallback"]
LinkSource = Literal["stated", "fitted", "retrained", "unknown"]
UnmetReason = Literal["no_links", "out_of_coverage", "no_capacity"]

MIN_BANDWIDTH_HZ = 10e3
NO_NUL = r"^[^\x00]*$"  # PostgreSQL cannot store it in text.


def _integer_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _in_hertz(bandwidth_hz: float) -> float:
    if bandwidth_hz < MIN_BANDWIDTH_HZ:
        raise ValueError("under 10 kHz looks like a wrong unit: give hertz, such as 20e6 for 20 MHz")
    return bandwidth_hz


Text = Annotated[str, StringConstraints(min_length=1, max_length=MAX_ID_LENGTH, pattern=NO_NUL)]
Id = Annotated[Text, BeforeValidator(_integer_as_text, json_schema_input_type=Text | int)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Metres = Annotated[Number, Field(ge=-1e8, le=1e8)]
Hertz = Annotated[Number, Field(le=1e11, json_schema_extra={"minimum": MIN_BANDWIDTH_HZ}), AfterValidator(_in_hertz)]
PowerDbm = Annotated[Number, Field(ge=-60, le=90)]
Watts = Annotated[Number, Field(ge=0, le=1e7)]
Rate = Annotated[Number, Field(ge=0, le=1e15)]
Share = Annotated[Number, Field(ge=0, le=1)]
Subchannel = Annotated[int, Field(ge=0, lt=MAX_SUBCHANNELS)]
ByCell = Annotated[dict[str, Annotated[float, Field(strict=True)] | None], Field(max_length=MAX_CELLS)]


class Body(BaseModel):
    """What the RAN sends. An unknown field is refused: a misspelt limit would otherwise be dropped in silence."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class StatedLink(Body):
    """The RAN delivers min(efficiency × log2(1 + SINR / gap), ceiling) bit/s/Hz on each layer."""

    efficiency: Annotated[Number, Field(gt=0, le=1)] = 1.0
    """The share of Shannon's rate."""
    max_bits_per_hz: Annotated[Number, Field(gt=0, le=100)] | None = None
    """The modulation ceiling, such as 5.55 for 64-QAM. Default: none."""
    idle_power_share: Share = 0.0
    """Muting: what a cell that is on still sends with no data."""
    sinr_gap_db: Annotated[Number, Field(ge=0, le=30)] = 0.0
    """How much more SINR than Shannon's formula the RAN needs for a rate."""


class Radio(Body):
    bandwidth_hz: Hertz
    noise_figure_db: Annotated[Number, Field(ge=0, le=60)] = 7.0
    subchannels: Annotated[int, Field(ge=1, le=MAX_SUBCHANNELS)] | None = None
    """Association, required: the band is split evenly, and a cell gives each part to at most one UE."""
    min_rx_dbm: Annotated[Number, Field(ge=-300, le=60)] | None = None
    """Muting: the least received power that covers a UE. Default: the noise, less 6 dB, less the array gain."""
    rate_margin_db: Annotated[Number, Field(ge=0, le=60)] = 0.0
    """Association: SINR held back for interference that nobody reported."""
    link: StatedLink | None = None
    """Left out, the link is unknown: answers are cautious until the network's feedback shows it."""


class Limits(Body):
    max_mean_loss: Share = 0.1
    """Muting: the share of the all-on mean throughput that a pattern may cost."""
    min_edge_share: Share = 0.1
    """Muting: no UE is pushed below this share of the all-on edge throughput."""


class Cell(Body):
    id: Id
    tier: Literal["small", "macro"] = "small"
    can_mute: bool = True
    """False keeps the cell on. A macro is never muted."""
    muted: bool | None = None
    """Present state. Where given, a change must win by a margin."""
    x_m: Metres | None = None
    y_m: Metres | None = None
    max_power_dbm: PowerDbm
    reference_power_dbm: PowerDbm | None = None
    """Per resource element, as RSRP is. Needed where UEs give `rsrp_dbm`."""
    carrier: Id | None = None
    """Cells on different carriers do not interfere."""
    bandwidth_hz: Hertz | None = None
    """The carrier's own width."""
    antennas: Annotated[int, Field(ge=1, le=4096)] = 1
    max_layers: Annotated[int, Field(ge=1, le=4096)] = 1
    antenna_rows: Annotated[int, Field(ge=1, le=4096)] | None = None
    """Muting: how many rows the antennas stand in."""
    azimuth_deg: Annotated[Number, Field(ge=-360, le=360)] | None = None
    """Muting: where the array faces, anticlockwise from the x axis."""
    operating_power_w: Watts | None = None
    """Association, required: what the cell draws while on, before it transmits."""
    backhaul_bps: Rate | None = None
    max_ues: Annotated[int, Field(ge=0, le=10**9)] | None = None
    nci: Annotated[int, Field(ge=0, lt=2**36)] | None = None
    """NR cell identity, by which A1 policies name the cell."""


class Ue(Body):
    id: Id
    ran_ue_id: Id | None = None
    """The name by which A1 policies know the UE. Default: its `id`."""
    x_m: Metres | None = None
    y_m: Metres | None = None
    path_loss_db: ByCell | None = None
    """Positive loss by cell id, without beamforming gain. An absent link is not heard."""
    rsrp_dbm: ByCell | None = None
    """The other way to give links: loss = the cell's `reference_power_dbm` − RSRP."""
    azimuth_deg: ByCell | None = None
    """Muting: the direction in which the UE's best beam leaves each cell, anticlockwise from the x axis."""
    elevation_deg: ByCell | None = None
    """Muting: the same beam's angle above the horizon."""
    serving_cell: Id | None = None
    """Present state. Where given, a handover must win by a margin."""
    min_rate_bps: Annotated[Number, Field(gt=0, le=1e15)] | None = None
    """Association: the rate floor. Default: 1 bit/s/Hz on one subchannel."""
    subchannel: Subchannel | None = None
    """Association, from 0. Given: fixed. Absent: the controller chooses."""
    throughput_bps: Rate | None = None
    """The last measured rate."""


class DecideRequest(Body):
    task: Task
    network: Id = "default"
    """Names the REM's partition, and so the active model."""
    model: Id | None = None
    """A registered name or version to use in place of the active model."""
    request_id: Id | None = None
    """The same id and body in a network returns the stored answer."""
    update_map: bool = True
    """False for a what-if or an evaluation: the map fills the report's gaps, but learns nothing from it."""
    radio: Radio
    limits: Limits = Field(default_factory=Limits)
    cells: Annotated[list[Cell], Field(min_length=1, max_length=MAX_CELLS, fail_fast=True)]
    ues: Annotated[list[Ue], Field(max_length=MAX_UES, fail_fast=True)]


class Assignment(Body):
    ue: Id
    cell: Id
    subchannel: Subchannel | None = None
    power_w: Watts | None = None


class UeFeedback(Body):
    id: Id
    throughput_bps: Rate | None = None
    """Null means idle or unknown."""
    connected: bool = True


class Applied(Body):
    """What the RAN really used. Whatever is left out is taken to follow the answer."""

    muted_cells: Annotated[list[Id], Field(max_length=MAX_CELLS, fail_fast=True)] | None = None
    assignments: Annotated[list[Assignment], Field(max_length=MAX_UES, fail_fast=True)] | None = None


class Feedback(Body):
    decision_id: Id
    ues: Annotated[list[UeFeedback], Field(max_length=MAX_UES, fail_fast=True)]
    power_w: Annotated[Number, Field(ge=1e-12, le=1e9)] | None = None
    """The measured total power."""
    applied: Applied | None = None
    baseline_reward: Annotated[Number, Field(ge=0, le=1e30)] | None = None
    """What the RAN's own rule would have earned on the same step, for the dashboard."""


class ModelInfo(BaseModel):
    name: str
    version: str


class Unmet(BaseModel):
    ue: str
    reason: UnmetReason


class Change(BaseModel):
    action: Literal["wake", "hand_over", "mute"]
    cell: str
    ue: str | None = None


class Answer(BaseModel):
    decision_id: str
    task: Task
    source: Source
    model: ModelInfo
    muted_cells: list[str]
    assignments: list[Assignment]
    changes: list[Change]
    """What differs from the present state, in the order to apply it: wake, hand over, mute."""
    link: LinkSource = "unknown"
    """Where the link that the answer assumes came from."""
    predicted: dict[str, float]
    unmet: list[Unmet]
    warnings: list[str]
    logged: bool
    """False when the database did not take the decision in time."""


class FeedbackAnswer(BaseModel):
    decision_id: str
    reward: float | None
    """Muting: the edge throughput in bit/s. Association: bits per joule. Null when most UEs are left out."""
    warnings: list[str] = []
    """A likely wrong unit, a stated link that the feedback contradicts, or harm that keeps the safe baseline on."""

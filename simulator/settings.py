"""The sections of a scenario file. Every default is ours unless its line says otherwise."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from remora.contract import Cell, Hertz, Number, PowerDbm, Share
from remora.limits import MAX_CELLS, MAX_UES

Positive = Annotated[Number, Field(gt=0, le=1e15)]
Distance = Annotated[Number, Field(ge=0, le=1e5)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class CellGroup(Cell):
    """One cell of the contract, or `count` alike. Those with no position are placed anew in each drop."""

    count: Annotated[int, Field(ge=1, le=MAX_CELLS)] = 1
    height_m: Annotated[Distance, Field(gt=1.5)] | None = None
    """Default: TR 38.901's 25 m for a macro and 10 m for a small cell."""

    @model_validator(mode="after")
    def _one_place_for_one_cell(self) -> Self:
        if self.count > 1 and (self.x_m is not None or self.nci is not None):
            raise ValueError("a position or `nci` is for one cell: give each its own [[cells]] entry")
        if self.muted is not None:
            raise ValueError("`muted` is the controller's to set: every cell starts on")
        return self


class Channel(Section):
    model: Literal["statistical", "traced", "hsieh"] = "statistical"
    """TR 38.901; a ray-traced path table; or the P-DQN paper's law, in metres."""
    site: str | None = None
    """Traced: a bundled site's name, or a file from `remora trace`."""
    radius_m: Annotated[Distance, Field(ge=10)] = 250.0
    """Not traced: cells and UEs lie in a disc about the origin."""
    frequency_hz: Annotated[Number, Field(ge=0.4e9, le=100e9)] = 3.5e9
    fading: bool = False
    """Association: slow Rayleigh fading, which the reported links include."""
    seed: Annotated[int, Field(ge=0)] = 0
    """Another seed gives other shadowing and clusters around the same cells."""

    @model_validator(mode="after")
    def _site_goes_with_traced(self) -> Self:
        if (self.model == "traced") != (self.site is not None):
            raise ValueError('`site` and `model = "traced"` go together: give both or neither')
        return self


class Population(Section):
    count: Annotated[int, Field(ge=1, le=MAX_UES)]
    hotspot_share: Share = 0.0
    """The share of UEs that gather around the small cells. The others are spread evenly."""
    hotspot_radius_m: Annotated[Distance, Field(ge=1)] = 40.0
    min_rate_bps: Positive | None = None
    subchannels: Literal["fixed", "free"] = "fixed"
    """Association: dealt out evenly at random, or left to the controller."""


class Reports(Section):
    links: bool = True
    positions: bool = True
    angles: bool = False
    """Muting: the strongest path's departure angles, and how each cell's array stands."""
    neighbours: Annotated[int, Field(ge=1)] | None = None
    """A UE reports only this many of its strongest cells."""
    hears_muted: bool = False
    """Muted cells can still be measured, as where they send discovery signals."""
    link_error_db: Annotated[Number, Field(ge=0, le=20)] = 0.0
    position_error_m: Distance = 0.0
    """The root mean square distance from the true position."""
    angle_error_deg: Annotated[Number, Field(ge=0, le=90)] = 1.0

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.links or self.positions):
            raise ValueError("a report needs `links` or `positions`")
        return self


class Scheduler(Section):
    kind: Literal["proportional-fair", "round-robin"] = "proportional-fair"
    subbands: Annotated[int, Field(ge=1, le=64)] = 8
    slots: Annotated[int, Field(ge=1, le=10_000)] = 8
    """For each fading draw. A crowded cell lengthens the run, so that every UE has several turns."""
    fairness: Annotated[Number, Field(ge=0, le=4)] = 1.0
    """The priority is rate / throughput^fairness: 1 is proportional fair, 0 serves the best UEs only."""
    orthogonality: Annotated[Number, Field(ge=0.01, le=1)] = 0.5
    """A UE joins a subband only if this share of its channel's power is orthogonal to those already on it."""
    max_bits_per_hz: Positive = 100.0
    """A modulation ceiling, such as 7.4 for 256-QAM. The default is never reached."""
    idle_power_share: Share = 0.0
    """What a cell that is on but serves nobody still sends, in all directions."""


class Backhaul(Section):
    """Association: a massive-MIMO macro at the origin feeds the small cells. The defaults are Hsieh et al.'s."""

    bandwidth_hz: Hertz
    power_dbm: PowerDbm = 43.0
    antennas: Annotated[int, Field(ge=1, le=4096)] = 100
    groups: Annotated[int, Field(ge=1, le=4096)] = 20
    scale: Annotated[Positive, Field(le=1e3)] = 1.0

    @model_validator(mode="after")
    def _enough_antennas(self) -> Self:
        if self.groups > self.antennas:
            raise ValueError("zero forcing needs at least as many `antennas` as `groups`")
        return self


class Modulation(Section):
    """Association: the RAN delivers the highest step that the SINR reaches, in place of Shannon's rate."""

    sinr_db: Annotated[list[Number], Field(min_length=1)]
    bits_per_hz: list[Positive]

    @model_validator(mode="after")
    def _rising_steps(self) -> Self:
        rising = all(low < high for steps in (self.sinr_db, self.bits_per_hz) for low, high in pairwise(steps))
        if len(self.sinr_db) != len(self.bits_per_hz) or not rising:
            raise ValueError("give `sinr_db` and `bits_per_hz` as rising lists of the same length")
        return self


class Motion(Section):
    step_s: Annotated[Positive, Field(le=3600)] = 1.0
    walking_m_per_s: Annotated[Number, Field(ge=0, le=200)] = 1.4
    driving_m_per_s: Annotated[Number, Field(ge=0, le=200)] = 8.3
    driving_share: Share = 0.2
    mean_stay_s: Positive = 120.0
    """UEs leave at random after this long on average, and others arrive as often."""
    refused_handovers: Share = 0.0
    """The chance that the RAN refuses a handover."""


class Crowd(Section):
    """UEs that arrive together around one cell."""

    cell: str
    count: Annotated[int, Field(ge=1, le=MAX_UES)]
    radius_m: Annotated[Distance, Field(ge=1)] = 30.0
    from_step: Annotated[int, Field(ge=0)] = 0
    steps: Annotated[int, Field(ge=1)] = 60

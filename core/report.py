"""One network at one instant, as arrays: what every policy reads. `remora.reading` makes it from a request."""

from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, Self, TypeVar

import numpy as np

from remora.arrays import Bools, Floats, Ints
from remora.contract import Task
from remora.link_model import Link, LinkFit
from remora.radio import dbm_to_w, noise_dbm

NONE = -1  # In an array of cell or subchannel numbers: there is none.
LINK_FIELDS = ("path_loss_db", "doubt_db", "azimuth_deg", "elevation_deg", "allowed")  # Of a `Report`.
_link_shapes = attrgetter(*(f"{name}.shape" for name in LINK_FIELDS))


class _Columns:
    """Kernels check no bounds, so here and in `Report` arrays that do not fit each other are refused."""

    ids: list[str]

    def __post_init__(self) -> None:
        if len(set(map(len, vars(self).values()))) > 1:
            raise ValueError(f"each column of {type(self).__name__} needs an entry for each of the {len(self)} ids")

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True)
class Cells(_Columns):
    ids: list[str]
    is_macro: Bools
    can_mute: Bools  # False for a macro.
    muted: Bools  # The present state; False where it was not given.
    position_m: Floats  # [cell, 2], NaN where unknown.
    max_power_dbm: Floats
    carrier: Ints  # Equal numbers interfere.
    carrier_labels: list[str]  # "" where none was given.
    bandwidth_hz: Floats
    antennas: Ints
    max_layers: Ints
    antenna_rows: Ints  # NONE where unknown.
    azimuth_deg: Floats  # NaN where unknown.
    operating_power_w: Floats  # NaN where unknown, which only muting allows.
    backhaul_bps: Floats  # Infinite where there is no limit.
    max_ues: Ints
    nci: Ints  # NONE where unknown.

    @cached_property
    def max_power_w(self) -> Floats:
        return dbm_to_w(self.max_power_dbm)


@dataclass(frozen=True)
class Ues(_Columns):
    ids: list[str]
    ran_ids: list[str]
    position_m: Floats  # [ue, 2], NaN where unknown.
    serving: Ints  # The present state, or NONE.
    min_rate_bps: Floats  # Association: the floor. Muting: 0, unless a policy sets a target.
    subchannel: Ints  # NONE where the controller chooses.
    throughput_bps: Floats  # NaN where unknown.


Rows = TypeVar("Rows", Cells, Ues)


def _take(rows: Rows, order: Ints, **changed: Any) -> Rows:
    places, columns = order.tolist(), vars(rows) | changed
    taken: list[Any] = []
    for name in rows.__match_args__:
        column = columns[name]
        taken.append([column[i] for i in places] if type(column) is list else column.take(order, 0))
    return type(rows)(*taken)


def new_places(order: Ints) -> Ints:
    """Where each entry stands after `order` is applied. One more entry at the end takes NONE to NONE."""
    places = [NONE] * (len(order) + 1)
    for place, entry in enumerate(order.tolist()):
        places[entry] = place
    return np.array(places, np.int64)


@dataclass(frozen=True)
class Report:
    task: Task
    cells: Cells
    ues: Ues
    path_loss_db: Floats  # [ue, cell], infinite where the link is not heard.
    doubt_db: Floats  # [ue, cell], 0 where measured; else what to add to the loss for a pessimistic estimate.
    azimuth_deg: Floats  # [ue, cell], NaN where unknown.
    elevation_deg: Floats  # [ue, cell], NaN where unknown.
    allowed: Bools  # [ue, cell], False where a policy bars the cell from serving the UE. It still interferes.
    wake: Bools  # [cell], True where a cell must stay or come on: to be measured, or for UEs that cannot report.
    mute_state_given: bool
    noise_figure_db: float
    subchannels: int  # 1 for muting.
    min_rx_dbm: float | None
    rate_margin_db: float
    max_mean_loss: float
    min_edge_share: float
    link: Link | None = None  # As the request states it. None: unknown.
    link_fit: LinkFit | None = None  # What the network's feedback has shown. A stated link goes before it.
    warnings: tuple[str, ...] = ()
    cover_sets: Bools | None = None  # [set, cell]: of each, one cell must be on, for a place where UEs have been seen.

    def __post_init__(self) -> None:
        shape = len(self.ues.ids), len(self.cells.ids)
        if _link_shapes(self) != (shape,) * len(LINK_FIELDS) or self.wake.shape != shape[1:]:
            raise ValueError(f"a report's links must be [ue, cell] arrays of the shape {shape}, and `wake` [cell]")

    @cached_property
    def heard(self) -> Bools:
        """[ue, cell]"""
        return np.isfinite(self.path_loss_db)

    @property
    def serving_given(self) -> bool:
        return self.ues.serving.tolist().count(NONE) < len(self.ues)

    def with_muted(self, muted: Bools) -> Self:
        """As if it had given this present state [cell]."""
        return replace(self, cells=replace(self.cells, muted=muted), mute_state_given=True)

    @cached_property
    def usable(self) -> Bools:
        """[ue, cell]: the links that may serve."""
        return self.heard & self.allowed

    @cached_property
    def subchannel_hz(self) -> Floats:
        """[cell]"""
        return self.cells.bandwidth_hz / self.subchannels

    @cached_property
    def noise_dbm(self) -> Floats:
        """[cell]: over one subchannel for association, over the whole band for muting."""
        return noise_dbm(self.subchannel_hz, self.noise_figure_db)

    @property
    def kept_on(self) -> Bools:
        """[cell]: the cells that no answer may mute. Reports may be partial, so silence is no reason to mute."""
        return self._kept[0]

    @property
    def kept_muted(self) -> Bools:
        """[cell]: muted cells that nobody hears and nothing wakes. They stay as they are."""
        return self._kept[1]

    @cached_property
    def _kept(self) -> tuple[Bools, Bools]:
        from remora.keeping import kept  # Numba's import is slow, and reading the log needs none of it.

        cells = self.cells
        return kept(self.path_loss_db, self.allowed, self.ues.serving, cells.can_mute, cells.muted, self.wake)

    def reordered(self, ue_order: Ints, cell_order: Ints) -> Self:
        """The same network with its lists in another order. `ue_order` may also leave UEs out."""
        changed = {name: getattr(self, name).take(ue_order, 0).take(cell_order, 1) for name in LINK_FIELDS}
        changed["cells"], changed["wake"] = _take(self.cells, cell_order), self.wake.take(cell_order)
        changed["cover_sets"] = None if self.cover_sets is None else self.cover_sets.take(cell_order, 1)
        changed["ues"] = _take(self.ues, ue_order, serving=new_places(cell_order).take(self.ues.serving))
        return type(self)(*map((vars(self) | changed).get, self.__match_args__))  # type: ignore[arg-type]

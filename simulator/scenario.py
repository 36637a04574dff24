"""A scenario: the settings of a simulated RAN, from a TOML file or from code."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError, model_validator

from remora.contract import Limits, Radio, Task
from remora.errors import RemoraError
from remora.limits import MAX_CELLS, MAX_UES
from remora.reading import read_report
from remora.simulator.drop import Drop, new_drop
from remora.simulator.settings import (
    Backhaul,
    CellGroup,
    Channel,
    Crowd,
    Modulation,
    Motion,
    Population,
    Reports,
    Scheduler,
    Section,
)
from remora.simulator.terrain import Split, open_terrain

BUNDLED = Path(__file__).parent / "scenarios"


class Scenario(Section):
    name: str = "custom"
    description: str = ""
    task: Task
    radio: Radio
    limits: Limits = Limits()
    channel: Channel = Channel()
    cells: Annotated[list[CellGroup], Field(min_length=1)]
    ues: Population
    reports: Reports = Reports()
    scheduler: Scheduler = Scheduler()
    backhaul: Backhaul | None = None
    modulation: Modulation | None = None
    motion: Motion = Motion()
    crowd: Crowd | None = None

    def drop(self, seed: int, split: Split = "test") -> Drop:
        """One placing of the UEs, and of the cells that have no position. The splits share no seed and no point."""
        return new_drop(self, seed, split)

    def changed(self, **sections: Any) -> Self:
        """A copy with some settings changed: `scenario.changed(ues={"count": 20})`. Lists are replaced whole."""
        settings = self.model_dump()
        for key, value in sections.items():
            settings[key] = {**(settings.get(key) or {}), **value} if isinstance(value, dict) else value
        return self.model_validate(settings)

    @property
    def has_fixed_layout(self) -> bool:
        return self.channel.site is not None or all(group.x_m is not None for group in self.cells)

    def listed_cells(self) -> list[dict[str, Any]]:
        """The cells as a request lists them, before they are placed. A group of several numbers its ids from 1."""
        return [
            group.model_dump(exclude={"count", "height_m"}, exclude_defaults=True)
            | {"id": group.id if group.count == 1 else f"{group.id}-{number + 1}"}
            for group in self.cells
            for number in range(group.count)
        ]

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if sum(group.count for group in self.cells) > MAX_CELLS:
            raise ValueError(f"a network has at most {MAX_CELLS} cells")
        if self.ues.count + (self.crowd.count if self.crowd else 0) > MAX_UES:
            raise ValueError(f"a network has at most {MAX_UES} UEs, its crowd included")
        if self.task == "muting" and (self.backhaul or self.modulation or self.channel.fading):
            raise ValueError("[backhaul], [modulation] and `fading` are for association: muting has [scheduler]")
        cells = read_report({"task": self.task, "radio": self.radio, "cells": self.listed_cells(), "ues": []}).cells
        if self.crowd and self.crowd.cell not in cells.ids:
            raise ValueError(f"the crowd's cell {self.crowd.cell!r} is none of {', '.join(cells.ids)}")
        return self


def scenario_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.toml"))


def scenario_file(name_or_path: str | Path) -> Path:
    names = scenario_names()
    if str(name_or_path) in names:
        return BUNDLED / f"{name_or_path}.toml"
    if Path(name_or_path).is_file():
        return Path(name_or_path)
    near = difflib.get_close_matches(str(name_or_path).lower(), names, n=1)
    hint = f"Did you mean {near[0]}? " if near else ""
    raise RemoraError(f"No scenario or file is named {str(name_or_path)!r}. {hint}Bundled: {', '.join(names)}")


def load_scenario(name_or_path: str | Path) -> Scenario:
    """A bundled scenario by its name, or a TOML file. A site's file is looked for beside the scenario's."""
    path = scenario_file(name_or_path)
    try:
        scenario = Scenario.model_validate({"name": path.stem} | tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise RemoraError(f"{path} is not TOML in UTF-8: {error}") from None
    except ValidationError as error:
        raise RemoraError("\n  ".join([f"{path} is not a valid scenario:", *map(_explain, error.errors())])) from None
    site = scenario.channel.site
    if site and (path.parent / site).is_file():
        scenario = scenario.changed(channel={"site": str((path.parent / site).resolve())})
    open_terrain(scenario)  # A site that is missing, or has other cells, is refused now and not in mid-run.
    return scenario


def _explain(problem: Any) -> str:
    message = "no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
    place = ".".join(map(str, problem["loc"]))
    return f"{place}{': ' if place else ''}{message.removeprefix('Value error, ')}"

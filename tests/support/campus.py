"""A RAN with halls that only their own pico covers. A UE that has no cover cannot report."""

import math
from collections import Counter
from functools import cache

MACRO = {"id": "macro", "tier": "macro", "x_m": 0, "y_m": 0, "max_power_dbm": 46, "operating_power_w": 20.0}
PICOS = [
    {"id": id_, "x_m": x_m, "y_m": y_m, "max_power_dbm": 30, "operating_power_w": 20.0}
    for id_, x_m, y_m in (("east", 160, 0), ("north", 0, 160), ("west", -160, 0))
]
BANDWIDTH_HZ, SUBCHANNELS, NOISE_FIGURE_DB = 20e6, 24, 7
HALL_M = 15  # Each pico hangs in the middle of a round hall.
WALL_DB = {"own": 10, "other": 90}  # For a pico's signal on its way out, and for another cell's on its way in.
# Outdoors: near the macro, and where a pico is as strong as the macro, so that muting it pays.
YARD = {f"yard-{i}": (20.0 * i, -90.0) for i in range(2)}
YARD |= {
    f"edge-{cell['id']}-{i}": (0.85 * cell["x_m"] + 0.2 * i, 0.85 * cell["y_m"] + 0.2 * i)
    for cell in PICOS
    for i in range(3)
}


def hall(pico, count=3, name="guest"):
    """Positions by id."""
    (cell,) = (each for each in PICOS if each["id"] == pico)
    return {f"{name}-{pico}-{i}": (cell["x_m"] + 3.0 + i % 3 * 3, cell["y_m"] + 2.0 + i // 3) for i in range(count)}


@cache
def losses_db(at_m):
    """By cell id."""
    return {cell["id"]: _loss_db(cell, at_m) for cell in (MACRO, *PICOS)}


def _loss_db(cell, at_m):
    inside = [each for each in PICOS if math.dist(at_m, (each["x_m"], each["y_m"])) < HALL_M]
    wall_db = 0 if cell in inside else WALL_DB["other"] if inside else WALL_DB["own"] * (cell in PICOS)
    return round(30 + 36 * math.log10(math.dist(at_m, (cell["x_m"], cell["y_m"]))) + wall_db, 2)


class Campus:
    """It applies `changes`, but mutes no cell that has a UE. `gives` lists what it reports beside the links."""

    def __init__(self, controller, task, network, gives=("positions", "muted"), macro=True):
        self.controller, self.task, self.network, self.gives = controller, task, network, gives
        self.cells = [MACRO] * macro + PICOS
        self.positions_m, self.serving, self.muted, self.down = dict(YARD), {}, set(), set()
        self.waited = Counter()  # By UE: the steps in a row without the cover that all cells on would give.
        self.request = None

    def cover(self, at_m):
        """The cells that cover a position when they are on: down to 6 dB under the noise."""
        width_hz = BANDWIDTH_HZ / (SUBCHANNELS if self.task == "association" else 1)
        least_dbm = -174 + 10 * math.log10(width_hz) + NOISE_FIGURE_DB - 6
        covering = (cell for cell in self.cells if cell["max_power_dbm"] - losses_db(at_m)[cell["id"]] >= least_dbm)
        return {cell["id"] for cell in covering} - self.down

    def report(self):
        ues = []
        for id_, at_m in self.positions_m.items():
            heard = self.cover(at_m) - self.muted
            if self.serving.get(id_) not in heard:
                self.serving.pop(id_, None)
            if heard:
                links = {cell: loss_db for cell, loss_db in losses_db(at_m).items() if cell in heard}
                position = {"x_m": at_m[0], "y_m": at_m[1]} if "positions" in self.gives else {}
                ues.append({"id": id_, **position, "path_loss_db": links, "serving_cell": self.serving.get(id_)})
        cells = [cell | ({"muted": cell["id"] in self.muted} if "muted" in self.gives else {}) for cell in self.cells]
        radio = {"bandwidth_hz": BANDWIDTH_HZ, "subchannels": SUBCHANNELS, "noise_figure_db": NOISE_FIGURE_DB}
        radio["link"] = {"efficiency": 1}
        request = {"task": self.task, "network": self.network, "radio": radio, "limits": {"max_mean_loss": 1}}
        return request | {"cells": cells, "ues": ues}

    def step(self):
        self.request = self.report()
        answer = self.controller.decide(self.request)
        for change in answer["changes"]:
            if change["action"] == "wake":
                self.muted.discard(change["cell"])
            elif change["action"] == "hand_over":
                self.serving[change["ue"]] = change["cell"]
            elif change["cell"] not in map(self.serving.get, self.positions_m):
                self.muted.add(change["cell"])
        covers = {ue: self.cover(at_m) for ue, at_m in self.positions_m.items()}
        self.waited = Counter(
            {ue: self.waited[ue] + 1 for ue, cells in covers.items() if cells and cells <= self.muted}
        )
        return answer

    def patterns(self, steps):
        """The muted cells after each of so many steps."""
        return [self.step() and frozenset(self.muted) for _ in range(steps)]

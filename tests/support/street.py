"""Small requests for the service's tests, and a RAN that follows the answers."""

import math

from remora.contract import Answer
from remora.models import catalog
from remora.reading import read_report
from remora.service.examples import street
from remora.wire import read_action

TASKS = ("association", "muting")


def request(task, network="default", cells=3, ues=5, **more):
    body = street(task, cells, ues) | {"network": network} | more
    for number, cell in enumerate(body["cells"]):
        cell["nci"] = 100 + number
    return body


def feedback(answer, bps=1e6, **more):
    ues = [{"id": each["ue"], "throughput_bps": bps} for each in answer["assignments"]]
    return {"decision_id": answer["decision_id"], "ues": ues} | more


def sound_feedback(body, answer):
    """What the shipped model expects of the answer, and so no sign of harm however often it comes."""
    report = read_report(body)
    action = read_action(report, Answer.model_validate(answer))
    throughput_bps = catalog.shipped(catalog.DEFAULT_MODEL[report.task]).predict(report, action).tolist()
    ues = [{"id": ue, "throughput_bps": bps} for ue, bps in zip(report.ues.ids, throughput_bps, strict=True)]
    return {"decision_id": answer["decision_id"], "ues": ues}


def serving(answer):
    return {each["ue"]: each["cell"] for each in answer["assignments"]}


class StreetRan:
    """Cells 150 m apart. It reports its present state, and no link to a muted cell or one out of earshot."""

    def __init__(self, controller, task, network, positions_m, cells=3, earshot_db=200, with_positions=True):
        self.controller, self.positions_m, self.earshot_db = controller, dict(positions_m), earshot_db
        self.base = request(task, network, cells, ues=0)
        self.base["radio"]["subchannels"] = 24
        self.muted, self.serving, self.with_positions = set(), {}, with_positions

    def report(self):
        def ue(id_, x_m, y_m):
            on = [cell for cell in self.base["cells"] if cell["id"] not in self.muted]
            links = {cell["id"]: 30 + 36 * math.log10(math.hypot(x_m - cell["x_m"], y_m)) for cell in on}
            heard = {cell: loss_db for cell, loss_db in links.items() if loss_db < self.earshot_db}
            position = {"x_m": x_m, "y_m": y_m} if self.with_positions else {}
            return {"id": id_, **position, "path_loss_db": heard, "serving_cell": self.serving.get(id_)}

        cells = [cell | {"muted": cell["id"] in self.muted} for cell in self.base["cells"]]
        return self.base | {"cells": cells, "ues": [ue(id_, *at_m) for id_, at_m in self.positions_m.items()]}

    def step(self, refused=()):
        """Applies the answer's changes one by one, but for the handovers of the UEs named, and returns the answer."""
        answer = self.controller.decide(self.report())
        for change in answer["changes"]:
            if change["action"] == "wake":
                self.muted.remove(change["cell"])
            elif change["action"] == "hand_over" and change["ue"] not in refused:
                assert change["cell"] not in self.muted
                self.serving[change["ue"]] = change["cell"]
            elif change["action"] == "mute" and change["cell"] not in map(self.serving.get, self.positions_m):
                self.muted.add(change["cell"])
        return answer

    def settle(self):
        for _ in range(12):
            if not (answer := self.step())["changes"]:
                return answer
        raise AssertionError("a network that stands still keeps getting changes")

import subprocess
import sys
from pathlib import Path

SCRIPT = """
import gc, sys, time
import orjson
from numba.core.dispatcher import Dispatcher
from remora.service.app import create_app
from remora.service.controller import Call
from remora.service.settings import Settings

app = create_app(Settings("sqlite:///never-opened.db", explore=0.5))
controller = app.state.controller
app.state.keeper.rehearse()
print("torch" in sys.modules)

from dataclasses import replace
from remora.action import Measurement, Outcome
from remora.models.units import wrong_unit
from remora.reading import read_report
from remora.service.calibrator import fitting
from support.association import extreme_network
from support.muting_networks import random_report
from support.street import TASKS, request

def signatures():
    kernels = [each for each in gc.get_objects() if isinstance(each, Dispatcher)]
    return {(each.__name__, str(key)) for each in kernels for key in each.overloads}

before = signatures()
reports = [*map(random_report, range(200)), *map(extreme_network, range(60))]
reports += [read_report(request(task, cells=c, ues=u)) for task in TASKS for c, u in ((1, 0), (1, 1), (2, 1), (20, 90))]
for report in reports:
    call = Call(b"{}", "n", None, None, True, report, time.perf_counter())
    model, known = controller.roster.active("n", report.task)[0], controller.calibrator.copy(call.slot)
    for answering in (model, None):
        answer, _ = controller.answer(call, controller.rem.map.visit("n", report).complete, answering, known)
        assert (answer["source"] == "fallback") == (answering is None), answer["warnings"]
    action = model.propose(report)
    outcome = Outcome(action, Measurement(model.predict(report, action), action.assigned), None)
    wrong_unit(report, outcome)
    if fit := fitting(report.task).fit(fitting(report.task).samples(report, outcome), 20):
        model.rank(replace(report, link=None, link_fit=fit))
print(sorted(signatures() - before))
"""


def test_once_ready_the_controller_has_no_torch_and_no_request_waits_for_the_compiler():
    ran = subprocess.run([sys.executable, "-c", SCRIPT], cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert ran.stdout.splitlines() == ["False", "[]"], ran.stderr

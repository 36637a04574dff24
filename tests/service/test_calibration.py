"""The link is learnt from feedback as it comes, and lasting harm brings the safe baseline."""

import json
from dataclasses import replace
from itertools import count

import pytest
from typer.testing import CliRunner

from remora.cli.main import build_app
from remora.contract import Answer
from remora.simulator.scenario import load_scenario
from remora.wire import read_action, write_measurement
from support.controller import until

SCENARIOS = {"muting": "oldtown-other-ran", "association": "hetnet-mcs"}


class Ran:
    """A RAN with a modulation ceiling, on a new drop at each step."""

    def __init__(self, network, task, link=None):
        self.slot, self.link = {"network": network, "task": task}, link
        self.drops = (load_scenario(SCENARIOS[task]).drop(seed, "train") for seed in count())

    def ask(self, controller):
        self.drop = next(self.drops)
        request = self.drop.request(network=self.slot["network"])
        return controller.decide(request | {"radio": request["radio"] | {"link": self.link}})

    def step(self, controller, garble=lambda measurement: measurement, feedback_to=None):
        """The answers to the report and to the feedback."""
        answer = self.ask(controller)
        measurement = self.drop.measure(read_action(self.drop.report, Answer.model_validate(answer)), draws=2)
        feedback = {"decision_id": answer["decision_id"]} | write_measurement(self.drop.report, garble(measurement))
        response = (feedback_to or controller).post("/feedback", feedback)
        assert response.status_code == 200, response.text
        return answer, response.json()

    def shown(self, controller):
        return controller.http.get("/link", params=self.slot).json()

    def teach(self, controller, feedbacks, **step):
        before = self.shown(controller)["feedbacks"]
        for _ in range(feedbacks):
            self.step(controller, **step)
        until(lambda: self.shown(controller)["feedbacks"] == before + feedbacks)


def disconnected(measurement):
    return replace(measurement, connected=measurement.connected & False, throughput_bps=0 * measurement.throughput_bps)


def scaled(factor):
    return lambda measurement: replace(measurement, throughput_bps=factor * measurement.throughput_bps)


def remora(*arguments):
    return CliRunner().invoke(build_app(), arguments, catch_exceptions=False).stdout


def test_replicas_share_one_fit_that_outlives_them_and_can_be_reset(serve, db_url):
    one, other, ran = serve(db_url), serve(db_url), Ran("lab/1", "muting")
    assert ran.ask(one)["link"] == "unknown" and ran.shown(one)["link"] is None
    for _ in range(15):
        ran.step(one, feedback_to=other)
        ran.step(other, feedback_to=one)
    until(lambda: ran.shown(one)["feedbacks"] == 30)
    assert ran.shown(other)["link"]["max_bits_per_hz"] == pytest.approx(7.4, rel=0.1)
    assert json.loads(remora("link", "show", "--db", db_url, "--json")) == [ran.shown(other)]
    assert "lab/1" in remora("link", "show", "--db", db_url)

    one.stop()
    assert ran.ask(one.start())["link"] == "fitted"
    assert Ran("lab/2", "muting").ask(one)["link"] == Ran("lab/1", "association").ask(one)["link"] == "unknown"
    remora("link", "reset", "--db", db_url, "--network", "lab/1")
    until(lambda: ran.ask(one)["link"] == ran.ask(other)["link"] == "unknown")


@pytest.mark.parametrize("task", SCENARIOS)
def test_each_task_learns_its_link_and_the_route_resets_it(controller, network, task):
    ran = Ran(network, task)
    ran.teach(controller, 25)
    answer = ran.ask(controller)
    assert (answer["link"], answer["source"], answer["warnings"]) == ("fitted", "model", [])
    assert controller.http.delete("/link", params=ran.slot).json()["feedbacks"] == 0
    assert ran.ask(controller)["link"] == "unknown"


def test_a_decision_is_stored_with_the_fit_that_it_used(serve, sqlite_url):
    from remora.rem_store.rem import Rem

    controller, ran = serve(sqlite_url), Ran("lab", "muting")
    ran.teach(controller, 3)
    with Rem.open(sqlite_url) as rem:
        stored = rem.log.get(ran.ask(controller)["decision_id"])
        assert stored.report.link_fit == rem.calibrations.get("lab", "muting").fit is not None


def test_feedback_that_contradicts_a_stated_link_gets_a_warning_and_a_true_one_gets_none(controller, network):
    true = Ran(f"{network}-true", "muting", {"max_bits_per_hz": 7.4})
    true.teach(controller, 30)
    assert [each["warnings"] for each in true.step(controller)] == [[], []]
    false = Ran(network, "muting", {"efficiency": 1})
    false.teach(controller, 30)
    answer, told = false.step(controller)
    assert answer["link"] == "stated"
    assert "contradicts `radio.link`" in answer["warnings"][0] and told["warnings"] == answer["warnings"]


@pytest.mark.parametrize("task", SCENARIOS)
def test_lasting_harm_brings_the_safe_baseline_until_it_mends(serve, sqlite_url, task):
    controller, ran = serve(sqlite_url), Ran("lab", task)
    ran.teach(controller, 15)
    fit = ran.shown(controller)["link"]
    until(lambda: ran.step(controller, disconnected)[0]["source"] == "fallback", pause_s=0)
    answer, told = ran.step(controller, disconnected)
    assert answer["muted_cells"] == [] and answer["assignments"]
    assert "lost their connection" in answer["warnings"][0] and "lost their connection" in told["warnings"][0]
    assert (ran.shown(controller)["safe_baseline"], ran.shown(controller)["link"]) == ("disconnected", fit)
    assert controller.wait_for("the safe baseline answers")["network"] == "lab"
    assert controller.metric("remora_harmful_feedback_total", task=task, cause="disconnected") >= 12
    until(lambda: controller.metric("remora_safe_baseline_answers_total", task=task) == 2)
    assert Ran("other", task).ask(controller)["source"] == "model"

    until(lambda: ran.step(controller)[0]["source"] == "model", pause_s=0)
    assert ran.ask(controller)["warnings"] == [] and controller.wait_for("the model answers again")


def test_measurements_that_stay_far_from_a_stated_link_bring_the_safe_baseline(controller, network):
    ran = Ran(network, "muting", {"max_bits_per_hz": 1})
    until(lambda: ran.step(controller)[0]["source"] == "fallback", pause_s=0)
    assert ran.shown(controller)["safe_baseline"] == "far_from_prediction"


@pytest.mark.parametrize("task", SCENARIOS)
def test_a_fit_that_the_ran_has_left_far_behind_starts_again(controller, network, task):
    ran = Ran(network, task)
    ran.teach(controller, 40, garble=scaled(2))
    ran.teach(controller, 11, garble=scaled(0.7))
    until(lambda: ran.step(controller, scaled(0.7)) and ran.shown(controller)["feedbacks"] < 40, pause_s=0)
    until(lambda: ran.step(controller, scaled(0.7))[0]["source"] == "model", pause_s=0)
    assert ran.shown(controller)["error"] < 0.3


def test_the_safe_baseline_meets_the_floors_that_a_false_stated_link_misses(controller, network):
    ran = Ran(network, "association", {"efficiency": 1})
    until(lambda: ran.step(controller)[0]["source"] == "fallback", pause_s=0)
    assert ran.shown(controller)["safe_baseline"] == "under_floor"
    until(lambda: ran.step(controller)[0]["source"] == "model", pause_s=0)


@pytest.mark.parametrize("task", SCENARIOS)
@pytest.mark.parametrize(("unit", "unit_bps"), [("bytes/s", 8), ("kbit/s", 1e3), ("Mbit/s", 1e6)])
def test_a_wrong_unit_is_named_at_once_and_teaches_nothing(controller, network, task, unit, unit_bps):
    ran = Ran(network, task)
    assert f"looks like {unit}" in ran.step(controller, scaled(1 / unit_bps))[1]["warnings"][0]
    until(lambda: ran.step(controller, scaled(1 / unit_bps))[0]["source"] == "fallback", pause_s=0)
    shown = ran.shown(controller)
    assert (shown["feedbacks"], shown["link"], shown["safe_baseline"]) == (0, None, "wrong_unit")

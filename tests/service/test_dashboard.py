import json
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from remora.models import catalog
from remora.rem_store.registry import ModelEntry
from remora.rem_store.rem import Rem
from remora.service.examples import ASSOCIATION, street
from support import records
from support.browser import chromium
from support.controller import until

MARKUP = "<img src=x onerror=alert(1)>&amp;\"'/#?"


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    """Fails the test on a script's error, or on a call to another machine."""
    faults = []
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        yield page
    assert faults == []


def step(controller, request, throughput_bps, **more):
    answer = controller.decide(request)
    ues = [{"id": ue["id"], "throughput_bps": throughput_bps} for ue in request["ues"]]
    assert controller.post("/feedback", {"decision_id": answer["decision_id"], "ues": ues} | more).status_code == 200
    return answer


def visit(page, controller, network, task):
    page.goto(f"{controller.url}/#{urlencode({'network': network, 'task': task})}")


def plotted(page, chart):
    script = "id => Chart.getChart(id).data.datasets.map(({label, data}) => [label, data.map(({y}) => y)])"
    return dict(page.evaluate(script, chart))


def test_it_follows_a_live_network_and_marks_a_promotion(page, controller, network):
    request = street("muting", 4, 20) | {"network": network}
    step(controller, request, 12e6, baseline_reward=10e6)
    visit(page, controller, network, "muting")
    expect(page.locator("#figures")).to_contain_text("12 Mbit/s")
    expect(page.locator("#figures")).to_contain_text("+20.0%")
    expect(page.locator("#heat-high")).to_contain_text("dBm")

    weights = catalog.to_bytes(catalog.shipped("rem-dqn"), "retrained")
    version, scores = catalog.version_of(weights), {"reason": "It predicts better."}
    with Rem.open(controller.db_url) as rem:
        entry = ModelEntry(
            network=network, task="muting", name="retrained", version=version, verdict="promoted", scores=scores
        )
        rem.registry.add(entry, weights)
        rem.registry.promote(network, "muting", version)
    step(controller, request, 18e6, baseline_reward=10e6)
    expect(page.locator("#recent tbody tr")).to_have_count(2)
    expect(page.locator("#models article").first).to_contain_text(f"retrained {version}promotedactive")
    expect(page.locator("#models")).to_contain_text("It predicts better.")
    lines = plotted(page, "reward")
    assert (lines["Remora"], lines["The RAN's baseline"]) == ([12e6, 15e6], [10e6, 10e6])
    assert "Model change" in lines

    page.select_option("#span", "all")
    expect(page.locator("#reward-title")).to_contain_text("sampled")
    assert plotted(page, "reward")["Remora"] == [12e6, 18e6]


def test_a_decision_opens_and_ids_stay_text(page, controller, network):
    cells = [ASSOCIATION["cells"][0] | {"id": name} for name in (MARKUP, f"idle {MARKUP}")]
    ues = [{"id": f"ue {MARKUP}", "path_loss_db": {MARKUP: 100, f"idle {MARKUP}": 130}}]
    step(controller, ASSOCIATION | {"network": network + MARKUP, "cells": cells, "ues": ues}, 1e5)
    visit(page, controller, network + MARKUP, "association")
    expect(page.locator("#network option:checked")).to_have_text(f"{network}{MARKUP} · association")
    expect(page.locator("#map-note")).to_be_visible()
    page.locator("#recent tbody tr").click()
    for text in (f"ue {MARKUP}", f"Muted: idle {MARKUP}", "Best candidates", "100 kbit/s"):
        expect(page.locator("dialog")).to_contain_text(text)
    page.get_by_text("The request as sent").click()
    expect(page.locator("dialog pre")).to_contain_text('"subchannels": 3')
    assert page.locator("img").count() == 1  # The logo.


def test_a_link_with_the_token_signs_in_to_an_empty_rem(page, serve, sqlite_url):
    controller = serve(sqlite_url, token="secret")
    page.goto(f"{controller.url}/?token=secret")
    expect(page.locator("#empty")).to_contain_text("No decisions yet")
    assert "secret" not in page.url
    controller.decide(street("muting", 2, 0))
    expect(page.locator("#recent tbody tr")).to_have_count(1)
    controller.stop()
    expect(page.locator("#status")).to_have_text("The controller is not answering")


def test_another_sites_page_can_neither_read_nor_post(browser, controller, network):
    request = street("muting", 2, 2) | {"network": network}
    script = """async ([url, body]) => {
        await fetch(`${url}/decide`, {method: "POST", mode: "no-cors", body}).catch(() => {});
        const posted = fetch(`${url}/decide`, {method: "POST", headers: {"Content-Type": "application/json"}, body});
        return (await Promise.allSettled([posted, fetch(`${url}/dashboard/networks`)])).map(({status}) => status);
    }"""
    with browser.new_page() as page:
        page.goto(f"http://localhost:{controller.port}/ric/v1/health/alive")  # To a browser, another site.
        assert page.evaluate(script, [controller.url, json.dumps(request)]) == ["rejected"] * 2
    assert network not in controller.http.get("/dashboard/networks").text


def test_what_it_reads_does_not_grow_with_the_log(serve, db_url):
    request = street("muting", 2, 2) | {"network": "lab"}
    with Rem.open(db_url) as rem:
        rem.log.write([records.row(request) for _ in range(400)])
    query = {"network": "lab", "task": "muting", "span": "all"}
    http = serve(db_url).http
    overview = until(lambda: (response := http.get("/dashboard/overview", params=query)).is_success and response.json())
    assert overview["totals"]["decisions"] == 400
    assert [len(overview[span]["created_at_s"]) for span in ("latest", "all")] == [300, 80]

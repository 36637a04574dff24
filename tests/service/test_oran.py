import json
import re
import shutil
import subprocess
from importlib.metadata import version

import httpx
import jsonschema

from remora.service.oran import DESCRIPTOR
from remora.service.settings import Settings
from support.controller import until
from support.postgres import free_port
from support.street import feedback, request


def test_the_descriptor_describes_this_release_and_fits_its_schema(controller):
    (entry,) = controller.http.get("/ric/v1/config").json()
    assert entry["metadata"] == {"xappName": "remora", "configType": "json"}
    served, shipped = json.loads(entry["config"]), json.loads(DESCRIPTOR.read_text())
    schema = json.loads(DESCRIPTOR.with_name("schema.json").read_text())
    for descriptor in (served, shipped):
        jsonschema.validate(descriptor["controls"], schema, jsonschema.Draft7Validator)
    assert shipped["controls"] == {name: getattr(Settings, name) for name in schema["properties"]}
    assert served["version"] == served["containers"][0]["image"]["tag"] == version("remora")
    for probe in ("livenessProbe", "readinessProbe"):
        assert controller.http.get(served[probe]["httpGet"]["path"]).status_code == 200


def test_the_descriptor_keeps_the_rules_of_o_ran_scs_onboarder():
    """Those of `xapp_schema.py` in ric-plt/appmgr that bear on our sections."""
    descriptor = json.loads(DESCRIPTOR.read_text())
    (container,), (port,) = descriptor["containers"], descriptor["messaging"]["ports"]
    assert isinstance(descriptor.get("metrics", {}), dict)
    assert re.fullmatch(r"\d+\.\d+\.\d+", descriptor["version"])
    assert re.fullmatch(r"[\w.-]+\.[a-z]+(:\d+)?", container["image"]["registry"])
    assert port["container"] == container["name"]
    for probe in descriptor["livenessProbe"], descriptor["readinessProbe"]:
        assert probe.keys() == {"httpGet", "initialDelaySeconds", "periodSeconds"}
        assert probe["httpGet"]["port"] == port["port"] == Settings.port


def test_no_name_that_a_caller_chooses_adds_a_series(controller, network):
    def series():
        return {line.rpartition(" ")[0] for line in controller.http.get("/ric/v1/metrics").text.splitlines()}

    before = series()
    controller.post("/feedback", feedback(controller.decide(request("muting", network))))
    controller.http.get(f"/{network}")
    assert series() == before


def test_a_real_prometheus_scrapes_the_metrics_with_the_token(serve, sqlite_url, tmp_path):
    assert shutil.which("prometheus"), "this test needs Prometheus: `make test` installs it"
    controller, body = serve(sqlite_url, token="scraper"), request("muting")
    body["ues"][0] = {"id": "silent"}
    answers = [controller.decide(body) for _ in range(4)]
    controller.post("/feedback", feedback(answers[0], bps=2.5e6))
    subprocess.run(["promtool", "check", "metrics"], input=controller.http.get("/ric/v1/metrics").content, check=True)

    job = {"job_name": "remora", "metrics_path": "/ric/v1/metrics", "authorization": {"credentials": "scraper"}}
    job |= {"scrape_interval": "200ms", "static_configs": [{"targets": [f"127.0.0.1:{controller.port}"]}]}
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--web.listen-address={address}", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]

    def query(expression):
        try:
            reply = httpx.get(f"http://{address}/api/v1/query", params={"query": expression}, trust_env=False)
        except httpx.TransportError:
            return []
        return [float(each["value"][1]) for each in reply.json()["data"]["result"]] if reply.is_success else []

    def latest(selector):
        return until(lambda: query(selector), patience_s=90, pause_s=0.25)

    with subprocess.Popen(["prometheus", *flags], cwd=tmp_path, stderr=subprocess.DEVNULL) as prometheus:
        try:
            assert latest('remora_decisions_total{task="muting", source="model"}') == [4]
            assert latest('remora_unmet_ues_total{task="muting", reason="no_links"}') == [4]
            assert latest('remora_decision_seconds_count{task="muting"}') == [4]
            assert latest("sum(remora_feedback_total) / sum(remora_decisions_total)") == [0.25]
            assert latest("sum(remora_reward_sum) / sum(remora_reward_count)") == [2.5e6]
            assert latest(f'remora_active_model{{version="{answers[0]["model"]["version"]}"}}') == [1]
        finally:
            prometheus.kill()

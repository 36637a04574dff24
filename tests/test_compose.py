"""The Compose file's own commands, as local processes on a real PostgreSQL that asks for the password."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import yaml

from support.controller import until
from support.postgres import Postgres, free_port

SERVICES = yaml.safe_load((Path(__file__).parents[1] / "docker-compose.yml").read_text())["services"]


class Deployment(ExitStack):
    """Stands in for the engine: the volume is a folder, every host is loopback, and the waits are short."""

    def __init__(self, folder):
        super().__init__()
        self.folder, port = folder, str(free_port())
        self.url = f"http://127.0.0.1:{port}"
        self.stand_ins = {"${REMORA_PORT:-8080}": port, "8080": port, "/secrets": str(folder / "secrets")}
        self.stand_ins |= {"0.0.0.0": "127.0.0.1", "//controller": "//127.0.0.1"}

    def local(self, text):
        return re.sub("|".join(map(re.escape, self.stand_ins)), lambda found: self.stand_ins[found[0]], text)

    def start(self, name, command=None, *overrides):
        program, *arguments = map(self.local, command or SERVICES[name]["command"])
        programs = {"remora": [sys.executable, "-m", "remora.cli"], "python": [sys.executable]}
        environment = os.environ | {key: self.local(value) for key, value in SERVICES[name]["environment"].items()}
        log = self.enter_context((self.folder / f"{name}.log").open("a"))
        process = subprocess.Popen(
            [*programs[program], *arguments, *overrides], env=environment, stdout=log, stderr=log
        )
        self.enter_context(process)
        self.callback(process.terminate)
        return process


def test_only_the_controller_publishes_a_port_and_only_on_loopback():
    published = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert published == {"controller": ["127.0.0.1:${REMORA_PORT:-8080}:8080"]}


def test_the_image_is_built_once_by_a_service_that_all_others_wait_for_and_is_never_pulled():
    def awaited(name):
        return {name}.union(*map(awaited, SERVICES[name]["depends_on"]))

    (builder,) = (name for name, service in SERVICES.items() if "build" in service)
    ours = [name for name, service in SERVICES.items() if service["image"] == SERVICES[builder]["image"]]
    assert len(ours) == len(SERVICES) - 1
    assert all(builder in awaited(name) and SERVICES[name]["pull_policy"] == "never" for name in ours)


def test_the_services_close_both_loops_behind_a_token_and_retrain(tmp_path):
    with Deployment(tmp_path) as compose:
        assert [compose.start("secrets").wait() for _ in range(2)] == [0, 0]
        (link,) = set(re.findall(r"http\S+", (tmp_path / "secrets.log").read_text()))  # The same on each start.
        assert {path.stat().st_mode & 0o777 for path in (tmp_path / "secrets").iterdir()} == {0o600}

        password_file = compose.local(SERVICES["postgres"]["environment"]["POSTGRES_PASSWORD_FILE"])
        postgres = compose.enter_context(Postgres(password=Path(password_file).read_text()))
        compose.stand_ins["postgres:5432/remora"] = postgres.new_database().partition("@")[2]

        compose.start("controller", None, "--commit-wait-ms", "30000")
        health_check = SERVICES["controller"]["healthcheck"]["test"][1:]
        until(lambda: compose.start("controller", health_check).wait() == 0, patience_s=240, pause_s=0.5)
        browser = compose.enter_context(httpx.Client(base_url=compose.url, follow_redirects=True, trust_env=False))
        assert browser.get("/dashboard/networks").status_code == 401
        assert "<title>Remora</title>" in browser.get(link).text

        steps = {"muting-ran": "5", "association-ran": "400"}
        rans = [compose.start(name, None, "--interval-s", "0", "--steps", count) for name, count in steps.items()]
        assert [ran.wait() for ran in rans] == [0, 0]
        jobs = [compose.start(name) for name in ("muting-retraining", "association-retraining")]

        def overviews():
            return [
                browser.get("/dashboard/overview", params=each).json()
                for each in browser.get("/dashboard/networks").json()
            ]

        assert sorted(overview["totals"]["rewards"] for overview in overviews()) == [5, 400]
        until(lambda: any(overview["models"] for overview in overviews()), patience_s=240, pause_s=1)
        assert [job.poll() for job in jobs] == [None, None]

"""A real `remora serve` process on a free loopback port."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

POST_HEAD = "POST /decide HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
PATIENCE_S = 240  # A cold Numba cache on a busy machine.


def until(condition, patience_s=30, pause_s=0.05):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {patience_s} s: {condition}"
        time.sleep(pause_s)
    return value


class Controller:
    """Use as a context manager: `with Controller(db_url, "--explore", "0.8") as controller: controller.url`.

    A busy test machine can stall a commit, so unless `patient` is false the controller waits long for each.
    A restart keeps the port.
    """

    def __init__(self, db_url, *flags, token=None, env=None, patient=True, port=0):
        self.db_url, self.flags, self.token, self.port = db_url, flags, token, port
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("REMORA_")}
        self.env |= ({"REMORA_COMMIT_WAIT_MS": "30000"} if patient else {}) | (env or {})
        self.env |= {"REMORA_TOKEN": token} if token else {}
        self.folder = tempfile.TemporaryDirectory(prefix="remora-serve-")
        self.log_path = Path(self.folder.name) / "log"
        self.log_path.touch()
        self.process = self.url = self.http = None

    def spawn(self, arguments):
        with self.log_path.open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-m", "remora.cli", *arguments], stdout=log, stderr=log, env=self.env
            )

    def launch(self):
        """Returns once the port is open, which is before the controller is ready."""
        self.log_path.write_bytes(b"")
        self.process = self.spawn(["serve", "--db", self.db_url, "--port", str(self.port), *self.flags])
        url = self.wait_for("listening")["url"]
        self.port = int(url.rpartition(":")[2])
        self.url = f"http://127.0.0.1:{self.port}"
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        self.http = self.http or httpx.Client(
            base_url=self.url, headers=headers, timeout=60, trust_env=False, verify=False
        )
        return self

    def start(self):
        self.launch().wait_for("ready")
        return self

    def wait_for(self, event):
        def found():
            exited = self.process.poll() is not None
            lines = [line for line in self.logs() if line["event"] == event]
            assert lines or not exited, f"the controller exited:\n{self.log_path.read_text()}"
            return lines

        return until(found, PATIENCE_S)[0]

    def logs(self):
        return [json.loads(line) for line in self.log_path.read_text().split("\n")[:-1] if line.startswith("{")]

    def post(self, path, body):
        """Sends NaN and Infinity as Python writes them, and bytes as they are."""
        content = body if isinstance(body, bytes) else json.dumps(body)
        return self.http.post(path, content=content, headers={"Content-Type": "application/json"})

    def decide(self, request):
        response = self.post("/decide", request)
        assert response.status_code == 200, response.text
        return response.json()

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.http.get("/ric/v1/metrics").text)
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def memory_bytes(self, kind="VmRSS"):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(f"{kind}:")[2].split()[0]) * 1024

    def stop(self, how=signal.SIGTERM):
        """The exit status."""
        self.process.send_signal(how)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(60)
        self.process.kill()
        return self.process.wait()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *exception):
        self.close()

    def close(self):
        if self.process:
            self.stop()
        if self.http:
            self.http.close()
        self.folder.cleanup()

"""A controller in a real process that is forked from a warm one, and so starts in a tenth of the time."""

import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

from support.controller import Controller

CONTEXT = multiprocessing.get_context("forkserver")
LATE_IMPORTS = [
    "alembic.command",
    "psycopg",
    "pytest",
    "remora.service.server",
    "uvicorn.protocols.http.auto",
]
CONTEXT.set_forkserver_preload([__name__, *LATE_IMPORTS, "support.warm"])


def _serve(arguments, env, log_path, prepare):
    from remora.cli.main import main

    log = os.open(log_path, os.O_WRONLY | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["remora", *arguments]
    exec(prepare, {})
    main()


class Process(CONTEXT.Process):
    """With the methods of `subprocess.Popen` that `Controller` uses."""

    def poll(self):
        return self.exitcode

    def send_signal(self, number):
        if self.is_alive():
            os.kill(self.pid, number)

    def wait(self, timeout=None):
        self.join(timeout)
        if self.exitcode is None:
            raise subprocess.TimeoutExpired("remora serve", timeout)
        return self.exitcode

    def kill(self):
        self.send_signal(signal.SIGKILL)


class ForkedController(Controller):
    """`prepare` is Python code that runs in the new process first, to plant a fault."""

    prepare = ""

    def spawn(self, arguments):
        process = Process(target=_serve, args=(arguments, self.env, self.log_path, self.prepare), daemon=True)
        with patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parents[1])):  # For the fork server's import.
            process.start()
        return process

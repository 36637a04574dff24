"""A private PostgreSQL server on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def program(name):
    """Debian keeps the server's programs off the PATH."""
    search = os.pathsep.join([*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))), os.environ["PATH"]])
    found = shutil.which(name, path=search)
    assert found, f"the tests need PostgreSQL's {name}: `make test` installs it, or see docs/development.md"
    return found


class Postgres:
    """Use as a context manager. `parent` is where the data folder goes."""

    def __init__(self, parent=None, password=None):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="remora-pg-", dir=parent))
        self.user = "postgres" if os.geteuid() == 0 else None  # The server refuses to run as root.
        if self.user:
            shutil.chown(self.folder, self.user)
        (self.folder / "password").write_text(password or "")
        access = ["-A", "scram-sha-256", "--pwfile", "password"] if password else ["-A", "trust"]
        self.password = password
        self.run("initdb", "-U", "remora", *access, "-E", "UTF8", "--no-locale", "--no-sync")

    def run(self, name, *arguments, check=True):
        command = [program(name), "-D", str(self.folder / "data"), *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=check, stdout=subprocess.DEVNULL)

    def start(self, durable=False):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} -c fsync={'on' if durable else 'off'}"
        self.run("pg_ctl", "-o", options, "-l", str(self.folder / "log"), "-w", "start")

    def stop(self, mode="immediate"):
        self.run("pg_ctl", "-m", mode, "-w", "stop", check=False)

    def pids(self):
        """The postmaster, then its children."""
        master = (self.folder / "data" / "postmaster.pid").read_text().split()[0]
        children = subprocess.run(["pgrep", "-P", master], capture_output=True, text=True).stdout
        return [int(pid) for pid in (master, *children.split())]

    def new_database(self, encoding="UTF8"):
        name = f"rem_{uuid.uuid4().hex[:12]}"
        server = f"postgresql://remora@127.0.0.1:{self.port}/postgres"
        with psycopg.connect(server, password=self.password, autocommit=True) as db:
            db.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
        return f"postgresql+psycopg://remora@127.0.0.1:{self.port}/{name}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder)

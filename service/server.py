"""The controller as a process: its socket, its logs and its signals."""

import ctypes
import gc
import os
import platform
import signal
import socket
import sys
import threading

import uvicorn

from remora.errors import RemoraError
from remora.service.connections import KEEP_ALIVE_S, Connection, Listener
from remora.service.logs import configure_logs, log
from remora.service.settings import Settings

DRAIN_S = 20  # Ours: within the 30 s that Kubernetes waits before it kills.
EXIT_WAIT_S = 1
SWITCH_INTERVAL_S = 0.0005  # Python's 5 ms would let a large request's thread hold up the event loop at every turn.
MALLOC_OPTIONS = {-8: 1, -3: 2**20, -1: 2**23}  # glibc's M_ARENA_MAX, M_MMAP_THRESHOLD and M_TRIM_THRESHOLD.
HEADERS = [("X-Frame-Options", "DENY"), ("X-Content-Type-Options", "nosniff"), ("Referrer-Policy", "same-origin")]


def serve(settings: Settings) -> None:
    """Returns after SIGTERM or SIGINT, once the requests in flight are answered."""
    listener = _listen(settings.host, settings.port)
    configure_logs(settings.log_level)
    host, port = listener.getsockname()[:2]
    log.info("listening", url=f"http://{f'[{host}]' if ':' in host else host}:{port}")

    _tune_malloc()
    gc.disable()  # The imports make a million objects and no garbage. They come late, so a taken port costs no wait.
    from remora.service.app import create_app

    app = create_app(settings)
    gc.freeze()
    gc.set_threshold(20_000)  # A request makes thousands of containers, and frees them itself.
    gc.enable()
    config = uvicorn.Config(
        app,
        loop="asyncio",  # uvloop accepts one connection a round, so under load the rest would queue unseen.
        http=Connection,
        ws="none",
        log_config=None,
        access_log=False,  # It would hold the token of a sign-in link.
        server_header=False,
        headers=HEADERS,
        timeout_keep_alive=KEEP_ALIVE_S,
        timeout_graceful_shutdown=DRAIN_S,
    )
    server = uvicorn.Server(config)
    keeper = app.state.keeper
    keeper.on_fatal = lambda: setattr(server, "should_exit", True)
    for number in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises the signal again after it has drained.
        signal.signal(number, server.handle_exit)
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    server.run([listener])
    # A thread that waits for a hanging database, or for the compiler, must not keep the process alive.
    last_resort = threading.Timer(EXIT_WAIT_S, os._exit, [1 if keeper.fatal else 0])
    last_resort.daemon = True
    last_resort.start()
    if keeper.fatal:
        raise keeper.fatal
    log.info("stopped")


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise RemoraError(f"cannot listen on {host}:{port} ({error.strerror}): give another --host or --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Else a body waits 40 ms behind its headers.
    return Listener(fileno=listener.detach())


def _tune_malloc() -> None:
    """Left to itself, glibc keeps for each thread the 100 MB that the largest request took."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)

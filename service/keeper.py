"""The controller's background: warming up, reaching the database, following it, and learning from feedback."""

import gc
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import get_args

from remora.contract import Task
from remora.limits import MAX_CELLS
from remora.rem_store.errors import Unavailable, Unusable
from remora.service.controller import Controller
from remora.service.logs import log
from remora.service.rehearsal import rehearse

POLL_S = 1.0  # Ours: promotions and policies reach every replica within a few of these.
SYNC_S = 2.0  # Ours: storing the map and syncing SQLite each hold up a commit or two.
LAYERS_A_SYNC = MAX_CELLS  # Ours: so that storing very many small maps does not slow the decisions.
FIRST_POLL_S = 2.0  # Ours: a database that hangs at start delays readiness by no more.
OPEN_CONNECTIONS = 6
CALM_ROUND_S = 5.0  # Ours: a round of learning slows the decisions beside it, and these must stay under one in 100.
REST_FOR_WORK = 4  # Ours: after a round of learning, so many times its CPU time is left to the decisions.


class Keeper:
    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._stopping, self._warm, self._polled = threading.Event(), threading.Event(), threading.Event()
        self._syncing = threading.Thread(target=self._sync, name="map")
        self._troubles: dict[str, str] = {}  # By chore.
        self.fatal: Exception | None = None
        self.on_fatal: Callable[[], None] = lambda: None
        controller.metrics.database_up.set_function(lambda: self.database_up)

    @property
    def database_up(self) -> bool:
        return self._controller.rem.database.ready and not (self._troubles or self._controller.journal.trouble)

    def start(self) -> None:
        threading.Thread(target=self._warm_up, name="warm-up").start()
        threading.Thread(target=self._follow, name="registry").start()
        threading.Thread(target=self._learn, name="calibration", daemon=True).start()
        self._syncing.start()

    def stop(self, wait_s: float) -> None:
        """Waits for the last of the map to be stored."""
        self._stopping.set()
        self._syncing.join(wait_s)

    def rehearse(self) -> None:
        self._controller.roster.load_defaults()
        for task in get_args(Task):
            rehearse(self._controller, task)

    def _warm_up(self) -> None:
        controller, started_s = self._controller, time.perf_counter()
        try:
            self.rehearse()
        except Exception as error:
            log.exception("the warm-up failed")
            return self._give_up(error)
        self._warm.set()
        self._polled.wait(FIRST_POLL_S + controller.journal.wait_s)
        gc.freeze()  # Else each full collection would walk all that the libraries have imported.
        controller.ready = self.fatal is None
        if controller.ready:
            log.info("ready", warm_up_s=round(time.perf_counter() - started_s, 2), database_up=self.database_up)

    def _follow(self) -> None:
        controller = self._controller
        while not self._stopping.is_set():
            if connecting := not controller.rem.database.ready:
                self._attempt("connect", self._connect)
            if controller.rem.database.ready:
                self._attempt("policies", controller.policies.refresh)
                while not (self._warm.wait(0.1) or self._stopping.is_set()):
                    pass
                self._attempt("models", controller.roster.refresh)
                if connecting:
                    with suppress(Unavailable):
                        controller.rem.database.checkpoint()  # Stamps a new SQLite file.
            self._polled.set()
            self._stopping.wait(POLL_S)

    def _connect(self) -> None:
        """Fills the pool too: a new connection can take as long as a commit is given."""
        rem = self._controller.rem
        rem.connect()
        if loss := rem.database.loss:
            log.error(f"the database file was {loss.change}: the log goes on in the file that is at its path now")
        with suppress(Unavailable), ExitStack() as held:
            for _ in range(OPEN_CONNECTIONS):
                held.enter_context(rem.database.reading())

    def _sync(self) -> None:
        """On a thread of its own, so that a large map delays no promotion."""
        stopping = False
        while not stopping:
            stopping = self._stopping.wait(SYNC_S)
            if self._controller.rem.database.ready:
                self._attempt("map", partial(self._controller.rem.sync, None if stopping else LAYERS_A_SYNC))

    def _learn(self) -> None:
        calibrator = self._controller.calibrator
        self._warm.wait()
        while not self._stopping.is_set():
            calibrator.urgent.wait(CALM_ROUND_S)
            started_s = time.thread_time()
            self._attempt("calibration", calibrator.learn)
            self._stopping.wait(min(REST_FOR_WORK * (time.thread_time() - started_s), POLL_S))

    def _attempt(self, chore: str, work: Callable[[], None]) -> None:
        """Logs a trouble when it begins and when it ends. Only a database that was unusable from the first is fatal."""
        try:
            work()
        except Exception as error:
            if isinstance(error, Unusable) and chore == "connect" and not self._controller.rem.database.loss:
                return self._give_up(error)
            if chore not in self._troubles or (isinstance(error, Unusable) and self._troubles[chore] != str(error)):
                expected = isinstance(error, (Unavailable, Unusable))
                log.error("will keep trying", chore=chore, cause=str(error), exc_info=not expected)
            self._troubles[chore] = str(error)
        else:
            if self._troubles.pop(chore, None) is not None:
                log.info("works again", chore=chore)

    def _give_up(self, error: Exception) -> None:
        self.fatal = error
        self.on_fatal()

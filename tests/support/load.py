"""Clients that keep deciding and giving feedback in the background, and note all that got a 200."""

import threading
import uuid
from collections import Counter
from contextlib import suppress

import httpx

from support.controller import until
from support.street import TASKS, request, sound_feedback


class Load:
    """Use as a context manager. A call that finds no controller, or gets 503, is sent again as it was."""

    def __init__(self, url, network="default", clients=4, pause_s=0.0):
        self.answers, self.rewards, self.statuses = {}, {}, Counter()  # The first two by request id.
        self._stopping, self._pause_s = threading.Event(), pause_s
        bodies = [request(TASKS[number % 2], network) for number in range(clients)]
        self._threads = [threading.Thread(target=self._run, args=(url, body)) for body in bodies]

    def wait_for_more(self, count):
        goal = len(self.rewards) + count
        until(lambda: len(self.rewards) >= goal, patience_s=60, pause_s=0.002)

    def _run(self, url, body):
        with httpx.Client(base_url=url, timeout=60, trust_env=False, verify=False) as http:
            while not self._stopping.wait(self._pause_s):
                name = uuid.uuid4().hex
                if answer := self._post(http, "/decide", body | {"request_id": name}):
                    self.answers[name] = answer
                    if told := self._post(http, "/feedback", sound_feedback(body, answer)):
                        self.rewards[name] = told["reward"]

    def _post(self, http, path, body):
        while not self._stopping.is_set():
            status = None
            with suppress(httpx.TransportError):
                status = (response := http.post(path, json=body)).status_code
            self.statuses[status] += 1
            if status not in (None, 503):
                return response.json() if status == 200 else None
            self._stopping.wait(0.05)

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception):
        self._stopping.set()
        for thread in self._threads:
            thread.join()

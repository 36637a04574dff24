"""A typed client for the controller."""

import time
import uuid
from collections.abc import Mapping
from typing import Any, Self
from urllib.parse import quote

import httpx
import orjson
from pydantic import BaseModel

from remora.contract import Answer, DecideRequest, Feedback, FeedbackAnswer
from remora.errors import RemoraError

DEFAULT_URL = "http://127.0.0.1:8080"
BUSY = (502, 503, 504)
FIRST_PAUSE_S = 0.05
LONGEST_PAUSE_S = 1.0
STARTING_S = 300.0


class Unreachable(RemoraError):
    """No answer came in time. The RAN should keep the action that it has."""


class Refused(RemoraError):
    """The controller turned the call down, and would do so again."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(status, detail)
        self.status = status
        self.detail = detail

    def __str__(self) -> str:
        return f"the controller answered {self.status}: {self.detail}"


class Client:
    """Retries for up to `patience_s` while the controller is away or busy. No retry is ever acted on twice."""

    def __init__(
        self, url: str = DEFAULT_URL, token: str | None = None, *, timeout_s: float = 10.0, patience_s: float = 5.0
    ) -> None:
        if not url.startswith(("http://", "https://")):
            raise RemoraError(f"{url!r} is not a controller's URL: give one like {DEFAULT_URL}")
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout_s)
        self._patience_s = patience_s
        self.last_answers: dict[tuple[str, str], Answer] = {}  # By network and task: the action to keep in an outage.

    def decide(self, request: DecideRequest | Mapping[str, Any]) -> Answer:
        """A request with no `request_id` gets one, so that a retry returns the stored answer."""
        body = _as_dict(request)
        if body.get("request_id") is None:
            body["request_id"] = uuid.uuid4().hex
        answer = Answer.model_validate_json(self._call("POST", "/decide", body))
        self.last_answers[str(body.get("network", "default")), answer.task] = answer
        return answer

    def feedback(self, feedback: Feedback | Mapping[str, Any]) -> FeedbackAnswer:
        return FeedbackAnswer.model_validate_json(self._call("POST", "/feedback", _as_dict(feedback)))

    def decision(self, decision_id: str) -> dict[str, Any]:
        """The stored request, K-means state, answer, propensity and reward."""
        return orjson.loads(self._call("GET", f"/decisions/{quote(decision_id, safe='')}"))

    def wait_until_ready(self, patience_s: float = 120.0) -> None:
        """A controller that says it is starting may be compiling, and gets at least `STARTING_S`."""
        self._call("GET", "/ric/v1/health/ready", patience_s=patience_s, busy_s=STARTING_S)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _call(
        self, method: str, path: str, body: object = None, patience_s: float | None = None, busy_s: float = 0.0
    ) -> bytes:
        content = (
            None if body is None else orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)
        )
        started_s, patience_s = time.monotonic(), self._patience_s if patience_s is None else patience_s
        pause_s = FIRST_PAUSE_S
        while True:
            try:
                response = self._http.request(method, path, content=content)
            except httpx.TransportError as error:
                cause, most_s = str(error) or type(error).__name__, patience_s
            else:
                if response.is_success:
                    return response.content
                if response.status_code not in BUSY:
                    raise Refused(response.status_code, response.text)
                cause, most_s = f"{response.status_code} {response.text}", max(patience_s, busy_s)
            if time.monotonic() + pause_s > started_s + most_s:
                where = self._http.base_url.copy_with(userinfo=b"")
                raise Unreachable(f"no answer from {where} ({cause}): is `remora serve` running there?")
            time.sleep(pause_s)
            pause_s = min(2 * pause_s, LONGEST_PAUSE_S)


def _as_dict(body: BaseModel | Mapping[str, Any]) -> dict[str, Any]:
    return body.model_dump(exclude_unset=True) if isinstance(body, BaseModel) else dict(body)

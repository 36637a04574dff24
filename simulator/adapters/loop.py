"""One turn of the closed loop between an outside emulator and the controller."""

import logging
from typing import Any, Protocol

from remora.client import Client, Unreachable
from remora.contract import Answer


class Emulator(Protocol):
    def request(self) -> dict[str, Any]:
        """The body of `/decide`."""

    def apply(self, answer: Answer) -> None: ...

    def feedback(self) -> dict[str, Any]:
        """The body of `/feedback`, but for `decision_id`."""


def control(emulator: Emulator, client: Client, network: str) -> float | None:
    """Report, apply the answer, and send what followed. Returns the reward, or None if the controller was away.

    While it is away the emulator keeps the action that it has.
    """
    try:
        answer = client.decide(emulator.request() | {"network": network})
        emulator.apply(answer)
        return (
            client.feedback(emulator.feedback() | {"decision_id": answer.decision_id}).reward if answer.logged else None
        )
    except Unreachable as error:
        logging.getLogger(__name__).warning("%s", error)
        return None

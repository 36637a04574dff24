"""Errors whose message is written for the user."""


class RemoraError(Exception):
    """A fault that the user can mend. The command line prints it without a traceback."""


class BadInput(RemoraError, ValueError):
    """A request or feedback that is well formed but cannot be right. HTTP answers 422."""

    def __init__(self, place: tuple[str | int, ...], message: str) -> None:
        super().__init__(place, message)
        self.place = place
        self.message = message

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.place))}: {self.message}"

"""Overload: past so many requests in flight, or so many bytes of them, the next is refused at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from remora.limits import MAX_BODY_BYTES
from remora.service.refusals import Busy

HELD_BYTES = 2 * MAX_BODY_BYTES  # Ours.
UNCOUNTED_BYTES = 2**18  # Of each body, so that large requests cannot crowd out small ones.


class Admission:
    """Belongs to the event loop."""

    def __init__(self, places: int) -> None:
        self._free_places = places
        self._free_bytes = HELD_BYTES

    @contextmanager
    def place(self) -> Iterator[Callable[[int], None]]:
        """Yields a function to call with the size of the body so far."""
        if not self._free_places:
            raise Busy("the controller is overloaded")
        held = 0

        def grow_to(size_bytes: int) -> None:
            nonlocal held
            more = max(0, size_bytes - UNCOUNTED_BYTES) - held
            if more > self._free_bytes:
                raise Busy("the controller is overloaded with large requests")
            held += more
            self._free_bytes -= more

        self._free_places -= 1
        try:
            yield grow_to
        finally:
            self._free_places += 1
            self._free_bytes += held

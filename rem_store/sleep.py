"""How long a cell may stay muted. A UE with no cover cannot report, so no cell sleeps for ever."""

from remora.rem_store.waking import ASKS

# All of these are ours, and count reports.
SHORT_SLEEP = 40  # Of a cell that may be someone's only cover.
LONG_SLEEP = 120  # Of any cell: what the map says of it may be stale, or may never have been right.
SEEMS_DOWN = 3  # In a row, in which a cell is on and nobody hears it.


class Sleep:
    """Of one cell. `alarms` counts a report's signs of a hole: its stranded UEs, and the cells that seem down."""

    __slots__ = ("_alarms", "_asks", "_backed", "_relied_on", "_silent", "_slept", "left_muted", "state_omitted")

    def __init__(self) -> None:
        self._slept = self._silent = self._asks = 0
        self._alarms = 0  # When it was last heard or woken.
        self._backed = self._relied_on = False
        self.left_muted = False  # By the last answer.
        self.state_omitted = False  # Its RAN gives `serving_cell`, and not `muted`.

    @property
    def seems_down(self) -> bool:
        return self._silent >= SEEMS_DOWN

    @property
    def long_silent(self) -> bool:
        """If reports leave out `muted`, it may have been muted all along."""
        return self._silent >= SHORT_SLEEP

    def over(self, alarms: int) -> bool:
        """Whether to wake the cell, which is muted. Asking changes nothing."""
        spare = self._backed and not (self._relied_on or alarms)
        slept = self._slept + self._silent * self.state_omitted
        return slept >= (LONG_SLEEP if spare else SHORT_SLEEP) or alarms > self._alarms or self._asks > 0

    def count_muted(self, alarms: int) -> None:
        if self.over(alarms):
            self._slept, self._asks, self._alarms = 0, (self._asks + 1) % ASKS, alarms
        else:
            self._slept += 1
        self._silent = 0

    def count_on(self, alarms: int, heard: bool, backed: bool, relied_on: bool) -> None:
        """With what `Cover` says of the cell. One that nobody hears may be down, and the map wrong about it."""
        self._slept = self._asks = 0
        self._relied_on |= relied_on
        if heard:
            self._silent, self._alarms, self._backed = 0, alarms, self._backed or backed
        else:
            self._silent, self._backed = self._silent + 1, False

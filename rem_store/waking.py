"""When to wake a muted cell whose links nothing can tell. All the numbers are ours."""

FREE_WAKES = 2  # In a row, before the pauses begin.
LONGEST_PAUSE = 32  # Reports.
CALM = 8  # This many reports in a row with nothing unknown end a run of wakes.
CROWD_UES = 3  # A crowd is at least this many more unknown UEs than at the last wake, and half as many again.


class Waking:
    """One cell's run of wakes.

    A wake normally teaches the map or the last reports what was unknown, and that ends the run. Where it does not,
    as with ever-new UEs that have no position, the pauses between wakes double.
    """

    __slots__ = ("_calm", "_pause", "_stranded", "_unknown", "_wakes")

    def __init__(self) -> None:
        self._calm = self._pause = self._stranded = self._unknown = self._wakes = 0

    def rest(self) -> None:
        """A report in which the cell is on, or all its links are known."""
        self._calm += 1
        if self._calm >= CALM:
            self._pause = self._stranded = self._unknown = self._wakes = 0

    def wanted(self, unknown: int, stranded: int, pressing: bool) -> bool:
        """Whether to wake now, for `unknown` UEs of which `stranded` have no other link.

        `pressing` says that one of them may well need the cell, and that the map will learn its place.
        """
        self._calm = 0
        crowd = unknown >= max(self._unknown + CROWD_UES, 1.5 * self._unknown)
        if self._pause and not (pressing or crowd or stranded > self._stranded):
            self._pause -= 1
            return False
        self._wakes = min(self._wakes + 1, FREE_WAKES + LONGEST_PAUSE.bit_length())
        self._pause = 0 if self._wakes <= FREE_WAKES else min(LONGEST_PAUSE, 2 ** (self._wakes - FREE_WAKES + 1))
        self._unknown, self._stranded = unknown, max(self._stranded, stranded)
        return True

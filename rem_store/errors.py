"""What can go wrong with the REM. No message holds a password."""

from remora.errors import RemoraError


class Unavailable(RemoraError):
    """The database is down, locked or full. Trying again later may work."""


class Rejected(Unavailable):
    """The database works, but will not take one of the rows that it was given."""


class Unusable(RemoraError):
    """The URL is wrong, or the database is not a REM of this release. Trying again will not help."""


class NotFound(RemoraError):
    """HTTP answers 404."""


class Conflict(RemoraError):
    """The same id came before with another body. HTTP answers 409."""

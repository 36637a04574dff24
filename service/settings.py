"""What an operator can set. Light enough for `remora --help` to import."""

import ipaddress
from dataclasses import dataclass, field

from remora.errors import RemoraError


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Settings:
    db: str = field(repr=False)  # It may hold a password.
    host: str = "127.0.0.1"
    port: int = 8080
    token: str | None = field(default=None, repr=False)
    explore: float = 0.0
    seed: int | None = None
    commit_wait_ms: int = 70  # Ours: with the decision itself, a hanging database then costs under 100 ms.
    max_pending: int = 128  # Ours: about a quarter of a second of work at the papers' sizes.
    log_level: str = "info"

    def __post_init__(self) -> None:
        if not 0 <= self.explore <= 1:
            raise RemoraError("--explore is a chance: give a number from 0 to 1")
        if self.token is not None and not (self.token and all("!" <= letter <= "~" for letter in self.token)):
            raise RemoraError("the token must be one word of printable ASCII: make one with `openssl rand -hex 24`")
        if self.token is None and not is_loopback(self.host):
            raise RemoraError(
                f"{self.host!r} is not a loopback address, and UE positions are personal data: "
                "give a token with REMORA_TOKEN, --token-file or --token"
            )

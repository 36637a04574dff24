"""A deployment's secrets, as files that only their owner can read."""

import secrets
import tempfile
from pathlib import Path


def make_secrets(folder: Path) -> str:
    """Write `token`, `postgres-password` and libpq's `pgpass` where they are missing. Returns the token."""
    folder.mkdir(parents=True, exist_ok=True)
    password = _kept(folder / "postgres-password", secrets.token_urlsafe(32))
    _kept(folder / "pgpass", f"*:*:*:*:{password}")
    return _kept(folder / "token", secrets.token_urlsafe(32))


def _kept(path: Path, new_text: str) -> str:
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:  # Mode 600.
            draft.write(new_text)
        Path(draft.name).rename(path)
    return path.read_text().strip()

"""Compiles an ns-3 scenario on first use, into the user's cache."""

import hashlib
import os
import shlex
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from remora.errors import RemoraError

FLAGS = ("-std=c++17", "-O2", f"-I{Path(__file__).parent}")
INSTALL = "on Debian, run `sudo apt-get install libns3-dev g++`"


def build(source: Path) -> Path:
    """The program. Its name changes with the source, the headers of its own that it includes, and ns-3's version."""
    if not shutil.which("g++"):
        raise RemoraError(f"ns-3 scenarios are C++, and g++ is not on the PATH: {INSTALL}")
    lte = Path(_compiler("-print-file-name=libns3-lte.so").strip())
    if not lte.is_absolute():
        raise RemoraError(f"g++ cannot find ns-3's libraries: {INSTALL}")
    source = source.absolute()
    _, *sources = shlex.split(_compiler(*FLAGS, "-MM", "-MT", "program", source).replace("\\\n", ""))
    version = digest(lte.resolve().name.encode(), *(Path(path).read_bytes() for path in sources))
    libraries = sorted(lte.parent.glob("libns3-*.so"))
    program = cache_folder() / f"{source.stem}-{version}"
    return cached(program, lambda output: _compiler(*FLAGS, source, "-o", output, "-Wl,--as-needed", *libraries))


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "remora" / "ns3"


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    """Makes the file unless it is there. It appears whole, so any number of processes may make it at once."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as scratch:
            make(Path(scratch, path.name))
            Path(scratch, path.name).replace(path)
    return path


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def _compiler(*arguments: str | Path) -> str:
    result = subprocess.run(["g++", *arguments], capture_output=True, text=True)
    if result.returncode:
        raise RemoraError(f"the ns-3 scenario did not compile:\n{result.stderr.strip()}")
    return result.stdout

import os
import subprocess
import sys

import pytest

SCRIPT = "from kernels.outer import run; print(run(), sum(run.stats.cache_hits.values()))"
OBEYING_PERMISSIONS = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)


class Install:
    """A package whose one kernel calls into a second file, and its user's home."""

    def __init__(self, folder):
        self.package, self.home = folder / "kernels", folder / "home"
        self.package.mkdir()
        self.home.mkdir()
        (self.package / "outer.py").write_text(
            "from kernels.inner import step\nfrom remora.compiled import kernel\n@kernel\ndef run(): return step()"
        )

    def write(self, value):
        (self.package / "inner.py").write_text(f"from remora.compiled import inner\n@inner\ndef step(): return {value}")

    def run(self):
        """The kernel's value, whether it came from the disk, and whether there was a warning."""
        env = {name: value for name, value in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
        command = [*OBEYING_PERMISSIONS, sys.executable, "-c", SCRIPT]
        done = subprocess.run(
            command, cwd=self.package.parent, env=env | {"HOME": str(self.home)}, text=True, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        value, hits = map(int, done.stdout.split())
        return value, hits == 1, "NUMBA_CACHE_DIR" in done.stderr


def make_read_only(folder):
    for each in (folder, *folder.rglob("*/")):
        each.chmod(0o555)


@pytest.fixture
def install(tmp_path):
    install = Install(tmp_path)
    install.write(1)
    return install


def test_a_cached_kernel_follows_a_change_in_a_file_that_it_calls(install):
    assert [install.run(), install.run()] == [(1, False, False), (1, True, False)]
    install.write(22)
    assert install.run() == (22, False, False)


def test_a_read_only_install_and_home_use_the_compiled_kernels_and_compile_stale_ones_with_a_warning(install):
    install.run()
    make_read_only(install.package)
    make_read_only(install.home)
    assert install.run() == (1, True, False)
    install.write(22)
    assert install.run() == (22, False, True)


def test_a_read_only_install_that_was_not_compiled_keeps_its_kernels_in_the_home(install):
    make_read_only(install.package)
    assert [install.run(), install.run()] == [(1, False, False), (1, True, False)]

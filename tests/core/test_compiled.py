import subprocess
import sys


def test_a_cached_kernel_follows_a_change_in_a_file_that_it_calls(tmp_path):
    package = tmp_path / "kernels"
    package.mkdir()
    (package / "outer.py").write_text(
        "from kernels.inner import step\nfrom remora.compiled import kernel\n@kernel\ndef run(): return step()"
    )
    script = "from kernels.outer import run; print(run(), sum(run.stats.cache_hits.values()))"
    said = []
    for value in (1, 1, 22):
        (package / "inner.py").write_text(f"from remora.compiled import inner\n@inner\ndef step(): return {value}")
        said.append(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split())
    assert said == [["1", "0"], ["1", "1"], ["22", "0"]]

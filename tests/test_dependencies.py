import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
TRACING = {"sionna", "mitsuba", "drjit"}  # They come with the extra `trace`, which the tests do not install.


def imported_packages():
    for folder in PYPROJECT["tool"]["setuptools"]["package-dir"].values():
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    yield from (alias.name.partition(".")[0] for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    yield node.module.partition(".")[0]


def test_every_library_that_the_source_imports_is_declared():
    project, providers = PYPROJECT["project"], packages_distributions()
    extras = [each for name, group in project["optional-dependencies"].items() if name != "dev" for each in group]
    declared = {canonicalize_name(Requirement(each).name) for each in project["dependencies"] + extras}
    libraries = set(imported_packages()) - sys.stdlib_module_names - TRACING - {"remora"}
    assert [name for name in libraries if declared.isdisjoint(map(canonicalize_name, providers[name]))] == []

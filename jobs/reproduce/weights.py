"""The models that a reproduction scores: the shipped ones, or ones trained anew."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from remora.jobs.rebuild import rebuild
from remora.jobs.reproduce.builders import part_of
from remora.models import catalog
from remora.models.model import Model, Training


def obtain(
    names: Sequence[str], training: Training, retrain_into: Path | None
) -> tuple[dict[str, Model], dict[str, dict[str, Any]]]:
    """Models and manifests by name. Retrained ones are saved in the folder; the shipped files are never touched."""
    if retrain_into is None:
        return {name: catalog.shipped(name) for name in names}, {name: catalog.shipped_manifest(name) for name in names}
    models, manifests = {}, {}
    for done, name in enumerate(names):
        file = rebuild(name, part_of(training, done / len(names), (done + 1) / len(names)), retrain_into)
        models[name] = catalog.from_bytes(file.read_bytes())
        manifests[name] = json.loads(file.with_suffix(".json").read_bytes())
    return models, manifests

"""Train a shipped model again, from nothing."""

import pkgutil
import time
from pathlib import Path

from remora.errors import RemoraError
from remora.models.catalog import WEIGHTS, ship
from remora.models.model import Training

BUILDERS = {
    "pdqn": "remora.jobs.pretrain_association:build",
    "rem-dqn": "remora.jobs.pretrain_muting:build",
    "pdqn-paper": "remora.jobs.reproduce.builders:build_pdqn",
    "pdqn-paper-unlimited": "remora.jobs.reproduce.builders:build_pdqn_unlimited",
    "dqn-paper": "remora.jobs.reproduce.builders:build_dqn",
    "rem-dqn-paper": "remora.jobs.reproduce.builders:build_rem_dqn",
}


def rebuild(name: str, training: Training, folder: Path | None = None) -> Path:
    """Write the weights and their manifest, over the shipped ones unless a folder is given."""
    if name not in BUILDERS:
        raise RemoraError(f"no shipped model is named {name!r}: choose from {', '.join(BUILDERS)}")
    started_s = time.process_time()
    model, manifest = pkgutil.resolve_name(BUILDERS[name])(training)
    spent = {"seed": training.seed, "cpu_minutes": round((time.process_time() - started_s) / 60, 1)}
    return ship(model, name, spent | manifest, folder or WEIGHTS)

"""Model files, and the models that ship with Remora.

A model file is safetensors with one metadata entry, `remora`: JSON that holds the file's `format`, the model's `kind`,
its `name`, its `settings` and whether it is `retrained`. A model's version is the start of the file's SHA-256.
"""

import hashlib
import json
import pkgutil
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from remora.contract import Task
from remora.errors import RemoraError
from remora.models.model import Model

FORMAT = 1
VERSION_LENGTH = 12
WEIGHTS = Path(__file__).parent / "weights"
DEFAULT_MODEL: dict[Task, str] = {"association": "pdqn", "muting": "rem-dqn"}

# A file names its kind and never a class, so that opening one cannot import anything else.
KINDS = {
    "pdqn": "remora.models.association.pdqn:Pdqn",
    "rem-dqn": "remora.models.muting.rem_dqn:RemDqn",
    "pdqn-paper": "remora.models.papers.pdqn:PaperPdqn",
    "dqn-paper": "remora.models.papers.dqn:PaperDqn",
    "rem-dqn-paper": "remora.models.papers.rem_dqn:PaperRemDqn",
}


class BadModel(RemoraError):
    """A model that is unknown, corrupt or from a newer release."""


def version_of(weights: bytes) -> str:
    return hashlib.sha256(weights).hexdigest()[:VERSION_LENGTH]


def to_bytes(model: Model, name: str) -> bytes:
    kind = {path: kind for kind, path in KINDS.items()}[f"{type(model).__module__}:{type(model).__name__}"]
    tensors, settings = model.state()
    about = {"format": FORMAT, "kind": kind, "name": name, "settings": settings}
    if model.retrained:
        about["retrained"] = True
    return safetensors.numpy.save(
        {key: np.asarray(each, order="C") for key, each in tensors.items()},
        {"remora": json.dumps(about, sort_keys=True)},
    )


def from_bytes(weights: bytes) -> Model:
    try:
        tensors = safetensors.numpy.load(weights)
        header = json.loads(weights[8 : 8 + int.from_bytes(weights[:8], "little")])
        about = json.loads(header["__metadata__"]["remora"])
        if about["format"] > FORMAT:
            raise BadModel(f"the model file has format {about['format']}, from a newer release: upgrade Remora")
        if any(np.isnan(tensor).any() for tensor in tensors.values()):
            raise BadModel("the model's weights hold NaN")
        model: Model = pkgutil.resolve_name(KINDS[about["kind"]]).from_state(tensors, about["settings"])
        model.name, model.version = about["name"], version_of(weights)
        model.retrained = about.get("retrained", "@" in model.name)  # The first files say so only by their name.
    except BadModel:
        raise
    except Exception as error:  # Damaged bytes can fail anywhere, from the header to a layer's shape.
        raise BadModel(f"not a whole Remora model file ({type(error).__name__}: {error})") from error
    return model


def shipped_names() -> list[str]:
    return sorted(path.stem for path in WEIGHTS.glob("*.safetensors"))


def shipped_manifest(name: str) -> dict[str, Any]:
    if name not in shipped_names():
        raise BadModel(f"no shipped model is named {name!r}: choose from {', '.join(shipped_names())}")
    return json.loads((WEIGHTS / f"{name}.json").read_bytes())


def shipped_bytes(name: str) -> bytes:
    expected = shipped_manifest(name)["sha256"]
    weights = (WEIGHTS / f"{name}.safetensors").read_bytes()
    if hashlib.sha256(weights).hexdigest() != expected:
        raise BadModel(f"the weights of {name!r} do not match their manifest: reinstall, or `remora rebuild {name}`")
    return weights


@cache
def shipped(name: str) -> Model:
    return from_bytes(shipped_bytes(name))


def ship(model: Model, name: str, manifest: dict[str, Any], folder: Path = WEIGHTS) -> Path:
    """Write the weights and, beside them, a manifest that says how they were made."""
    weights = to_bytes(model, name)
    identity = {"name": name, "task": model.task, "version": version_of(weights), "format": FORMAT}
    identity |= {"sha256": hashlib.sha256(weights).hexdigest(), "rebuild": f"remora rebuild {name}"}
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}.safetensors"
    path.write_bytes(weights)
    path.with_suffix(".json").write_text(json.dumps(identity | manifest, indent=2) + "\n")
    return path

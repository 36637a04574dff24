"""A network's parameters: as a model file holds them, as torch trains them, and as the passes read them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from remora.models.model import Tensors

if TYPE_CHECKING:
    from torch import nn

Layers = dict[str, tuple[int, int]]  # Each one's inputs and outputs, by name.
Parameters = Mapping[str, Any]  # Arrays or tensors, under torch's names for them.


def checked(tensors: Tensors, layers: Layers, **vectors: int) -> Tensors:
    """In single precision. Kernels check no bounds, so any other shape must be refused here."""
    shapes: dict[str, tuple[int, ...]] = {name: (size,) for name, size in vectors.items()}
    for name, (inputs, outputs) in layers.items():
        shapes |= {f"{name}.weight": (outputs, inputs), f"{name}.bias": (outputs,)}
    if {name: tensor.shape for name, tensor in tensors.items()} != shapes:
        raise ValueError("its tensors are not those of this kind of model")
    return {name: tensor.astype(np.float32) for name, tensor in tensors.items()}


def stack(*parts: Any) -> Any:
    """Rows or tables, one above the other."""
    if isinstance(parts[0], np.ndarray):
        return np.ascontiguousarray(np.vstack(parts))
    import torch

    return torch.vstack(parts)


def layer(parameters: Parameters, name: str) -> Any:
    """[input + 1, output], with the bias as the last row."""
    return stack(parameters[f"{name}.weight"].T, parameters[f"{name}.bias"])


def live(module: "nn.Module") -> Parameters:
    """With gradients."""
    return module.state_dict(keep_vars=True)


def stored(module: "nn.Module") -> Tensors:
    return {name: tensor.cpu().numpy().copy() for name, tensor in module.state_dict().items()}


def load(module: "nn.Module", tensors: Tensors) -> None:
    import torch

    module.load_state_dict({name: torch.tensor(tensor) for name, tensor in tensors.items()})

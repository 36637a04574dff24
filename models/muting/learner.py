"""Fits the network to measured throughputs. A decision is one step, so this is Q-learning with a discount of 0."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from remora.models.muting import column
from remora.models.muting.edge import log_edges
from remora.models.muting.examples import Batch, Example, batches
from remora.models.muting.network import RANGES, layers, predict, sketch, sketch_weights, weights
from remora.models.parameters import live

MEASURED_BLUR = 0.04  # Ours: smooths the measured percentile a little, which takes luck out of the target.


class UeNetwork(nn.Module):
    """The parameters, as torch trains them. An untrained network gives the analytic estimate."""

    low: Tensor
    high: Tensor
    mean: Tensor
    scale: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        for name, sizes in layers(width).items():
            self.add_module(name, nn.Linear(*sizes))
        for name in "out.weight", "out.bias", "sketch_out.weight", "sketch_out.bias":
            nn.init.zeros_(self.get_parameter(name))
        for (name, size), value in zip(RANGES.items(), (-torch.inf, torch.inf, 0.0, 1.0), strict=True):
            self.register_buffer(name, torch.full((size,), value))


@dataclass(frozen=True)
class Settings:
    steps: int
    learning_rate: float
    weight_decay: float = 0.01
    ue_weight: float = 10.0  # Of each UE's differences between patterns, against the likelihood of its level.
    edge_weight: float = 30.0  # Of the edge's differences between patterns.
    edge_level_weight: float = 2.0


def _within(values: Tensor, group: Tensor) -> Tensor:
    """Each value, less the mean of its group."""
    return values - (_sum_by(values, group) / torch.bincount(group).clamp(min=1)).index_select(0, group)


def _sum_by(values: Tensor, group: Tensor) -> Tensor:
    return values.new_zeros(int(group.max()) + 1).index_add(0, group, values)


def _edges(centre: Tensor, blur: Tensor, pattern: Tensor) -> tuple[Tensor, Tensor]:
    """The log edges [pattern], with the gradient of the equation that defines them; and each row's part in its edge."""
    starts = np.append(0, torch.bincount(pattern).cumsum(0).cpu().numpy())
    level = centre.new_tensor(log_edges(centre.detach().cpu().numpy(), blur.detach().cpu().numpy(), starts))
    chance = ((level.index_select(0, pattern) - centre) / blur).sigmoid()
    slope = (chance * (1 - chance) / blur).detach() + 1e-3
    below, whole = _sum_by(chance, pattern), _sum_by(slope, pattern)
    return level - (below - below.detach()) / whole, slope / whole[pattern]


def _huber(error: Tensor, delta: float) -> Tensor:
    return functional.smooth_l1_loss(error, torch.zeros_like(error), reduction="none", beta=delta)


def loss(network: UeNetwork, batch: Batch, settings: Settings) -> Tensor:
    known, parameters = ~batch.measured.isnan(), live(network)
    centre, spread, blur = predict(weights(parameters), batch.logs, batch.cell, batch.rival, batch.cells)
    sketch_error = sketch(sketch_weights(parameters), batch.logs[:, : column.SKETCHED]) - centre.detach()
    if not known.all():
        centre, spread, blur, sketch_error = centre[known], spread[known], blur[known], sketch_error[known]
    measured, log_hz, ue, pattern = batch.measured[known], batch.log_hz[known], batch.ue[known], batch.pattern[known]
    used, pattern = pattern.unique_consecutive(return_inverse=True)

    error = centre - measured
    surprise = spread.log() + error / spread + 2 * functional.softplus(-error / spread)
    edge, part = _edges(centre + log_hz, blur, pattern)
    edge_error = edge - _edges(measured + log_hz, torch.full_like(measured, MEASURED_BLUR), pattern)[0]
    # What decides is how patterns of one report differ, most of all for the UEs near the edge.
    weight = 0.5 / len(error) + 0.5 * part / len(edge)
    imitation = _huber(sketch_error, 0.1) + _huber(_within(sketch_error, ue), 0.1)
    return (
        (weight * (surprise + settings.ue_weight * _huber(_within(error, ue), 0.1) + imitation)).sum()
        + settings.edge_weight * _huber(_within(edge_error, batch.report[used]), 0.1).mean()
        + settings.edge_level_weight * _huber(edge_error, 0.2).mean()
    )


def fit(
    network: UeNetwork,
    examples: list[Example],
    settings: Settings,
    rng: np.random.Generator,
    device: str,
    progress: Callable[[float], None],
) -> None:
    """Train `network` in place, and leave it on the CPU."""
    network.to(device)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=settings.weight_decay, fused=True)
    for step, batch in enumerate(islice(batches(examples, rng, device), settings.steps)):
        done = (step + 1) / settings.steps
        optimiser.param_groups[0]["lr"] = settings.learning_rate * min(done / 0.03, 1.01 - done)
        optimiser.zero_grad()
        loss(network, batch, settings).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0, foreach=True)
        optimiser.step()
        progress(done)
    network.cpu()


def sample(examples: list[Example], rng: np.random.Generator) -> list[Batch]:
    return list(islice(batches(examples, rng), 40))


def set_ranges(network: UeNetwork, some: list[Batch]) -> None:
    """For a new network: take each feature's mean, scale and range from the data."""
    logs = torch.cat([batch.logs for batch in some])
    network.mean, network.scale = logs.mean(dim=0), logs.std(dim=0).clamp(min=0.1)
    network.low, network.high = logs.amin(dim=0), logs.amax(dim=0)


@torch.no_grad()
def adapt(network: UeNetwork, some: list[Batch]) -> None:
    """For another RAN: take in its range of features, and its overall level, which gradient steps reach slowly."""
    logs = torch.cat([batch.logs for batch in some])
    network.low, network.high = network.low.minimum(logs.amin(dim=0)), network.high.maximum(logs.amax(dim=0))
    now = weights(live(network))
    errors = [each.measured - predict(now, each.logs, each.cell, each.rival, each.cells)[0] for each in some]
    shift = torch.cat(errors).nanmedian()
    for name in "out.bias", "sketch_out.bias":
        network.get_parameter(name)[0] += shift

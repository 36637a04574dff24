"""Figures 3 to 6 of Hsieh et al. Of these the paper gives numbers only for the means of Figure 4."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from remora.arrays import Ints
from remora.jobs.reproduce.authors_network import AuthorsNetwork, Step
from remora.jobs.reproduce.pdqn_methods import METHODS, NEAREST, PDQN, UNLIMITED
from remora.jobs.reproduce.pdqn_published import PUBLISHED, PUBLISHED_ASSOCIATION
from remora.radio import to_db

Runs = Mapping[str, Step]

COLOURS = {method: f"C{number}" for number, method in enumerate(METHODS)}


def learning(manifests: Mapping[str, Mapping[str, Any]], held_out: Runs) -> Figure:
    figure = Figure((8, 4.5), layout="constrained")
    axes = figure.subplots()
    for method, manifest in manifests.items():
        curve, colour = manifest["reward_curve"], COLOURS[method]
        axes.plot((np.arange(len(curve)) + 0.5) * manifest["steps"] / len(curve), curve, color=colour, label=method)
        axes.axhline(held_out[method].reward.mean(), color=colour, linestyle=":")
        if method in PUBLISHED:
            axes.axhline(PUBLISHED[method].reward, color=colour, linestyle="--", linewidth=1)
    axes.plot([], [], "k--", linewidth=1, label="Published, after training")
    axes.plot([], [], "k:", label="Held out, after training")
    axes.set(title="Figure 3: reward while learning", xlabel="Step", ylabel="Reward")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def comparison(ours: Runs, held_out: Runs) -> Figure:
    figure = Figure((10, 6.5), layout="constrained")
    grid = figure.subplots(2, 3, sharey="row", sharex=True)
    quantities = {"reward": "Reward", "efficiency": "Energy efficiency (bit/s/Hz/W)"}
    for row, (field, label) in zip(grid, quantities.items(), strict=True):
        row[0].set_ylabel(label)
        for method, colour in COLOURS.items():
            if method in PUBLISHED:
                row[0].axhline(getattr(PUBLISHED[method], field), color=colour)
            for axes, runs in zip(row[1:], (ours, held_out), strict=True):
                axes.plot(getattr(runs[method], field).mean(axis=1), color=colour, label=method)
    titles = "Published (means)", "Ours, on the training layout", "Held out, on new layouts"
    for (top, bottom), title in zip(grid.T, titles, strict=True):
        top.set_title(title)
        bottom.set_xlabel("Step")
    figure.suptitle("Figure 4: the methods after training")
    figure.legend(handles=grid[0, 1].lines, loc="outside lower center", ncols=3, frameon=False)
    return figure


def interference(ours: Runs, held_out: Runs) -> Figure:
    figure = Figure((13, 6), layout="constrained")
    for axes, method in zip(figure.subplots(2, 4, sharex=True, sharey=True).flat, METHODS, strict=True):
        for runs, marker, label in ((ours, "o", "Ours"), (held_out, "x", "Held out")):
            mean_w = np.median(runs[method].interference_w.mean(axis=0), axis=0)
            axes.plot(to_db(np.where(mean_w > 0, mean_w, np.nan)) + 30, marker, label=label)
        axes.set_title(method, fontsize="medium")
        axes.set_xticks(range(len(mean_w)))
        axes.grid(alpha=0.3)
    figure.suptitle("Figure 5: mean interference at each UE, in the median episode (the paper gives no numbers)")
    figure.supxlabel("UE")
    figure.supylabel("Interference (dBm)")
    figure.legend(handles=axes.lines, loc="outside right center", frameon=False)
    return figure


def _draw_links(axes: Axes, network: AuthorsNetwork, serving: Ints, title: str) -> None:
    cells_m, ues_m = network.cells_m[0], network.ues_m[0]
    for ue, cell in enumerate(serving):
        axes.plot(*np.transpose([ues_m[ue], cells_m[cell]]), "o-", color=f"C{cell}", linewidth=1, markevery=[0])
        axes.annotate(str(ue), ues_m[ue], (4, 4), textcoords="offset points")
    for cell, place_m in enumerate(cells_m):
        axes.plot(*place_m, "^", color=f"C{cell}", markersize=11, fillstyle="full" if cell in serving else "none")
    axes.set(xlim=(-520, 520), ylim=(-520, 520), aspect="equal")
    axes.set_title(title, fontsize="medium")


def associations(ours: tuple[AuthorsNetwork, Runs], held_out: tuple[AuthorsNetwork, Runs]) -> Figure:
    figure = Figure((13, 7.8), layout="constrained")
    grid = figure.subplots(2, 4, sharex=True, sharey=True)
    _draw_links(grid[0, 0], ours[0], np.array(PUBLISHED_ASSOCIATION), f"Published\n{PDQN}")
    grid[1, 0].set_visible(False)
    for row, label, (network, runs) in zip(grid, ("Ours", "Held out"), (ours, held_out), strict=True):
        for axes, method in zip(row[1:], (PDQN, NEAREST, UNLIMITED), strict=True):
            _draw_links(axes, network, runs[method].serving[-1, 0], f"{label}\n{method}")
    figure.suptitle("Figure 6: UEs (dots) and their cells (triangles, hollow when off), in metres from the macro")
    return figure

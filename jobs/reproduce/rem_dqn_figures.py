"""Figures 2 to 5 of Hoffmann and Kryszkiewicz. Their text gives only the changes against No DPB."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from remora.jobs.reproduce.rem_dqn_methods import METHODS, Scores
from remora.kmeans import kmeans_state
from remora.simulator.path_table import load_path_table
from remora.simulator.scenario import Scenario

Columns = Mapping[str, Mapping[str, float]]  # By source, then by method.

SOURCE_COLOURS = {"Published": "0.6", "Ours": "C0", "Held out": "C1"}


def deployment(scenario: Scenario) -> Figure:
    assert scenario.channel.site
    table, figure = load_path_table(scenario.channel.site), Figure((9, 6.5), layout="constrained")
    drops = {"A training drop": scenario.drop(0, "train"), "A held-out drop": scenario.drop(0, "test")}
    for axes, (title, drop) in zip(figure.subplots(1, 2, sharey=True), drops.items(), strict=True):
        cells, clusters = drop.report.cells, kmeans_state(drop.report)
        assert clusters
        for west, east, south, north, _ in table.buildings_m:
            axes.add_patch(Rectangle((west, south), east - west, north - south, color="0.88"))
        axes.scatter(*drop.ue_position_m.T, 16, [f"C{cell % 10}" for cell in drop.all_on().serving], label="UE")
        colours = [f"C{cell}" for cell in range(len(cells))]
        axes.scatter(*cells.position_m.T, 90 + 160 * cells.is_macro, colours, marker="^", edgecolors="k", label="Cell")
        axes.scatter(*clusters.centres_m.T, 60, colours, marker="x", label="K-means centre")
        axes.set(title=title, xlabel="x (m)", aspect="equal")
    figure.supylabel("y (m)", fontsize="medium")
    figure.suptitle("Figure 2: the macro (large), the picos, and UEs in the colour of their cell")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure


def distribution(ours: Scores, held_out: Scores) -> Figure:
    figure = Figure((10, 4.2), layout="constrained")
    panels = {"Ours, on the training drops": ours, "Held out": held_out}
    for axes, (title, scores) in zip(figure.subplots(1, 2, sharex=True, sharey=True), panels.items(), strict=True):
        for method, edge_bps, style in zip(METHODS, scores.edge_bps.T, ("-", "-", "-", "-", "--"), strict=True):
            axes.ecdf(edge_bps / 1e6, label=method, linestyle=style)
        axes.set(title=title, xlabel="Edge throughput (Mbit/s)")
    figure.supylabel("Share of drops", fontsize="medium")
    figure.suptitle("Figure 3: distribution of the cell-edge throughput (the paper's text gives no numbers)")
    figure.legend(handles=axes.lines, loc="outside lower center", ncols=len(METHODS), frameon=False)
    return figure


def bars(title: str, change_percent: Columns, throughput_mbps: Columns) -> Figure:
    figure = Figure((11, 4), layout="constrained")
    panels = (
        ("Against No DPB (%)", change_percent, METHODS[1:], "{:+.0f}"),
        ("Mbit/s", throughput_mbps, METHODS, "{:.0f}"),
    )
    for axes, (unit, columns, methods, form) in zip(figure.subplots(1, 2), panels, strict=True):
        sources = [source for source in SOURCE_COLOURS if columns[source]]
        width = 0.85 / len(sources)
        for place, source in enumerate(sources):
            heights = [columns[source].get(method, np.nan) for method in methods]
            x = np.arange(len(methods)) + (place - (len(sources) - 1) / 2) * width
            drawn = axes.bar(x, heights, width, color=SOURCE_COLOURS[source], label=source)
            axes.bar_label(drawn, fmt=form, fontsize="small")
        axes.set_xticks(range(len(methods)), [method.replace(" ", "\n") for method in methods])
        axes.axhline(0, color="k", linewidth=0.8)
        axes.set_ylabel(unit)
        axes.margins(y=0.1)
    figure.suptitle(title)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    return figure

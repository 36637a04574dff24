"""An evaluation as a table, and as files: its JSON and two plots."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

Result = dict[str, Any]

REWARDS = {"association": "Energy efficiency", "muting": "Edge throughput"}
# Heading, figure, format, and whether the table has room for its interval.
COLUMNS = {
    "association": [
        ("Gain", "gain", "+.1%", True),
        ("Of the optimum", "share_of_optimum", ".2%", True),
        ("Floors met", "floors_met", ".1%", False),
        ("As many as optimum", "as_many_floors_as_optimum", ".1%", False),
        ("Breach", "breach", ".1%", False),
    ],
    "muting": [
        ("Gain", "gain", "+.1%", True),
        ("Of the search's gain", "share_of_search_gain", ".1%", True),
        ("Mean throughput", "mean_throughput_change", "+.1%", False),
        ("Cut off", "cut_off", ".1%", False),
        ("Starved", "starved", ".1%", False),
        ("Breach", "breach", ".1%", False),
    ],
}


def _entry(interval: dict[str, Any] | None, form: str, with_bounds: bool) -> str:
    if interval is None:
        return "-"
    if not with_bounds or interval["low"] == interval["high"]:
        return format(interval["mean"], form)
    return "{} ({} to {})".format(*(format(interval[part], form) for part in ("mean", "low", "high")))


def table(result: Result) -> tuple[list[str], list[list[str]]]:
    columns = COLUMNS[result["task"]]
    rows = [
        [
            policy["name"],
            f"{policy['reward']['mean'] / 1e6:.4g}",
            *(_entry(policy[figure], form, with_bounds) for _, figure, form, with_bounds in columns),
            "-" if policy["median_time_ms"] is None else f"{policy['median_time_ms']:.1f}",
        ]
        for policy in result["policies"]
    ]
    return ["Policy", f"M{result['unit']}", *(column[0] for column in columns), "ms"], rows


def write_files(result: Result, folder: Path) -> list[Path]:
    files = [folder / f"{Path(result['scenario']).name}{end}" for end in (".json", "-gain.png", "-distribution.png")]
    files[0].write_text(json.dumps(result, indent=2, allow_nan=False) + "\n")
    for plot, file in zip((_gains, _distributions), files[1:], strict=True):
        figure = Figure(figsize=(7, 4), dpi=150, layout="constrained")
        axes = figure.subplots()
        plot(axes, result)
        axes.set_title(f"{result['scenario']}: {result['drops']} held-out drops", parse_math=False)
        axes.grid(alpha=0.3)
        axes.set_axisbelow(True)
        figure.savefig(file)
    return files


def _gains(axes: Any, result: Result) -> None:
    policies = result["policies"]
    for place, policy in enumerate(policies):
        if gain := policy["gain"]:
            axes.barh(place, 100 * gain["mean"], color=f"C{place}")
            if gain["low"] != gain["high"]:
                axes.plot([100 * gain["low"], 100 * gain["high"]], [place, place], "k|-")
    axes.set_yticks(range(len(policies)), [policy["name"] for policy in policies], parse_math=False)
    axes.invert_yaxis()
    axes.set_xlabel(f"{REWARDS[result['task']]} against {result['baseline']} (%), with its 95% interval")


def _distributions(axes: Any, result: Result) -> None:
    for policy in result["policies"]:
        line = "--" if policy["kind"] == "optimum" else "-"
        axes.ecdf(np.array(policy["reward_by_drop"]) / 1e6, label=policy["name"].replace("$", r"\$"), linestyle=line)
    axes.set(xlabel=f"{REWARDS[result['task']]} (M{result['unit']})", ylabel="Share of drops at or below")
    axes.legend()

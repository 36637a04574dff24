"""How far the weak links of a site are from converged: `python benchmarks/tracing.py [SITE]`.

The macro and the middle pico are traced to a few points, with several settings and with a far more thorough one.
"""

import sys

import numpy as np
from harness import markdown

from remora.arrays import Floats
from remora.simulator.path_table import load_path_table
from remora.simulator.tracing.site import load_site
from remora.simulator.tracing.tracer import trace

POINTS = 50
WEAK_DB = 105
REFERENCE = (4_000_000, 10)
TRIED = [(100_000, 7), (1_000_000, 3), (1_000_000, 5), (1_000_000, 7)]


def main(name: str = "madrid") -> None:
    site = load_site(name)
    cells = [0, len(site.cells) // 2]
    points = np.random.default_rng(1).choice(len(site.point_position_m), POINTS, replace=False)

    def loss_db(rays: int, depth: int) -> Floats:
        settings = {"rays": rays, "max_depth": depth, "cells": [site.cells[cell] for cell in cells]}
        return trace(site.model_copy(update=settings), point_m=site.point_position_m[points]).path_loss_db

    reference_db = loss_db(*REFERENCE)
    weak = np.isfinite(reference_db) & (reference_db > WEAK_DB)
    found = {f"{rays:,}, {depth}": loss_db(rays, depth) for rays, depth in TRIED}
    found["The table on file"] = load_path_table(name).path_loss_db[np.ix_(points, cells)]
    errors = {label: np.percentile(abs(found[label] - reference_db)[weak], [50, 90, 100]) for label in found}
    rows = [[label, *(f"{error:.1f}" for error in errors[label])] for label in errors]
    print(f"Error in dB on the {weak.sum()} links that lose more than {WEAK_DB} dB.\n")
    print(markdown(["Rays a cell, depth", "Median", "90th percentile", "Worst"], rows))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Muting drops on three kinds of RAN, in one form: a request, and a way to measure any action."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from remora.action import Action
from remora.arrays import Floats
from remora.reading import read_report
from remora.report import Report
from remora.simulator.adapters.ns3 import hetnet
from remora.simulator.adapters.ns3.build import cached, digest
from remora.simulator.adapters.ns3.messages import write_request
from remora.simulator.adapters.ns3.process import MUTED_DBM, Period
from remora.simulator.scenario import Scenario


class Series(IntEnum):
    """Which drops. No two series share one."""

    TUNING = 0
    PUBLISHED = 1
    PUBLISHED_FEEDBACK = 2
    TUNING_FEEDBACK = 3


class Fading(IntEnum):
    """A seed for each use. The best of many noisy runs is partly luck, so nothing is scored where it was picked."""

    REPORT = 0
    SEARCH = 1
    SCORE = 2
    FEEDBACK = 3
    BIAS = 4


NS3_SECONDS = {Fading.REPORT: 1.0, Fading.SEARCH: 1.0, Fading.SCORE: 3.0, Fading.FEEDBACK: 1.0, Fading.BIAS: 0.25}
NS3_WARM_UP_S = 0.1  # The UEs connect, and the scheduler's averages fill.
SIMULATOR_DRAWS = {Fading.SEARCH: 12, Fading.SCORE: 12, Fading.FEEDBACK: 4, Fading.BIAS: 4}
SEEDS_IN_A_SERIES = 10**6


@dataclass(frozen=True)
class Drop:
    """`request` is the body of `/decide`, with all cells on. It has no present state, so no margin holds a policy back.

    `measure` gives each UE's throughput in bit/s, 0 for one that is not served. One seed gives every action the same
    fading. Without `steers`, the RAN attaches its UEs itself. If `slow`, a search cannot afford every pattern.
    """

    request: Mapping[str, Any]
    measure: Callable[[Action, Fading], Floats]
    steers: bool = True
    slow: bool = False

    @cached_property
    def report(self) -> Report:
        return read_report(self.request)


def ns3_drop(folder: Path, series: Series, number: int) -> Drop:
    """A new layout of the example network, with its UEs at rest. Each run of ns-3 is kept in `folder`."""
    layout = hetnet.Layout.draw(np.random.default_rng([series, number]))
    scene = layout.cell_m.round(6), layout.ue_m.round(6), layout.loss_db.round(6)
    folder /= "-".join(path.stem for path in hetnet.files())

    def run(action: Action, fading: Fading) -> Period:
        power_dbm, duration_s = np.where(action.muted, MUTED_DBM, hetnet.MAX_POWER_DBM), NS3_SECONDS[fading]
        run_number = int(np.random.SeedSequence([series, number, fading]).generate_state(1)[0])

        def simulate(path: Path) -> None:
            with hetnet.start(layout, run_number, action.serving, power_dbm) as ns3:
                ns3.run(NS3_WARM_UP_S)
                np.savez(path, **vars(ns3.run(duration_s)))

        inputs = scene, power_dbm, action.serving.tolist(), run_number, NS3_WARM_UP_S, duration_s
        name = digest(orjson.dumps(inputs, option=orjson.OPT_SERIALIZE_NUMPY))
        with np.load(cached(folder / f"{name}.npz", simulate)) as arrays:
            return Period(**arrays)

    all_on = Action(np.zeros_like(hetnet.IS_MACRO), layout.strongest)
    request = write_request(run(all_on, Fading.REPORT), hetnet.MAX_POWER_DBM, hetnet.IS_MACRO)
    for cell in request["cells"]:
        del cell["muted"]
    for ue in request["ues"]:
        del ue["serving_cell"]
    return Drop(request, lambda action, fading: run(action, fading).throughput_bps, slow=True)


def simulator_drop(scenario: Scenario, series: Series, number: int) -> Drop:
    """Only the published series stands on the scenario's held-out positions."""
    draw = partial(
        scenario.drop, series * SEEDS_IN_A_SERIES + number, "test" if series == Series.PUBLISHED else "train"
    )

    def measure(action: Action, fading: Fading) -> Floats:
        return _recent(draw).measure(action, SIMULATOR_DRAWS[fading], fading).throughput_bps

    return Drop(draw().request(), measure)


_recent = lru_cache(maxsize=16)(operator.call)  # A simulator's drop keeps its channels, which are large.


def crrm_drop(series: Series, number: int) -> Drop:
    """The network of `remora drive crrm`, which has no fading."""
    from remora.simulator.adapters.crrm import snapshots

    ran = next(snapshots(series * SEEDS_IN_A_SERIES + number))

    def measure(action: Action, _: Fading) -> Floats:
        ran.mute(action.muted)
        return ran.throughput_bps()

    return Drop(ran.request(), measure, steers=False)

"""What a muting policy is compared with: an operator's usual rules, and a search on the RAN itself."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from remora.action import Action
from remora.arrays import Floats, Ints
from remora.coverage import attach, coverage
from remora.errors import RemoraError
from remora.link_model import Link
from remora.models.muting.protections import starved
from remora.models.muting.reference import MOST_EXHAUSTIVE
from remora.radio import from_db
from remora.report import NONE, Report
from remora.reward import edge_throughput_bps

USUAL_LINK = Link(efficiency=0.6, max_bits_per_hz=4.4)  # 3GPP TR 36.942's downlink.
LEAST_SINR_DB = -6.0  # Ours: about where the control channel fails.
HOPELESS_LOSS = 0.05  # Ours: how far past `max_mean_loss` a pattern is hopeless. Muting more seldom wins it back.


def all_on(report: Report) -> Action:
    return attach(report, np.zeros(len(report.cells), bool))


def range_expansion(report: Report, bias_db: float) -> Action:
    """All cells on, and each UE on its strongest, with the small cells favoured by `bias_db`."""
    found, plain = coverage(report), all_on(report)
    biased_db = np.where(found.reaches, found.preference_db + bias_db * ~report.cells.is_macro, -np.inf)
    return Action(plain.muted, np.where(plain.assigned, biased_db.argmax(axis=1), NONE))


def proportional_fair(report: Report) -> Action:
    """All cells on. From the strongest cells, make the one handover that most raises Σ ln(rate) until none does."""
    cells, plain = report.cells, all_on(report)
    snr = from_db(cells.max_power_dbm - report.path_loss_db - report.noise_dbm)[plain.assigned]  # [ue, cell]
    sinr = cells.antennas * snr / (1 + snr @ (cells.carrier[:, None] == cells.carrier) - snr)
    alone_bps = cells.bandwidth_hz * USUAL_LINK.bits_per_hz(sinr)
    ues, moves = np.arange(len(snr)), np.argwhere(sinr >= from_db(LEAST_SINR_DB))

    def utility(serving: Ints) -> float:
        share = np.minimum(cells.max_layers[serving] / np.bincount(serving)[serving], 1)
        return float(np.log(share * alone_bps[ues, serving]).sum())

    held = plain.serving[plain.assigned]
    while (better := max([held, *(np.where(ues == ue, cell, held) for ue, cell in moves)], key=utility)) is not held:
        held = better
    serving = plain.serving.copy()
    serving[plain.assigned] = held
    return Action(plain.muted, serving)


def protected_search(report: Report, measure: Callable[[Action], Floats], pruned: bool = False) -> Action:
    """The pattern with the best measured edge, of those that keep both protections as measured and cut nobody off.

    It tries every pattern, the smallest first. If `pruned`, it skips those that mute more on top of a hopeless one.
    """
    plain, mutable = all_on(report), np.flatnonzero(report.cells.can_mute).tolist()
    if len(mutable) > MOST_EXHAUSTIVE:
        raise RemoraError(f"the search takes up to {MOST_EXHAUSTIVE} cells that can be muted: use `remora evaluate`")
    before_bps = measure(plain)
    best, best_bps = plain, edge_throughput_bps(before_bps[plain.assigned])
    hopeless: list[set[int]] = []
    for cells in (set(each) for size in range(len(mutable)) for each in combinations(mutable, size + 1)):
        action = attach(report, np.isin(np.arange(len(report.cells)), list(cells)))
        if any(fewer < cells for fewer in hopeless) or (action.assigned != plain.assigned).any():
            continue
        after_bps = measure(action)
        excess_loss = 1 - after_bps.sum() / before_bps.sum() - report.max_mean_loss
        if pruned and excess_loss > HOPELESS_LOSS:
            hopeless.append(cells)
        protected = excess_loss <= 0 and not starved(report, before_bps, after_bps).any()
        if protected and (edge_bps := edge_throughput_bps(after_bps[plain.assigned])) > best_bps:
            best, best_bps = action, edge_bps
    return best

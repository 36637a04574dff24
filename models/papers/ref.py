"""Hoffmann and Kryszkiewicz's "Ref", reconstructed: they cite it and do not describe it. It has no constant to tune."""

import numpy as np

from remora.action import Action
from remora.arrays import Bools, Floats
from remora.coverage import attach
from remora.radio import dbm_to_w, spectral_efficiency
from remora.report import Report


def single_antenna_rates(report: Report, muted: Bools) -> Floats:
    """[ue], in bit/s/Hz: each cell sends from one antenna, and its UEs take equal turns."""
    action = attach(report, muted)
    cell, carrier = action.serving, report.cells.carrier
    received_w = dbm_to_w(report.cells.max_power_dbm - report.path_loss_db) * ~muted
    own = cell[:, None] == np.arange(len(muted))
    unwanted_w = (received_w * (~own & (carrier == carrier[cell, None]))).sum(axis=1) + dbm_to_w(report.noise_dbm)[cell]
    return spectral_efficiency((received_w * own).sum(axis=1) / unwanted_w) / np.maximum(own.sum(axis=0)[cell], 1)


class Ref:
    """Mutes the cell whose silence adds most to the summed proportional-fair metric, until none adds. Unguarded."""

    def propose(self, report: Report) -> Action:
        muted = np.zeros(len(report.cells), dtype=bool)
        usual = single_antenna_rates(report, muted)

        def metric(pattern: Bools) -> float:
            return float((single_antenna_rates(report, pattern)[usual > 0] / usual[usual > 0]).sum())

        switches = np.eye(len(muted), dtype=bool)[report.cells.can_mute]
        while (better := max([muted, *(muted | switches)], key=metric)) is not muted:
            muted = better
        return attach(report, muted)

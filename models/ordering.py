"""An order of cells and UEs that depends on the network alone, so that names and list order change no answer."""

from dataclasses import replace

import numpy as np

from remora.arrays import Ints
from remora.report import Report, new_places


def canonical(report: Report) -> tuple[Report, Ints, Ints]:
    """The report in that order, with the UE order and the cell order that were applied."""
    cells, ues = report.cells, report.ues
    # Whole numbers add up the same in any order.
    links = (np.where(report.heard, report.path_loss_db, 0.0) * 1e6).astype(np.int64) + report.allowed
    served = np.bincount(ues.serving + 1, minlength=len(cells) + 1)[1:]
    cell_order = np.lexsort(
        (
            *(cells.position_m.T),
            *(cells.is_macro, cells.can_mute, cells.muted, report.wake, served, cells.max_power_dbm),
            *(cells.bandwidth_hz, cells.antennas, cells.max_layers, cells.operating_power_w),
            *(cells.backhaul_bps, cells.max_ues, links.max(axis=0, initial=0), links.sum(axis=0)),
        )
    )
    place = new_places(cell_order)
    ue_order = np.lexsort(
        (*ues.position_m.T, ues.min_rate_bps, ues.subchannel, place[ues.serving], links @ (place[:-1] + 1) ** 2)
    )
    ordered = report.reordered(ue_order, cell_order)
    numbers: dict[int, int] = {}
    carrier = [numbers.setdefault(old, len(numbers)) for old in ordered.cells.carrier.tolist()]
    if len(numbers) > 1:
        ordered = replace(ordered, cells=replace(ordered.cells, carrier=np.array(carrier)))
    return ordered, ue_order, cell_order

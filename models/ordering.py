"""An order of cells and UEs that depends on the network alone, so that names and list order change no answer."""

from dataclasses import replace

import numpy as np

from remora.arrays import Bools, Floats, Ints
from remora.compiled import maker
from remora.models.sorting import sort_rows
from remora.report import NONE, Report

LINK_SUM, LINK_MOST, SERVED = 0, 1, 9  # The cells' keys that depend on the UEs.


def canonical(report: Report) -> tuple[Report, Ints, Ints]:
    """The report in that order, with the UE order and the cell order that were applied."""
    cells, ues = report.cells, report.ues
    limits = cells.max_ues, cells.backhaul_bps, cells.operating_power_w, cells.max_layers, cells.antennas
    states = report.wake, cells.muted, cells.can_mute, cells.is_macro
    traits = np.array((*limits, cells.bandwidth_hz, cells.max_power_dbm, *states), np.float64)
    wants = ues.serving, ues.subchannel, ues.min_rate_bps
    ue_order, cell_order = _orders(
        report.path_loss_db, report.allowed, traits, cells.position_m, *wants, ues.position_m
    )
    ordered = report.reordered(ue_order, cell_order)
    numbers: dict[int, int] = {}
    carrier = [numbers.setdefault(old, len(numbers)) for old in ordered.cells.carrier.tolist()]
    if len(numbers) > 1:
        ordered = replace(ordered, cells=replace(ordered.cells, carrier=np.array(carrier)))
    return ordered, ue_order, cell_order


@maker
def _orders(
    loss_db: Floats,
    allowed: Bools,
    traits: Floats,
    cell_m: Floats,
    serving: Ints,
    subchannel: Ints,
    min_rate_bps: Floats,
    ue_m: Floats,
) -> tuple[Ints, Ints]:
    """Cells go by their links, their `traits` [trait, cell] and their place; UEs by their links to cells so ordered."""
    ues, cells = loss_db.shape
    links, keys = np.zeros((ues, cells)), np.zeros((cells, len(traits) + 5))
    for ue in range(ues):
        keys[serving[ue], SERVED] += serving[ue] != NONE
        for cell in range(cells):  # Whole numbers add up the same in any order.
            link = (np.floor(loss_db[ue, cell] * 1e6) if loss_db[ue, cell] < np.inf else 0.0) + allowed[ue, cell]
            links[ue, cell], keys[cell, LINK_MOST] = link, max(keys[cell, LINK_MOST], link)
            keys[cell, LINK_SUM] += link
    for cell in range(cells):
        for trait in range(len(traits)):
            keys[cell, trait + 2 + (trait + 2 >= SERVED)] = traits[trait, cell]
        keys[cell, -2], keys[cell, -1] = cell_m[cell, 1], cell_m[cell, 0]
    ue_order, cell_order = np.zeros(ues, np.int64), np.zeros(cells, np.int64)
    sort_rows(keys, cell_order)

    keys = np.zeros((ues, 6))
    for ue in range(ues):
        for place in range(cells):
            keys[ue, 0] += links[ue, cell_order[place]] * (place + 1) ** 2
            keys[ue, 1] += (place + 1) * (cell_order[place] == serving[ue])
        keys[ue, 2], keys[ue, 3], keys[ue, 4], keys[ue, 5] = subchannel[ue], min_rate_bps[ue], ue_m[ue, 1], ue_m[ue, 0]
    sort_rows(keys, ue_order)
    return ue_order, cell_order

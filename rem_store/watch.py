"""One report's watch for holes in the cover: which cells must stay or come on, and what the report shows of them."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from remora.arrays import Bools, Floats
from remora.rem_store.cover import survey_cover
from remora.rem_store.map_memory import Layer
from remora.rem_store.places import Places
from remora.rem_store.waking import Need, needs
from remora.report import Report


def with_presumed_state(report: Report, layers: list[Layer]) -> Report:
    """With `serving_cell` and no `muted`: a cell that the last answer muted still is, unless a UE hears or is on it."""
    if report.mute_state_given or not (layers[0].sleep.state_omitted or report.serving_given):
        return report
    muted = np.array([layer.sleep.left_muted or layer.sleep.long_silent for layer in layers])
    muted &= report.cells.can_mute & ~report.heard.any(axis=0)
    muted &= ~(report.ues.serving[:, None] == np.arange(len(layers))).any(axis=0)
    return report.with_muted(muted) if muted.any() else report


class Watch:
    """Making one changes nothing. `count` does."""

    def __init__(
        self,
        reported: Report,
        filled: Report,
        unknown: Bools,
        max_loss_db: Floats,
        layers: list[Layer],
        places: Places | None,
    ) -> None:
        """`filled` has the links that were not reported, but for those still `unknown` [ue, cell]."""
        self._reported, self._filled, self._layers, self._places = reported, filled, layers, places
        self._cover = survey_cover(filled, max_loss_db)
        self._exposed = self._cover.exposed.nonzero()[0]
        self._muted: list[bool] = filled.cells.muted.tolist()
        self._needs: list[Need | None] = [None] * len(layers)
        states = zip(layers, self._muted, self._cover.heard.tolist(), strict=True)
        down = [layer.sleep.seems_down for layer, muted, heard in states if not (muted or heard)]
        self._alarms = self._cover.stranded + sum(down)
        wake, cover_sets = filled.wake, self._cover_sets()
        if cover_sets is not None:  # A set of one cell leaves no choice.
            wake = wake | cover_sets[cover_sets.sum(axis=1) == 1].any(axis=0)
        if True in self._muted:
            wake = wake | self._woken(unknown & filled.cells.muted)
        changed = cover_sets is not None or True in wake.tolist()
        self.completed = replace(filled, wake=wake, cover_sets=cover_sets) if changed else filled

    def _cover_sets(self) -> Bools | None:
        """[set, cell]: those of the places, and of the UEs that may only now have shown one."""
        found = [self._cover.trusted.take(self._exposed, 0)] if len(self._exposed) and True in self._muted else []
        if self._places:
            found.append(self._places.cover_sets([layer.id for layer in self._layers]))
        return np.concatenate(found) if found else None

    def _woken(self, unknown: Bools) -> Bools:
        """[cell]: to be measured, or because they have slept for long enough."""
        if unknown.any():
            self._needs = needs(self._filled, unknown, np.asarray(self._reported.heard.any(axis=1)))
        states, alarms = zip(self._layers, self._muted, self._needs, strict=True), self._alarms
        return np.array(
            [muted and (each.waking.wanted(need) or each.sleep.over(alarms)) for each, muted, need in states]
        )

    def count(self) -> None:
        """One more report, for each cell's sleep and for the places."""
        cover, layers, alarms = self._cover, self._layers, self._alarms
        shown = zip(cover.heard.tolist(), cover.backed.tolist(), cover.relied_on.tolist(), strict=True)
        for layer, muted, need, of_cell in zip(layers, self._muted, self._needs, shown, strict=True):
            layer.waking.count(muted, need)
            if muted:
                layer.sleep.count_muted(alarms)
            else:
                layer.sleep.count_on(alarms, *of_cell)
        if self._places is not None:
            if len(ues := self._exposed):
                seen = self._filled.ues.position_m[ues], cover.shielded[ues], cover.trusted[ues]
                self._places.see([layer.id for layer in layers], *seen)
            if self._places.count_report():
                self._places.review({layer.id: layer.spots for layer in layers})


def note_answer(report: Report, layers: list[Layer], muted_cells: Collection[str]) -> None:
    """For `with_presumed_state`: the report as it was read, and the cells that its answer muted."""
    omitted = not report.mute_state_given and (layers[0].sleep.state_omitted or report.serving_given)
    for layer in layers:
        layer.sleep.left_muted, layer.sleep.state_omitted = layer.id.cell in muted_cells, omitted

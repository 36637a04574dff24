"""The muting RAN's downlink: planar arrays, fading over subbands, and the scheduler run on them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from remora.action import Action
from remora.arrays import Floats, Ints
from remora.errors import RemoraError
from remora.link_model import IDEAL
from remora.radio import from_db
from remora.report import NONE, Report
from remora.simulator.layout import Layout
from remora.simulator.paths import Paths
from remora.simulator.rzf import Complexes
from remora.simulator.scheduler import schedule
from remora.simulator.settings import Scheduler

DRAWS_BYTES = 2**30  # Ours: the most that the fading draws of one drop may keep.
LEAST_TURNS = 8  # Ours: a run is long enough for a UE of the busiest cell to have about this many.


def phasor(phase_rad: Floats) -> Complexes:
    single = phase_rad.astype(np.float32)
    result = np.empty(single.shape, np.complex64)
    result.real, result.imag = np.cos(single), np.sin(single)
    return result


def steering(azimuth_rad: Floats, elevation_rad: Floats, rows: int, columns: int) -> Complexes:
    """[..., antenna]: an upright array of isotropic elements half a wavelength apart. Azimuth 0 is straight ahead."""
    across = phasor(np.pi * (np.cos(elevation_rad) * np.sin(azimuth_rad))[..., None] * np.arange(columns))
    up = phasor(np.pi * np.sin(elevation_rad)[..., None] * np.arange(rows))
    return (up[..., None] * across[..., None, :]).reshape(*azimuth_rad.shape, rows * columns)


class Fading:
    """One draw of the paths' phases, with the inner products that the patterns so far have needed."""

    def __init__(self, channels: list[Complexes]) -> None:
        self.channels = channels  # For each cell [subband, ue, antenna], scaled so that power and noise are both 1.
        subbands, ues, _ = channels[0].shape
        self.gram = np.empty((subbands, 2 * ues, ues), np.complex64)  # [subband, link, ue]
        self._link, self._used = np.full((ues, len(channels)), NONE), 0

    def links(self, serving: Ints) -> Ints:
        """[ue]: each UE's row of `gram` when it is served so. Rows that are new are worked out now."""
        every = np.arange(len(serving))
        new = (serving != NONE) & (self._link[every, serving] == NONE)
        if self._used + new.sum() > self.gram.shape[1]:
            grown = np.empty((len(self.gram), self.gram.shape[1] + len(serving), len(serving)), np.complex64)
            grown[:, : self._used] = self.gram[:, : self._used]
            self.gram = grown
        for cell in set(serving[new].tolist()):
            ues, channel = np.flatnonzero(new & (serving == cell)), self.channels[cell]
            self.gram[:, self._used : self._used + len(ues)] = channel[:, ues].conj() @ channel.transpose(0, 2, 1)
            self._link[ues, cell] = self._used + np.arange(len(ues))
            self._used += len(ues)
        return self._link[every, serving]


class Downlink:
    def __init__(self, truth: Report, layout: Layout, paths: Paths, scheduler: Scheduler) -> None:
        self._cells, self._scheduler, cells = truth.cells, scheduler, truth.cells
        stated = truth.link or IDEAL
        self._link = replace(
            stated,
            max_bits_per_hz=min(stated.max_bits_per_hz, scheduler.max_bits_per_hz),
            idle_power_share=max(stated.idle_power_share, scheduler.idle_power_share),
        )
        ues, antennas = len(truth.ues), int(cells.antennas.sum())
        draw_bytes = 8 * ues * (2 * ues * scheduler.subbands + antennas * max(scheduler.subbands, paths.gain.shape[2]))
        self.draws_that_fit = DRAWS_BYTES // draw_bytes
        if not self.draws_that_fit:
            size = f"{ues} UEs, {antennas} antennas and {scheduler.subbands} subbands need {draw_bytes / 2**30:.1f} GiB"
            raise RemoraError(f"{size} for one fading draw, and the limit is 1 GiB: use fewer of one of them")
        snr = paths.gain * from_db(cells.max_power_dbm - truth.noise_dbm)[:, None]
        self._mean_snr = snr.sum(axis=2)  # [ue, cell], on one antenna.
        offset = (np.arange(scheduler.subbands) + 0.5) / scheduler.subbands - 0.5
        cycles = paths.delay_s[:, :, None] * (cells.bandwidth_hz[:, None] * offset)[..., None]
        # [ue, cell, subband, path]
        self._amplitude = np.sqrt(snr[:, :, None], dtype=np.float32) * phasor(-2 * np.pi * (cycles - np.rint(cycles)))
        ahead_rad = paths.azimuth_rad - np.radians(layout.azimuth_deg)[:, None]
        self._steering = [
            steering(ahead_rad[:, cell], paths.elevation_rad[:, cell], rows, cells.antennas[cell] // rows)
            for cell, rows in enumerate(layout.antenna_rows)
        ]

    def draw(self, rng: np.random.Generator) -> Fading:
        """Each path gets a random phase, as when the UE stands a few wavelengths away."""
        ues, cells, _, paths = self._amplitude.shape
        amplitude = self._amplitude * phasor(rng.uniform(0, 2 * np.pi, (ues, cells, 1, paths)))
        return Fading([(amplitude[:, cell] @ self._steering[cell]).transpose(1, 0, 2) for cell in range(cells)])

    def throughput_bps(self, action: Action, fadings: Sequence[Fading]) -> Floats:
        """[ue], the mean over the draws."""
        cells, scheduler, serving = self._cells, self._scheduler, action.serving
        load = np.bincount(serving[serving != NONE], minlength=len(cells))
        throughput_bps = np.zeros(len(serving))
        for carrier in set(cells.carrier[load > 0].tolist()):
            sending = np.flatnonzero((cells.carrier == carrier) & (load > 0))
            place, queues = np.nonzero(serving == sending[:, None])
            starts, layers = np.append(0, load[sending].cumsum()), np.minimum(cells.max_layers, load)[sending]
            slots = max(scheduler.slots, int(LEAST_TURNS * (load[sending] / layers).max() / scheduler.subbands + 1))
            others = np.where(serving[queues, None] == sending, 0, self._mean_snr[queues][:, sending]).sum(axis=1)
            idle = (cells.carrier == carrier) & (load == 0) & ~action.muted
            noise = (1 + self._link.idle_power_share * self._mean_snr[:, idle].sum(axis=1)).astype(np.float32)
            share = (1 / (layers[place] * (noise[queues] + others))).astype(np.float32)
            expected = np.zeros((scheduler.subbands, len(serving)), np.float32)
            rules = (
                scheduler.kind == "round-robin",
                scheduler.fairness,
                scheduler.orthogonality,
                self._link.efficiency,
                from_db(self._link.sinr_gap_db),
                self._link.max_bits_per_hz,
            )
            turn_hz = cells.bandwidth_hz[sending[0]] / (slots * scheduler.subbands * len(fadings))
            for fading in fadings:
                link, delivered = fading.links(serving), np.zeros(len(serving))
                expected[:, queues] = self._link.bits_per_hz(fading.gram[:, link[queues], queues].real * share)
                schedule(fading.gram, link, noise, queues.copy(), starts, layers, expected, slots, *rules, delivered)
                throughput_bps += delivered * turn_hz
        return throughput_bps

import numpy as np
import pytest

from remora.coverage import attach
from remora.errors import RemoraError
from remora.simulator.mimo import Fading, steering
from remora.simulator.rzf import rzf_sinr
from remora.simulator.scenario import load_scenario

URBAN = load_scenario("urban")


def textbook_sinr(channels, served, noise=1.0):
    """`channels[cell]` is [ue, antenna], and `served[cell]` lists its UEs. Every beam is formed and sent."""
    beams = {}
    for cell, ues in enumerate(served):
        h = channels[cell][ues].astype(complex)
        precoder = h.conj().T @ np.linalg.inv(h @ h.conj().T + len(ues) * np.eye(len(ues)))
        for ue, beam in zip(ues, precoder.T, strict=True):
            beams[ue] = cell, beam / np.linalg.norm(beam) / np.sqrt(len(ues))
    sinr = {}
    for ue in beams:
        received = {other: abs(channels[cell][ue] @ beam) ** 2 for other, (cell, beam) in beams.items()}
        sinr[ue] = received.pop(ue) / (noise + sum(received.values()))
    return sinr


def textbook_throughput_bps(drop, action):
    """The scheduler as the manual tells it, on whole channel vectors."""
    cells, rules, truth = drop.truth.cells, drop.scenario.scheduler, drop.truth
    channels = drop._draws(1, 0)[0].channels
    mean_snr = 10 ** ((cells.max_power_dbm - truth.path_loss_db - truth.noise_dbm) / 10)
    queues = [np.flatnonzero(action.serving == cell) for cell in range(len(cells))]
    busy = np.array([len(queue) > 0 for queue in queues])
    delivered = np.zeros(len(truth.ues))
    for subband in list(range(rules.subbands)) * rules.slots:
        now, served = [channel[subband] for channel in channels], []
        for cell, queue in enumerate(queues):
            h, layers, taken = now[cell], min(cells.max_layers[cell], len(queue)), []
            interference = mean_snr[queue][:, busy].sum(axis=1) - mean_snr[queue, cell]
            expected = np.log2(1 + np.linalg.norm(h[queue], axis=1) ** 2 / max(layers, 1) / (1 + interference))
            for ue in queue[np.argsort(-expected / (delivered[queue] + 1e-3))]:
                basis = np.linalg.qr(h[taken].T)[0]
                shared = np.linalg.norm(basis.conj().T @ h[ue]) ** 2 / np.linalg.norm(h[ue]) ** 2
                if len(taken) < layers and 1 - shared >= rules.orthogonality:
                    taken.append(ue)
            served.append(taken)
        for ue, sinr in textbook_sinr(now, served).items():
            delivered[ue] += np.log2(1 + sinr)
    return delivered * cells.bandwidth_hz[0] / (rules.subbands * rules.slots)


@pytest.mark.parametrize("snr_db", [-10, 10, 50])
@pytest.mark.parametrize("layers", [(16, 4, 4), (1, 1, 1), (5, 0, 2)])
def test_rzf_on_gram_matrices_matches_forming_every_beam(snr_db, layers):
    rng, count = np.random.default_rng(1), sum(layers)
    serving, starts = np.repeat(range(3), layers), np.cumsum([0, *layers])
    channels = []
    for cell, antennas in enumerate((128, 16, 8)):
        level = 10 ** ((snr_db + rng.uniform(-15, 15, count) - 20 * (serving != cell)) / 20)
        channels.append((rng.normal(size=(1, count, antennas, 2)) @ [1, 1j] * level[:, None]).astype(np.complex64))
    fading, sinr = Fading(channels), np.empty(count, np.float32)
    link = fading.links(serving)
    rzf_sinr(fading.gram[0], link, np.full(count, 2, np.float32), np.arange(count), starts, sinr)
    served = [np.flatnonzero(serving == cell) for cell in range(3)]
    expected = textbook_sinr([channel[0] for channel in channels], served, noise=2)
    assert sinr == pytest.approx([expected[ue] for ue in range(count)], rel=2e-3)


@pytest.mark.parametrize("muted", [[], [1, 4]])
def test_throughput_matches_a_slow_textbook_scheduler(muted):
    drop = URBAN.changed(ues={"count": 24}).drop(3)
    action = attach(drop.report, np.isin(range(6), muted))
    ratio = drop.measure(action).throughput_bps / textbook_throughput_bps(drop, action)
    assert np.median(abs(ratio - 1)) < 1e-3
    assert ratio == pytest.approx(1, abs=0.05)  # Rounding may swap two UEs of nearly equal priority.


def test_an_array_hears_straight_ahead_in_phase_and_has_its_first_null_where_theory_says():
    ahead, null = steering(np.array([0, np.arcsin(2 / 16)]), np.zeros(2), rows=8, columns=16)
    assert ahead.sum() == pytest.approx(128)
    assert abs(np.vdot(ahead, null)) < 1e-3


def lone_cell(ues, antennas=1, layers=1, **scheduler):
    cell = {"id": "c", "x_m": 0, "y_m": 0, "max_power_dbm": 46, "antennas": antennas, "max_layers": layers}
    return URBAN.changed(
        cells=[cell], ues={"count": ues}, channel={"model": "hsieh", "radius_m": 80}, scheduler=scheduler
    )


def test_fading_keeps_the_reported_loss_as_its_mean_and_the_array_adds_its_gain():
    drop = lone_cell(5, antennas=16).drop(0)
    power = np.mean([(abs(fading.channels[0]) ** 2).sum(axis=2) for fading in drop._draws(300, 0)], axis=(0, 1))
    snr_db = 46 - drop.report.path_loss_db[:, 0] - drop.report.noise_dbm[0]
    assert 10 * np.log10(power) == pytest.approx(snr_db + 10 * np.log10(16), abs=0.3)


@pytest.mark.parametrize("kind", ["proportional-fair", "round-robin"])
def test_ues_at_the_modulation_ceiling_share_one_layer_equally_however_many_they_are(kind):
    drop = lone_cell(200, kind=kind, antennas=64, max_bits_per_hz=1).drop(0)
    throughput_bps = drop.measure(drop.all_on()).throughput_bps
    assert throughput_bps.sum() == pytest.approx(300e6)
    assert throughput_bps == pytest.approx(300e6 / 200, rel=0.13)


def test_less_fairness_raises_the_mean_and_lowers_the_edge():
    fair, greedy = (
        drop.measure(drop.all_on()).throughput_bps for drop in (lone_cell(20, fairness=f).drop(0) for f in (1, 0))
    )
    assert greedy.mean() > fair.mean()
    assert greedy.min() == 0 < fair.min()


def two_cells(carrier, **scheduler):
    cells = [
        {"id": "a", "x_m": 0, "y_m": 0, "max_power_dbm": 46},
        {"id": "b", "x_m": 400, "y_m": 0, "max_power_dbm": 46, "carrier": carrier},
    ]
    return lone_cell(6, **scheduler).changed(cells=cells).drop(0)


@pytest.mark.parametrize(
    ("carrier", "idle_power_share", "harms"), [(None, 0, False), (None, 1, True), ("n78", 1, False)]
)
def test_an_idle_cell_harms_only_if_it_is_set_to_send_and_shares_the_carrier(carrier, idle_power_share, harms):
    on, off = two_cells(carrier, idle_power_share=idle_power_share).measure_patterns(np.array([[0, 0], [0, 1]], bool))
    assert (on.sum() < off.sum()) if harms else (on == off).all()


def test_a_pattern_measures_the_same_whatever_was_measured_before_it():
    patterns = np.random.default_rng(0).random((12, 6)) < [0, *[0.6] * 5]
    together = URBAN.drop(1).measure_patterns(patterns, draws=2, seed=5)
    alone = URBAN.drop(1).measure_patterns(patterns[-1:], draws=2, seed=5)
    assert together[-1] == pytest.approx(alone[0], rel=1e-3)
    assert URBAN.drop(1).measure_patterns(patterns[-1:], draws=2, seed=6)[0] != pytest.approx(alone[0], rel=1e-3)


def test_draws_that_do_not_fit_in_memory_give_the_same_result_and_one_that_cannot_is_refused(monkeypatch):
    action = URBAN.drop(0).all_on()
    all_kept = URBAN.drop(0).measure(action, draws=3).throughput_bps
    monkeypatch.setattr("remora.simulator.mimo.DRAWS_BYTES", 10**6)
    assert URBAN.drop(0).measure(action, draws=3).throughput_bps == pytest.approx(all_kept)
    with pytest.raises(RemoraError, match="for one fading draw"):
        URBAN.changed(scheduler={"subbands": 64}).drop(0).measure(action)


def test_the_ran_delivers_the_link_that_its_scenario_states():
    def total_bps(**link):
        drop = lone_cell(6, kind="round-robin").changed(radio={"link": link}).drop(0)
        return drop.measure(drop.all_on()).throughput_bps.sum()

    assert total_bps(efficiency=0.5) == pytest.approx(total_bps() / 2, rel=1e-4)
    assert total_bps(max_bits_per_hz=0.01) == pytest.approx(3e6, rel=1e-3)
    assert total_bps() - 300e6 < total_bps(sinr_gap_db=3) < total_bps() - 150e6

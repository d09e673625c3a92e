"""From the jitter in blocks to the rounds in which a node is noisy."""

from types import SimpleNamespace as Stub

import numpy as np
import pytest
from diagnosis.profiles import plain_profile
from small_fleets import NAN, STILL, add, inspected, noise

from truefuse.diagnosis.detectors import noisy
from truefuse.diagnosis.findings import Span
from truefuse.diagnosis.statistics import Stretch
from truefuse.diagnosis.thresholds import DEFAULTS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
LOUD = add(noise(0.5))


def found(readings, spans=()):
    return [span[:3] for span in noisy.find_noisy(inspected(readings, spans))]


@pytest.mark.parametrize(
    ("own", "others"),
    [([2.4] * 15, 1.7), ([1000] + [1] * 9 + [3] * 5, 1)],
    ids=["beside others that are rather noisy", "long after one wild block"],
)
def test_these_ratios_show_a_noisy_node(monkeypatch, own, others):
    monkeypatch.setattr(noisy, "_ratios", lambda *_: np.array([own] + [[others] * 15] * 4))
    assert [span[0] for span in found(LOUD)] == [0]


def test_a_node_is_elsewhere_only_if_it_is_far_off_while_it_is_noisy():
    assert found(add(-15, 160, into=LOUD), [Span(0, 160, 480)])


def test_noise_from_the_start_to_the_last_block_has_no_end(monkeypatch):
    monkeypatch.setattr(noisy, "_in_rounds", lambda *_: Stretch(200, 460))
    assert found(LOUD) == [(0, 0, 480)]
    assert found(add(noise(0.6, 280), 200)) == [(0, 200, 460)]


def ratio(steps, resolution=0.01, given=None, installed=False):
    """That of the first of three nodes."""
    profile = plain_profile(3, resolution=[resolution, 0.01, 0.01])
    group = Stub(settings=DEFAULTS, profile=profile, given=given, installed=np.full(3, installed))
    return noisy._ratios(group, np.reshape(steps, (3, 1, 1))).item(0)


def test_jitter_within_a_nodes_resolution_is_no_noise():
    assert ratio([0.8, 0.1, 0.1]) == pytest.approx(8)
    assert ratio([0.8, 0.1, 0.1], resolution=1) == pytest.approx(1)
    assert ratio([0.008, 0.001, 0.001]) == pytest.approx(1, rel=1e-3)


def test_earlier_jitter_excuses_only_a_node_that_the_baseline_accepted():
    given = Stub(jitter=np.array([0.8, 0.1, 0.1]))
    ratios = [ratio(given.jitter, given=given, installed=known) for known in (True, False)]
    assert ratios == pytest.approx([1, 8])


@pytest.mark.parametrize(
    ("scores", "wanted"),
    [
        ([1000] + [0] * 49 + [3] * 30 + [0] * 20, (50, 80)),
        ([0.5] * 50 + [2] * 10 + [0.5] * 40, (50, 60)),
        ([NAN] + [0] * 99, (0, 100)),
    ],
    ids=["after a spike", "among quiet rows", "no row shows it"],
)
def test_the_noisy_rounds(scores, wanted):
    group = Stub(settings=DEFAULTS, baseline=Stub(own_noise=[1.0]))
    group.comparison = Stub(scores=np.array([scores]))
    assert noisy._in_rounds(group, 0, Stretch(0, 100)) == wanted


def test_a_long_log_is_cut_into_no_more_than_32_blocks():
    """Noise must last for three of them, so 100 rows of 2048 are too few."""
    steady = np.tile(STILL, 5)[:, :2048]
    assert found(add(noise(0.6, 200), 1024, 1224, into=steady))
    assert not found(add(noise(0.6, 100), 1024, 1124, into=steady))

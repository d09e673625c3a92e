import time

import pytest

from truefuse.common.notices import Notices
from truefuse.live.node.clock import CATCH_UP, Schedule, SkewDetector, clock_limit


@pytest.fixture
def at(site, monkeypatch):
    """The schedule of a network with a period of 1 s, so many seconds after its start."""
    network = site.create("a", period=1.0, start="1900000000")["a"].network

    def at(seconds):
        monkeypatch.setattr(time, "time", lambda: 1900000000 + seconds)
        return Schedule(network, Notices())

    return at


def test_round_k_runs_when_period_k_ends(at):
    assert [at(seconds).upcoming() for seconds in (-50, 0.5, 1.01, 99.9)] == [1, 1, 2, 100]
    assert at(7.001).wait(7)
    assert not at(6.999).wait(7)


def test_a_node_catches_up_or_waits_a_little_and_otherwise_follows_the_clock(at):
    schedule = at(99.5)
    near, far = [100 - CATCH_UP, 105], [99 - CATCH_UP, 106]
    assert [schedule.nearest(round) for round in near + far] == [*near, 100, 100]


def test_a_restart_never_repeats_a_recent_round_and_names_a_clock_set_back(at, capsys):
    assert [at(99.5).first(last) for last in (0, 99, 102)] == [100, 100, 103]
    assert not capsys.readouterr().err
    assert at(99.5).first(5000) == 100
    assert "clock is 4900 s earlier" in capsys.readouterr().err


def test_a_late_node_waits_only_for_neighbours_heard_lately(at, monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 0.0)
    assert at(7.0).deadlines(7, 1) == pytest.approx((0.9, 1.1))
    assert at(9.0).deadlines(7, 0) == pytest.approx((-1.55, 0.3))


def test_a_device_that_booted_without_the_time_says_so(site, monkeypatch, capsys):
    network = site.create("a")["a"].network
    monkeypatch.setattr(time, "time", lambda: 0.0)
    Schedule(network, Notices()).first(0)
    assert "earlier than when the network was made" in capsys.readouterr().err


def test_a_slow_network_does_not_wait_long_for_the_dead():
    assert [clock_limit(period) for period in (0.05, 1, 600)] == [0.0125, 0.25, 5]


def test_a_backlog_is_not_taken_for_a_wrong_clock(capsys):
    now = 0.0
    watch = SkewDetector(1.0, lambda: now)
    for offset in [-9, -8, -7, -6, -5, -4, 0.01]:
        watch.note("thawed", offset)
    for now in range(10):
        watch.note("wrong", 0.1, unread=0.2)
        watch.note("wrong", 0.3)
        watch.note("unread", -3.0, unread=3.0)
        watch.note("jittery", -0.3 * (now % 3))
    watch.report(Notices())
    (warning,) = capsys.readouterr().err.splitlines()
    assert "the clock of 'wrong' is 0.300 s ahead" in warning

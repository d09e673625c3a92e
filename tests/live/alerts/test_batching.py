"""How many messages a run of events gives, and how long each event waits, on a made-up clock."""

import numpy as np
import pytest

from truefuse.fleet.alerts import batching
from truefuse.fleet.alerts.event_log import Entry
from truefuse.fleet.alerts.events import Event
from truefuse.fleet.alerts.evidence import REPLACED


def entry(time, node, what="opened", detail="", known=False):
    return Entry(Event(what, "", node, "out of range", "", 9, 4, known=known), "", time, detail)


def sent(entries, step=1.0, after=8000):
    """Each message, as its time and its sensors."""
    backlog, messages = batching.Backlog(), []
    coming = sorted(entries, key=lambda own: -own.noticed)
    for now in np.arange(coming[-1].noticed, coming[0].noticed + after, step).tolist():
        while coming and coming[-1].noticed <= now:
            backlog.add(coming.pop())
        if backlog.is_due(now):
            messages.append((now, [own.event.node for own in backlog.waiting]))
            backlog.mark_sent(now)
    return messages


def test_alerts_that_open_together_are_one_message_at_once():
    assert sent([entry(1e6, "a"), entry(1e6 + 0.5, "b")]) == [(1e6 + 2, ["a", "b"])]


@pytest.mark.parametrize("slowest", [20, 300, 3600, 7200])
def test_a_power_cut_gives_at_most_three_messages_however_slowly_the_fridges_warm(slowest):
    for seed in range(10):
        times = 1e6 + slowest / np.random.default_rng(seed).uniform(1, 4, 20)
        entries = [entry(time, f"fridge{n}") for n, time in enumerate(times)]
        messages = sent(entries, step=max(slowest / 300, 1), after=4000)
        assert len(messages) <= 3
        assert len({name for _, names in messages for name in names}) == 20
        assert messages[0][0] - times.min() <= 2 + slowest / 300


def test_a_sensor_that_flaps_all_night_neither_floods_nor_delays_another():
    flaps = [entry(1e6 + 60 * n, "door", ("opened", "closed")[n % 2]) for n in range(480)]
    messages = sent([*flaps, entry(1e6 + 20_000, "freezer")], step=2)
    assert len(messages) <= 12
    assert sum(len(names) for _, names in messages) == 481
    assert next(time for time, names in messages if "freezer" in names) == 1e6 + 20_002


def test_a_second_fault_waits_ten_minutes_at_most_and_an_outage_not_at_all():
    messages = sent([entry(1e6, "a"), entry(1e6 + 1500, "b"), entry(1e6 + 2200, "*")])
    assert [time - 1e6 for time, _ in messages] == [2, 2100, 2200]


def test_known_faults_and_replaced_alerts_give_no_message():
    assert sent([entry(1e6, "a", known=True), entry(1e6, "b", "closed", REPLACED)]) == []


def test_a_clock_that_is_set_back_holds_no_message():
    (backlog := batching.Backlog()).add(entry(1e6, "a"))
    assert backlog.is_due(1e6 - 3600)

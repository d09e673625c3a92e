"""How many messages a run of events gives, and how long each event waits, on a made-up clock."""

import numpy as np
import pytest

from truefuse.fleet.alerts import batching
from truefuse.fleet.alerts.event_log import Entry
from truefuse.fleet.alerts.events import Event
from truefuse.fleet.alerts.evidence import REPLACED


def entry(time, node, what="opened", detail="", known=False, kind="out of range"):
    event = Event(what, "", node, kind, "", 9, 4, known=known)
    return Entry(event, f"{node} {time}", time, detail)


def sent(entries, step=1.0, after=8000, nearing=lambda _: set()):
    """Each message, as its time and its sensors."""
    backlog, messages = batching.Backlog(), []
    coming = sorted(entries, key=lambda own: -own.noticed)
    for number, own in enumerate(reversed(coming), 1):
        own.number = number
    for now in np.arange(coming[-1].noticed, coming[0].noticed + after, step).tolist():
        while coming and coming[-1].noticed <= now:
            backlog.add(coming.pop())
        in_alert = {own.event.node for own in entries if own.noticed <= now}
        backlog.follow_announced(now, nearing(now), in_alert)
        if backlog.is_due(now):
            messages.append((now, [own.event.node for own in backlog.waiting]))
            backlog.mark_sent(now, nearing(now))
    return messages


def test_alerts_that_open_together_are_one_message_at_once():
    assert sent([entry(1e6, "a"), entry(1e6 + 0.5, "b")]) == [(1e6 + 2, ["a", "b"])]


@pytest.mark.parametrize(
    ("slowest", "foreseen"), [(20, 0), (100, 0), (300, 0), (300, 20), (3600, 20), (7200, 20)]
)
def test_a_power_cut_gives_at_most_three_messages(slowest, foreseen):
    for seed in range(10):
        times = 1e6 + slowest / np.random.default_rng(seed).uniform(1, 4, 20)
        entries = [entry(time, f"fridge{n}") for n, time in enumerate(times)]

        def nearing(now, warming=entries[:foreseen]):
            return {own.event.node for own in warming if own.noticed > now}

        messages = sent(entries, max(slowest / 300, 1), 400, nearing)
        assert len(messages) <= 3
        assert len({name for _, names in messages for name in names}) == 20
        assert messages[0][0] - times.min() <= 2 + slowest / 300


@pytest.mark.parametrize("just_past", [0, 10])
def test_fridges_that_step_in_turn_for_five_minutes_give_three_messages(just_past):
    for times in np.linspace(0, 300, 20), *np.random.default_rng(0).uniform(0, 300, (20, 20)):
        entries = [entry(1e6 + time, str(n)) for n, time in enumerate(times)]

        def nearing(now, stepping=entries):
            return {own.event.node for own in stepping if 0 < own.noticed - now < just_past}

        messages = sent(entries, after=400, nearing=nearing)
        assert len(messages) <= 3 and sum(len(names) for _, names in messages) == 20


@pytest.mark.parametrize(
    ("kind", "others", "wait"),
    [
        ("silent", 20, 10),
        ("stuck", 20, 10),
        ("offset", 20, 3600),
        ("out of range", 20, 3600),
        ("out of range", 1, 900),
    ],
)
def test_only_what_was_foretold_waits_long_and_only_for_many_others(kind, others, wait):
    entries = [entry(1e6, "first"), entry(1e6 + 100, "named", kind=kind)]
    messages = sent(entries, nearing=lambda _: {"named", *map(str, range(others))})
    assert messages[1] == (1e6 + 100 + wait, ["named"])


def test_only_a_sensor_that_was_named_and_kept_on_its_way_waits_for_the_others():
    def nearing(now):
        return {"slow", *["turned back"] * (now < 1e6 + 100), *["named"] * (now < 1e6 + 200)}

    times = {"first": 0, "named": 200, "turned back": 450}
    messages = sent([entry(1e6 + at, name) for name, at in times.items()], nearing=nearing)
    assert messages[1:] == [(1e6 + 460, ["named", "turned back"])]


def test_a_sensor_that_flaps_all_night_neither_floods_nor_delays_another():
    flaps = [entry(1e6 + 60 * n, "door", ("opened", "closed")[n % 2]) for n in range(480)]
    messages = sent([*flaps, entry(1e6 + 20_000, "freezer")], step=2)
    assert len(messages) <= 12
    assert sum(len(names) for _, names in messages) == 481
    assert next(time for time, names in messages if "freezer" in names) == 1e6 + 20_002


def test_sensors_that_flap_in_turn_do_not_flood_by_nearing_their_limits():
    flaps = [
        entry(1e6 + 300 * turn + after, "ab"[turn % 2], what)
        for turn in range(96)
        for after, what in [(0, "opened"), (200, "closed")]
    ]
    messages = sent(flaps, step=10, nearing=lambda now: {"ba"[int(now - 1e6) // 300 % 2]})
    assert len(messages) <= 14


def test_a_new_fault_waits_only_after_recent_ones_and_an_outage_not_at_all():
    times = {"a": 0, "b": 1500, "c": 1510, "d": 1540, "*": 1700}
    messages = sent([entry(1e6 + at, name) for name, at in times.items()])
    assert [time - 1e6 for time, _ in messages] == [2, 1502, 1520, 1660, 1700]


def test_new_faults_that_keep_coming_are_sent_within_five_minutes():
    messages = sent([entry(1e6 + n, str(n)) for n in range(1000)], after=400)
    assert max(time - 1e6 - int(names[0]) for time, names in messages) == 300


def test_an_outage_after_word_of_mending_is_sent_at_once_and_yet_does_not_flood():
    flaps = [entry(1e6 + 60 * n, "*", ("opened", "closed")[n % 2]) for n in range(480)]
    times = [time - 1e6 for time, _ in sent(flaps, step=2)]
    assert times[:3] == [0, 62, 120]
    assert len(times) <= 2 * 8 + 4


def test_known_faults_and_replaced_alerts_give_no_message():
    assert sent([entry(1e6, "a", known=True), entry(1e6, "b", "closed", REPLACED)]) == []


def test_a_clock_that_is_set_back_holds_no_message():
    (backlog := batching.Backlog()).add(entry(1e6, "a"))
    assert backlog.is_due(1e6 - 3600)

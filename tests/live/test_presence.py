from truefuse.common.notices import Notices
from truefuse.live.node.messages import Flags
from truefuse.live.node.presence import ABSENT_ROUNDS, BEACON_ROUNDS, OwnSensor, Presence


def silences(readings):
    sensor = OwnSensor(Notices())
    return [sensor.note(reading) or sensor.silent for reading in readings]


def test_a_sensor_is_silent_once_it_has_stopped_and_says_so_once(capsys):
    found = silences([True] * 20 + [False] * 100 + [True])
    assert (found.index(True), found[-2:]) == (31, [True, False])
    assert len(capsys.readouterr().err.splitlines()) == 2


def test_a_slow_sensor_is_judged_by_its_own_pace():
    found = silences([round % 60 == 0 for round in range(600)] + [False] * 200)
    assert not any(found[60:700])
    assert found[-1]


def test_a_quiet_neighbour_may_lose_a_beacon_and_is_then_missed(capsys):
    presence, states = Presence("qt", False, Notices()), []
    presence.note("q", Flags.QUIET)
    presence.note("t", Flags.NONE)
    for _ in range(3 * BEACON_ROUNDS):
        presence.end_round({"q": "nothing listens"})
        states.append(presence.states)
    assert states[ABSENT_ROUNDS] == states[2 * BEACON_ROUNDS] == {"q": "up", "t": "gone"}
    assert states[-1]["q"] == "gone"
    assert capsys.readouterr().err.count("nothing listens") == 1


def test_a_neighbour_that_sends_readings_is_not_silent_whatever_it_says():
    presence = Presence("ab", False, Notices())
    for _ in range(2 * ABSENT_ROUNDS):
        presence.note("a", Flags.SILENT)
        presence.note("b", Flags.SILENT)
        presence.note_readings("a")
        presence.end_round({})
    assert presence.states == {"a": "up", "b": "silent"}

import io
import os

import pytest

from truefuse.common.notices import Notices
from truefuse.live.design import Design, Evaluator
from truefuse.live.feeds.standard_input import LONGEST_LINE, LineReadings

EVALUATOR = Evaluator(Design("y ~ 1", ["y"], ["Intercept"]))


def lines(*values):
    return b"".join(b'{"y": %d}\n' % value for value in values)


@pytest.fixture
def read(until):
    def read(content, numbered, first_round=1):
        readings = LineReadings(io.BytesIO(content), EVALUATOR, numbered, Notices())
        readings.start(first_round)
        until(lambda: readings.ended)
        return readings

    return read


def test_the_newest_good_line_is_used_once(read):
    readings = read(lines(1, 2, 3) + b"oops\n\n", numbered=False)
    assert not readings.exhausted(7)
    assert readings.take(7)[1] == 3
    assert readings.take(8) is None
    assert readings.exhausted(9)
    assert readings.counts == {"used": 1, "bad": 1, "superseded": 2, "late": 0}


@pytest.mark.parametrize(("each", "warnings"), [(1, 0), (4, 1)])
def test_a_fast_sensor_is_named_and_a_backlog_at_the_start_is_not(until, capsys, each, warnings):
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb") as stream, os.fdopen(writer, "wb", buffering=0) as sensor:
        readings = LineReadings(stream, EVALUATOR, False, Notices())
        readings.start(1)
        for round, count in enumerate([50, *[each] * 10], 1):
            expected = readings.counts["superseded"] + count - 1
            sensor.write(lines(*range(count)))
            until(lambda expected=expected: readings.counts["superseded"] == expected)
            until(lambda round=round: readings.take(round))
    assert capsys.readouterr().err.count("faster than the period") == warnings


def test_a_recording_piped_in_at_once_is_named(read, capsys):
    read(lines(*range(50)), numbered=False).take(1)
    assert "make the network with --start" in capsys.readouterr().err


def test_bad_blank_and_endless_lines_keep_their_place(read, capsys):
    endless = b" " * (5 * LONGEST_LINE) + b"1\n"
    readings = read(lines(1) + b"oops\n\n" + endless + b'{"y": 5}', numbered=True)
    taken = [readings.take(round) for round in range(1, 6)]
    assert [reading and reading[1] for reading in taken] == [1, None, None, None, 5]
    assert readings.exhausted(6)
    assert "input line 4 skipped: it is longer than" in capsys.readouterr().err


def test_a_late_start_skips_the_lines_of_past_rounds(read, capsys):
    readings = read(lines(*range(1, 1001)), numbered=True, first_round=990)
    assert readings.take(990)[1] == 990
    assert readings.take(995)[1] == 995
    assert readings.counts["late"] == 993
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_a_recording_is_read_only_a_little_ahead(until):
    stream = io.BytesIO(lines(*range(10000, 99999)))
    readings = LineReadings(stream, EVALUATOR, True, Notices())
    readings.start(1)
    width = len(lines(10000))
    for round in range(1, 1000):
        until(lambda round=round: stream.tell() > round * width)
        assert readings.take(round)[1] == 9999 + round
        assert stream.tell() < (round + 300) * width


def test_a_line_that_misses_its_round_is_not_used_in_the_next(until):
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb") as stream:
        readings = LineReadings(stream, EVALUATOR, True, Notices())
        readings.start(1)
        assert readings.take(1) is None
        os.write(writer, lines(1, 2))
        os.close(writer)
        until(lambda: readings.ended)
    assert readings.take(2)[1] == 2


def test_a_torrent_of_bad_lines_is_counted_but_not_all_printed(read, capsys):
    assert read(b"oops\n" * 1000, numbered=False).counts["bad"] == 1000
    assert len(capsys.readouterr().err.splitlines()) == 30


def test_a_column_that_stays_null_is_named_once(read, capsys):
    read(b'{"y": null}\n{"y": 1}\n' * 20, numbered=False)
    assert "no value" not in capsys.readouterr().err
    read(b'{"y": null}\n' * 20, numbered=False)
    assert capsys.readouterr().err.count("no value for 'y'") == 1

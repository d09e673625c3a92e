"""The detectors that compare values, one rule at a time. Each is called by itself."""

import numpy as np
import pytest
from fleets import examine, thermometers, wander
from small_fleets import (
    ALL,
    APART,
    AT,
    NAN,
    PANELS,
    ROOMS,
    add,
    cases,
    inspected,
    noise,
    put,
)

from truefuse.diagnosis.detectors.apart import find_apart
from truefuse.diagnosis.detectors.changes import find_changes
from truefuse.diagnosis.detectors.departures import find_departures
from truefuse.diagnosis.detectors.noisy import find_noisy
from truefuse.diagnosis.findings import Span

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
GIVEN = {"given": examine(ROOMS).baseline.parts[0]}
MANY = thermometers(20, len(AT))
FORMULA = {"predicted": np.broadcast_to(MANY.mean(axis=0), ROOMS.shape)}
WIDE = thermometers(20, len(AT), swing=40)
RNG = np.random.default_rng


def accepted(readings):
    """A baseline in which every node counts as sound."""
    return {"given": inspected(readings).baseline}


def scaled(gain, into=ROOMS):
    """The first node follows the signal so many times as far, about the same level."""
    return add((gain - 1) * (into[1:].mean(axis=0) - 20), into=into)


def assert_spans(spans, wanted, within=0):
    """Each of `wanted` is the first node's start, stop, and any other fields of its span."""
    spans = list(spans)
    assert [span.node for span in spans] == [0] * len(wanted)
    for span, (start, stop, fields) in zip(spans, wanted, strict=True):
        assert span[1:3] == pytest.approx((start, stop), abs=within)
        assert span._replace(**fields) == span


SURE, UNSURE = {"sure": True}, {"sure": False}
NODES_APART = {
    "far": (add(6), {}, True),
    "of two": (add(6)[:2], {}, None),
    "with a baseline": (add(6), accepted(add(6)), None),
    "with few rows": (put(NAN, 5, into=add(6)), {}, None),
    "by less than the signal, beside two": (add(2)[:3], {}, False),
    "by less than it, beside many": (add(2, into=MANY), {}, True),
    "by a small share of the signal": (add(2, into=WIDE), {}, None),
    "the same, under a formula": (add(2, into=WIDE), {"predicted": WIDE[[1] * 20]}, True),
    "by less than the noise": (add(0.1, into=thermometers(20, 480, 0, 0, 0)), {}, None),
    "by a step of the resolution": (add(1, into=np.tile(AT % 3 + 20.0, (20, 1))), {}, None),
    "among nodes that stand apart": (add(-20, into=APART), {}, False),
    "no further than they": (add(-1, into=APART), {}, None),
    "by a gain, about the same level": (scaled(0.35), {}, True),
    "by a large gain": (scaled(3), {}, True),
    "hardly moving": (add(9, into=scaled(0.1)), {}, False),
    "by a gain, among nodes that stand apart": (scaled(0.35, APART), {}, None),
    "a larger machine": (PANELS * np.c_[[2, 1, 1, 1, 1]], {}, None),
}


@cases(NODES_APART)
def test_a_node_that_always_stood_apart(readings, more, wanted):
    spans = find_apart(inspected(readings, **more))
    assert [(span.node, span.sure) for span in spans] == [(0, wanted)] * (wanted is not None)


def test_two_that_stay_together_are_only_suspect_unless_a_formula_says_what_is_right():
    for more, sure in ({}, False), (FORMULA, True):
        spans = find_apart(inspected(add(6, nodes=slice(2)), **more))
        assert [(span.node, span.sure) for span in spans] == [(0, sure), (1, sure)]


LOUD = add(noise(0.5))
START, LATER = {"from_start": True}, {"from_start": False}
NOISE = {
    "from the start": (LOUD, {}, [(0, 480, START)]),
    "for a while": (add(noise(0.6, 200), 150, 350), {}, [(150, 350, LATER)]),
    "at first": (add(noise(0.6, 200), 0, 200), {}, [(0, 200, START)]),
    "from its first rows": (put(NAN, 0, 200, into=LOUD), {}, [(0, 480, START)]),
    "briefly": (add(noise(0.6, 20), 200, 220), {}, []),
    "of two": (LOUD[:2], {}, []),
    "in a short log": (LOUD[:, :90], {}, []),
    "since the baseline": (LOUD, GIVEN, [(0, 480, LATER)]),
    "as in the baseline": (LOUD, accepted(LOUD), []),
    "far from the others": (LOUD - 15 * np.c_[[1, 0, 0, 0, 0]], {}, []),
    "far, under a formula": (add(-15, into=LOUD), FORMULA, [(0, 480, START)]),
    "far, and later": (add(-15, into=add(noise(0.6, 280), 200)), {}, [(200, 480, LATER)]),
    "of all at once": (add(noise(1, (5, 200)), 150, 350, ALL), {}, []),
    "one spike in each block": (add(1.0 * (AT % 32 == 5) * 0.3), {}, []),
    "a step of the resolution": (add(AT % 2, into=np.tile(AT // 9 % 9 + 20.0, (5, 1))), {}, []),
}


@cases(NOISE)
def test_noise(readings, more, wanted):
    assert_spans(find_noisy(inspected(readings, **more)), wanted, within=8)


DEPARTURES = {
    "four rows far off": (add(3, 100, 104), {}, [(100, 104, SURE)]),
    "three rows": (add(3, 300, 303, into=add(3, 100, 103)), {}, []),
    "four rows a little off": (add(0.55, 100, 104), {}, []),
    "a spike beside rows that are barely off": (add(50, 100, 101, into=add(0.5, 100, 105)), {}, []),
    "rows barely off before a gross episode": (
        add(5, 100, 110, into=add(0.6, 97, 100)),
        {},
        [(100, 110, SURE)],
    ),
    "gross rows before absurd ones": (
        add(500, 100, 110, into=add(5, 96, 100)),
        {},
        [(96, 110, SURE)],
    ),
    "a short gap": (add(3, 140, 170, into=add(3, 100, 130)), {}, [(100, 170, SURE)]),
    "a gap longer than the first": (
        add(3, 120, 190, into=add(3, 100, 105)),
        {},
        [(100, 105, SURE), (120, 190, SURE)],
    ),
    "a gap longer than the second": (
        add(3, 155, 160, into=add(3, 100, 140)),
        {},
        [(100, 140, SURE), (155, 160, SURE)],
    ),
    "within a known fault": (add(3, 100, 110), {"spans": [Span(0, 100, 110)]}, []),
    "far worse than a lasting fault": (
        add(9, 400, 420, into=add(1, 300)),
        {"spans": [Span(0, 300, 480, lasting=True)]},
        [(400, 420, SURE)],
    ),
    "far worse than a brief one": (
        add(9, 400, 420, into=add(1, 300)),
        {"spans": [Span(0, 300, 480)]},
        [],
    ),
    "mild, around a gross one": (
        add(3, 200, 210, into=add(0.3, 150, 290)),
        {},
        [(150, 290, UNSURE)],
    ),
}


@cases(DEPARTURES)
def test_departures(readings, more, wanted):
    within = 6 if wanted and wanted[0][2] == UNSURE else 0
    assert_spans(find_departures(inspected(readings, **more)), wanted, within)


def ramp(size, start):
    return size * np.maximum(AT - start, 0) / (len(AT) - start)


STEP, DRIFT = {"kind": "", "sure": True}, {"kind": "drift", "sure": True}
SLOW = 0.3 * wander(RNG(3), ROOMS.shape, 0.98)
CHANGES = {
    "a step": (add(1, 301), {}, [(301, 480, STEP)]),
    "a step that is mended": (add(1, 201, 351), {}, [(201, 351, STEP)]),
    "mended in the last block": (add(1, 301, 477), {}, [(301, 477, STEP)]),
    "a step down in a short log": (add(-1.5, 25)[:, :50], {}, [(25, 50, STEP)]),
    "in a very short log": (add(2, 15)[:, :30], {}, [(15, 30, STEP)]),
    "in too short a log": (add(2, 7)[:, :15], {}, []),
    "in a short log with a baseline": (add(1)[:, :30], GIVEN, [(0, 30, {"kind": ""})]),
    "in too short a one": (add(1)[:, :12], GIVEN, []),
    "a gain": (put(0.8 * PANELS[0, 290:], 290, into=PANELS), {}, [(290, 480, STEP)]),
    "a gain of a signed signal": (
        put(0.7 * (ROOMS[0, 300:] - 10), 300, into=ROOMS - 10),
        {},
        [(300, 480, STEP)],
    ),
    "by a step of the resolution": (add(1, 300, into=np.tile(AT % 3 + 20.0, (5, 1))), {}, []),
    "under a formula, alone": (add(1, 301)[:1], {"predicted": ROOMS[1:2]}, [(301, 480, STEP)]),
    "then silent": (put(NAN, 400, into=add(1, 201)), {}, [(201, 480, STEP)]),
    "beside a peer that falls silent": (
        put(NAN, 200, None, 1, add(1, 301)),
        {},
        [(301, 480, STEP)],
    ),
    "far off at first": (add(3, 0, 150), {}, [(0, 150, STEP)]),
    "far off at first, with a baseline": (add(3, 0, 150), GIVEN, [(0, 150, STEP)]),
    "a wander that all have": (ROOMS + SLOW, {}, []),
    "a step among wandering nodes": (add(5, 301, into=ROOMS + SLOW), {}, [(301, 480, STEP)]),
}


@cases(CHANGES)
def test_changes(readings, more, wanted):
    assert_spans(find_changes(inspected(readings, **more)), wanted, within=1)


@pytest.mark.parametrize(("start", "more", "found"), [(200, {}, 200), (0, {}, 22), (0, GIVEN, 0)])
def test_a_drift_begins_where_it_left_its_past(start, more, found):
    spans = find_changes(inspected(add(ramp(3, start)), **more))
    assert_spans(spans, [(found, 480, DRIFT)], within=15)

"""A fit shares its traced method with later fits, and its work among threads. No digit changes."""

import numpy as np
import pandas as pd
import pytest

import truefuse
from truefuse.common import threads
from truefuse.engine import stream
from truefuse.methods import make_method


def log_of(slope, rows=4000):
    rng = np.random.default_rng(rows)
    x, node = rng.normal(size=rows), np.arange(rows) % 5
    y = 1 + slope * x + 0.1 * rng.normal(size=rows) + 3 * (node == 0)
    return pd.DataFrame({"x": x, "y": y, "n": node, "t": np.arange(rows) // 5})


def fitted(log, **options):
    return truefuse.fit(log, "y ~ x", node="n", time="t", **options)


@pytest.fixture
def traces(monkeypatch):
    made, trace = [], stream.Round
    monkeypatch.setattr(stream, "Round", lambda *given: made.append(1) or trace(*given))
    return made


def test_a_second_fit_traces_nothing_and_remembers_nothing(traces):
    first = fitted(log_of(2.0))
    traces.clear()
    other, again = fitted(log_of(-7.0)), fitted(log_of(2.0))
    assert not traces
    assert other.coefficients["x"] == pytest.approx(-7, abs=0.01)
    assert again.coefficients == first.coefficients


def test_other_options_are_not_taken_for_those_before():
    slow, fast = (fitted(log_of(2.0), method="dlms", step=step) for step in (0.005, 0.01))
    assert slow.coefficients != fast.coefficients


def test_a_users_method_is_traced_anew():
    steps = [0.005]

    def mine():
        return make_method("dlms", step=steps[0])

    before = fitted(log_of(2.0), method=mine).coefficients
    steps[0] = 0.01
    assert fitted(log_of(2.0), method=mine).coefficients != before


def test_one_core_gives_the_digits_of_several(monkeypatch):
    log, found = log_of(2.0, rows=150_000), []
    for cores in (1, 3):
        monkeypatch.setattr(threads, "thread_count", lambda _, cores=cores: cores)
        result = fitted(log)
        found.append((result.coefficients, result.intervals, result.episodes.to_csv()))
    assert found[0] == found[1]


def test_threads_keep_the_callers_handling_of_numerical_errors(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda _: 2)
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        threads.map_on_threads(np.log, [np.ones(1), np.zeros(1)])

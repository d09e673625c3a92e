import numpy as np
import pytest
from sensor_logs import NOISE, TRUTH, altered, faulty, fit, make_log, values

from truefuse.common.order_statistics import group_quantiles
from truefuse.logs import wind

LOG = make_log()
LIAR = LOG.sensor == "s3"
CHANCE = np.random.default_rng(1).random(len(LOG))
STATIC = np.random.default_rng(2).normal(size=len(LOG))
FAULTS = {
    "offset": {"y": LOG.y + 3},
    "gain": {"y": LOG.y * 0.7},
    "stuck": {"y": 40.0},
    "dead": {"y": 0.0},
    "noisy": {"y": LOG.y + 3 * STATIC},
    "impossible input": {"a": LOG.a - 9999},
}


def test_a_healthy_log_has_no_findings():
    result = fit(LOG)
    assert set(result.verdicts.values()) == {"ok"}
    assert result.episodes.empty


@pytest.mark.parametrize("kind", FAULTS)
def test_a_lasting_fault_makes_a_node_faulty(kind):
    result = fit(altered(LOG, LIAR, **FAULTS[kind]))
    assert (faulty(result), result.nodes.kind[3]) == ({"s3"}, kind)


@pytest.mark.parametrize("kind", FAULTS)
def test_a_passing_fault_is_only_an_episode(kind):
    result = fit(altered(LOG, LIAR & LOG.t.between(200, 400), **FAULTS[kind]))
    (episode,) = result.episodes.itertuples()
    assert (faulty(result), episode.node, episode.kind) == (set(), "s3", kind)
    assert [episode.start, episode.end] == pytest.approx([200, 400], abs=3)
    assert (result.flags().flag == f"episode: {kind}").sum() == episode.rows


@pytest.mark.parametrize(
    ("share", "fault", "evidence"),
    [
        (0.5, "gain", "reads 30% low, in about half of its rows"),
        (0.2, "dead", "in about 20% of its rows"),
    ],
)
def test_evidence(share, fault, evidence):
    assert evidence in fit(altered(LOG, LIAR & (share > CHANCE), **FAULTS[fault])).nodes.evidence[3]


def test_the_smallest_fault_in_the_manual():
    assert faulty(fit(altered(LOG, LIAR, y=LOG.y + 2 * NOISE))) == {"s3"}
    assert not faulty(fit(altered(LOG, LIAR, y=LOG.y + NOISE)))


def test_precise_sensors_are_judged_against_their_calibrations():
    log = make_log(nodes=20, noise=0.005, apart=0.03)
    assert set(fit(log).verdicts.values()) == {"ok"}
    assert faulty(fit(altered(log, log.sensor == "s3", y=log.y * 1.02))) == {"s3"}


@pytest.mark.parametrize("storm", [0.0, LOG.y + 3 * STATIC, LOG.y + 6])
def test_what_all_nodes_do_is_no_nodes_fault(storm):
    result = fit(altered(LOG, LOG.t.between(300, 360), y=storm))
    assert result.episodes.empty
    assert not faulty(result)
    assert values(result) == pytest.approx(TRUTH, abs=0.1)


@pytest.mark.parametrize("difference", [1.5, 50, 2 * LOG.b])
def test_two_equal_groups_are_unknown(difference):
    result = fit(altered(LOG, LOG.sensor < "s4", y=LOG.y + difference))
    assert set(result.verdicts.values()) == {"unknown"}
    assert result.nodes.evidence.str.startswith("no majority agrees").all()
    assert set(result.to_dict()["intervals"].values()) == {None}


def test_a_large_minority_is_still_outvoted():
    assert faulty(fit(altered(LOG, LOG.sensor < "s3", y=LOG.y + 1.5))) == {"s0", "s1", "s2"}


def test_too_little_data():
    result = fit(altered(LOG, (LIAR & (LOG.t < 595)) | (LOG.sensor == "s5"), y=np.nan))
    found = result.nodes.query("verdict != 'ok'")[["node", "verdict", "kind", "rows"]]
    assert found.values.tolist() == [["s5", "faulty", "silent", 0], ["s3", "unknown", "", 5]]


def test_the_packaged_wind_log():
    result = fit(wind.wind_excerpt(), wind.FORMULA, node=wind.NODE, time=wind.TIME)
    first = result.episodes.iloc[0]
    assert not faulty(result)
    assert (first.node, first.kind, str(first.start.date())) == ("R80790", "dead", "2015-02-07")


@pytest.mark.parametrize("widest", [5, 400])
def test_group_statistics_equal_numpys(widest):
    rng = np.random.default_rng(0)
    counts = np.append(rng.integers(1, 5, 100), widest)
    numbers = rng.normal(size=counts.sum()).astype(np.float32)
    runs = np.split(numbers, np.cumsum(counts)[:-1])
    ends = group_quantiles(numbers, np.repeat(np.arange(101), counts), [0, 1])
    np.testing.assert_allclose(ends.T, [[run.min(), run.max()] for run in runs], rtol=1e-6)

import json

import networkx as nx
import numpy as np
import pytest

import truefuse
from truefuse.simulation.arena.search import (
    Conditions,
    Lie,
    Ring,
    Trial,
    play,
    retry,
    score,
    search,
    streams,
    wild_errors,
    wild_stream,
)
from truefuse.simulation.arena.search.recovery import RECOVERED
from truefuse.simulation.arena.search.trial import Family

RING = Ring(dim=2, hood=3, hoods=3, rounds=300)
SMALL = {"trials": 96, "dims": [2], "rounds": 150, "threads": 1}


def test_a_trial_replays_from_its_plain_arrays():
    trial = Trial(RING, Conditions(report_every=2), lie=Lie(size=30, burst_every=20))
    fed = streams(trial)
    replayed = truefuse.replay(fed.u, fed.y, nx.Graph(RING.edges), "dlms")
    np.testing.assert_allclose(play(trial, "dlms"), replayed, atol=1e-12)


@pytest.mark.parametrize("leads", [False, True])
def test_forgeries_reach_their_victims_as_through_nodes(leads):
    ring = Ring(dim=2, hood=3, rounds=90)
    trial = Trial(ring, lie=Lie(forgery=5, forgery_leads=leads, start=0.3))
    fed = streams(trial)
    nodes = [truefuse.Node(v, range(3), 2, "dlms") for v in range(3)]
    for u, y, forged in zip(fed.u, fed.y, fed.forged[:, 2], strict=True):
        phi = [node.adapt({node.id: (u[node.id], y[node.id])}) for node in nodes]
        for v, node in enumerate(nodes):
            lie = {2: forged + leads * phi[v]} if np.isfinite(forged).all() else {}
            node.combine({j: z for j, z in (dict(enumerate(phi)) | lie).items() if j != v})
    np.testing.assert_allclose(play(trial, "dlms")[-1], [n.estimate for n in nodes], atol=1e-12)


@pytest.mark.parametrize("ring", [RING, Ring(1, 7, 2, 90), Ring(10, 6, 1, 90)])
def test_liars_are_a_minority_and_leave_honest_readings_alone(ring):
    family, graph = Family(ring, lying=True), nx.Graph(ring.edges)
    for point in np.random.default_rng(0).random((40, len(family.genes))):
        trial = family.at(point)
        fed, unattacked = streams(trial), streams(Trial(ring, trial.world))
        assert all(0.5 < fed.honest[[v, *graph[v]]].mean() < 1 for v in graph)
        np.testing.assert_array_equal(fed.y[:, fed.honest], unattacked.y[:, fed.honest])
        assert np.isnan(fed.forged[:, fed.honest]).all()


def test_the_yardstick_is_least_squares_on_a_fixed_truth():
    rings = [Ring(20, 5, 1, 300, seed) for seed in range(3)]
    squares = [score(Trial(ring), "nc-lms").yardstick ** 2 for ring in rings]
    assert np.mean(squares) == pytest.approx(20 / (5 * 250), rel=0.3)


def test_one_node_alone_has_the_error_of_its_own_least_squares():
    trials = [Trial(Ring(20, 3, 1, 600, seed), Conditions(report_every=2)) for seed in range(3)]
    squares = [score(trial, "nc-lms").alone ** 2 for trial in trials]
    assert 1 < np.mean(squares) / (20 / (250 - 21)) < 1.5  # the worst of three


def test_the_honest_are_outnumbered_on_a_regressor_that_they_have_not_seen():
    trials = [Trial(RING, Conditions(dummy=share), lie=Lie(focus=1)) for share in (1e-9, 0.5)]
    assert [score(trial, "nc-lms").outnumbered for trial in trials] == [True, False]


def test_the_family_has_delay_lines_and_local_bumps():
    u = streams(Trial(RING, Conditions(delay_line=True))).u
    np.testing.assert_array_equal(u[1:, :, 1], u[:-1, :, 0])
    peaks = streams(Trial(RING, Conditions(bumps=0.3))).u.max(axis=0)
    assert max(peaks[0, 1], peaks[-1, 0]) < 1e-3 < 0.5 < min(peaks[0, 0], peaks[-1, 1])


def test_the_search_breaks_plain_diffusion_and_its_findings_replay(tmp_path):
    found = search("dlms", **SMALL)
    assert found.worst("attack").score > 1000
    assert found.summary() == search("dlms", **SMALL | {"threads": 2}).summary()
    for finding in found.findings:
        assert (finding.dlms is None) == (finding.kind == "attack")
        assert len(finding.plainest.trial.settings()) < len(finding.worst.trial.settings())
    (tmp_path / "search.json").write_text(json.dumps(found.summary()))
    assert retry(tmp_path / "search.json", "dlms").worst() == found.worst()


@pytest.mark.parametrize(
    "bad", [{"trials": 0}, {"dims": [0]}, {"dims": []}, {"kinds": ["x"]}, {"rounds": 5}]
)
def test_a_bad_search_is_refused(bad):
    with pytest.raises(truefuse.TruefuseError):
        search("dlms", **SMALL | bad)


def test_parameters_can_be_left_out_of_a_search():
    how = {"trials": 24, "dims": [1], "kinds": ["attack"], "rounds": 90}
    used = list(search("dlms", **how).worst().trial.settings())
    assert not set(used) & set(search("dlms", without=used, **how).worst().trial.settings())
    with pytest.raises(truefuse.TruefuseError, match=r"did you mean 'world\.dummy'"):
        search("dlms", without=["world.dumy"], **how)


def test_wild_streams_tell_a_method_that_recovers_from_one_that_does_not():
    assert wild_errors(range(16), "dlms").max() > 1e6
    assert np.median(wild_errors(range(16), "trust")) < RECOVERED
    assert np.nanmax(np.abs(wild_stream(3).y[:, 2:])) < 10

import numpy as np
import pytest

from truefuse import TruefuseError
from truefuse.simulation.scenario.loading import as_dict, load_scenario
from truefuse.simulation.scenario.schema import Scenario
from truefuse.simulation.simulate import simulate

MISTAKES = {
    "rouns = 5": "unknown scenario key 'rouns'; did you mean 'rounds'",
    "nodes = 5": "it goes under [network]",
    "[network]\nruns = 5": "it goes above the first table",
    "start = 300": "with that value, start goes under [[attack]]",
    "[[attack]]\nstart = [1, 2, 3]": "with that value, start goes above the first table",
    "[truth]\nstart = [1, 2, 3]": "key 'start'; it goes above the first table",
    "[truth]\nstart = 300": "key 'start'; it goes under [[attack]]",
    "[truth]\nstart = 'soon'": "it goes above the first table or under [[attack]]",
    "[regressors]\nkind = 'student'": "with that value, kind goes under [noise]",
    "[faults]\nnoise = { variance = 1 }": "with that value, noise goes above the first table",
    "noise = 0.1": "the sensors' noise is `variance` under [noise]",
    "method = 'mine.py'": "name your own as file.py:function",
    "[network]\nnoise = 0.1": "key 'noise'; it goes under [faults]",
    "[regressors]\nnoise = 0.1": "no noise in its regressors, but a world of your own can",
    "[noise]\npersistence = 0.9": "no persistence in its noise, but a world of your own can",
    "[faults]\nsize = 1": "it goes under [[attack]]",
    "weights = 'metropolis'": "it goes under [[method]]",
    "[[method]]\nname = 'dlms'\nseed = 2": "it goes above the first table",
    "[[attack]]\nstep = 0.1": "it goes under [[method]]",
    "[network]\nnode = 5": "did you mean 'nodes'",
    "[network]\nkind = 'smallworld'": "did you mean 'small-world'",
    "[[attacks]]\nkind = 'inject'": "did you mean 'attack'",
    "[[attack]]\nprobabilty = 0.5": "did you mean 'probability'",
    "[[attack]]\nsise = 0.5": "did you mean 'size'",
    "[[attack]]\nkind = 'injct'": "did you mean 'inject'",
    "[[attack]]\nkind = [1]": "kind",
    "[[attack]]\nsize = 'big'": "size must be a number",
    "[[attack]]\nprobability = 1.5": "attack 1 probability must be a number <= 1.0, not 1.5",
    "[[attack]]\nprobability = nan": "attack 1 probability",
    "[[attack]]\nprobability = [0.5, -1]": "attack 1 probability 2",
    "[[attack]]\nprobability = [0.5, 0.5]": "2 probabilities for 5 nodes",
    "[[attack]]\nnodes = 31": "31 liars, more than the 30 nodes",
    "[[attack]]\nnodes = [30]": "they are 0 to 29",
    "[[attack]]\nnodes = [3, 3]": "twice",
    "[[attack]]\nstart = 2000": "start = 2000, but a run has only 1500",
    "[[attack]]\nstart = 20\nend = 10": "not after its start",
    "[[attack]]\nkind = 'ipm'\nnodes = 30\nplacement = 'random'": "none left to score",
    "[[attack]]\nkind = 'absent.py:lie'": "absent.py: no such file",
    "[[method]]\nname = 'au-dmls'": "did you mean 'au-dlms'",
    "[[method]]\nname = 'orcle'": "did you mean 'oracle'",
    "[[method]]\nnme = 'dlms'": "did you mean 'name'",
    "[[method]]\nname = 'dlms'\nlabl = 'x'": "did you mean 'label'",
    "[[method]]\nname = 'dlms'\nstpe = 0.1": "did you mean 'step'",
    "[[method]]\nname = 'dlms'\nstep = -1": "step must be a number above 0",
    "[[method]]\nlabel = 'a'\n[[method]]\nlabel = 'a'": "give each its own label",
    "method = []": "method",
    "runs = 0": "runs must be a whole number >= 1, not 0",
    "runs = 'many'": "runs must be a whole number, not 'many'",
    "steady = 2000": "only 1500",
    "version = 2": "newer",
    "runs = = 3": "line 1",
    "[network]\nradius = 0.01": "did not give a connected network",
    "[network]\nkind = 'ring'\nradius = 0.3": "takes no radius",
    "[network]\nkind = 'ring'\ndegree = 3": "must be even",
    "[network]\nlinks = 'absent.csv'": "absent.csv",
    "[network]\nlinks = [[1, 2, 3]]": "names two nodes",
    "[truth]\nvalue = [1, 2]\ndim = 3": "2 numbers, but dim is 3",
    "[truth]\njump = 5\njump_to = [1]": "1 numbers, not 3",
    "[noise]\nvariance = [0.5, 0.1]": "swap them",
    "[noise]\nvariances = [0.5]": "1 variances for 30 nodes",
    "runs = 1000000000000": "runs must be a whole number <=",
    "[network]\nkind = 'complete'\nnodes = 5000000": "too large for this machine",
    "[network]\nnodes = 5000000\nradius = 0.3": "too large for this machine",
}


@pytest.mark.parametrize("text", MISTAKES)
def test_a_mistake_gets_one_line_that_names_it(text, tmp_path):
    (path := tmp_path / "scenario.toml").write_text(text)
    with pytest.raises(TruefuseError) as error:
        simulate(path)
    assert MISTAKES[text] in str(error.value) and "\n" not in str(error.value)


@pytest.mark.parametrize(
    "scenario",
    [{"rounds": 10**7}, {"runs": 10**7}, {"network": {"nodes": 20_000}, "truth": {"dim": 1000}}],
)
def test_what_the_memory_cannot_hold_is_refused(scenario, monkeypatch):
    monkeypatch.setattr("truefuse.common.limits.memory_budget", lambda: 1e9)
    with pytest.raises(TruefuseError, match="too large for this machine"):
        simulate(scenario, method="dlms")


def test_a_file_as_people_save_it(tmp_path):
    text = 'runs = 1e3\r\n[network]\r\nkind = "Ring"\r\n'
    text += '[attack]\r\nkind = "Inject"\r\n[method]\r\nname = "AU-DLMS"'
    (path := tmp_path / "scenario.toml").write_bytes(text.encode("utf-8-sig"))
    clean = {"runs": 1000, "network": {"kind": "ring"}, "attack": ["inject"], "method": ["au-dlms"]}
    assert load_scenario(path) == load_scenario(clean)
    path.write_bytes(text.encode("utf-16"))
    with pytest.raises(TruefuseError, match="UTF-8"):
        load_scenario(path)


def test_numpy_numbers_and_structs_are_taken_and_checked():
    given = {"seed": np.int64(3), "attack": {"nodes": np.arange(2), "size": np.float32(2)}}
    scenario = load_scenario(given)
    assert scenario == load_scenario({"seed": 3, "attack": [{"nodes": [0, 1], "size": 2.0}]})
    assert load_scenario(as_dict(scenario)) == load_scenario(scenario) == scenario
    with pytest.raises(TruefuseError, match="runs"):
        load_scenario(Scenario(runs=-1))


def test_namesakes_are_labelled_by_what_differs():
    methods = [{"name": "dlms", "step": s, "weights": "uniform"} for s in (0.1, 0.2)]
    result = simulate(runs=8, rounds=3, method=[*methods, "oracle", "oracle"])
    assert [m.label for m in result] == ["dlms step=0.1", "dlms step=0.2", "oracle", "oracle (2)"]

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from truefuse import TruefuseError
from truefuse.methods import Method, adapters, combiners, gains
from truefuse.simulation.simulate import simulate
from truefuse.simulation.sweep import driver, sweep
from truefuse.simulation.sweep.store import Store

SMALL = {"runs": 20, "rounds": 90, "network": {"kind": "ring", "nodes": 6}, "method": ["dlms"]}
OVER = {"method.step": [0.05, 0.1, 5.0], "seed": [1, 2]}
SAMPLE = Path(__file__).parent / "samples" / "version-1"


def interrupted(after, *arguments, **keywords):
    def progress(done, total):
        if done >= after - 1e-9:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep(*arguments, progress=progress, **keywords)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize("threads", [1, 2, 16])
def test_each_point_has_the_digits_of_a_plain_simulation(threads):
    rows = sweep(SMALL, OVER, threads=threads).summary()["results"]
    for row in rows:
        method = {"name": "dlms", "step": row["method.step"]}
        alone = simulate(SMALL, seed=row["seed"], method=[method])[0].summary()
        assert {key: row[key] for key in alone} == alone
    assert [row["status"] for row in rows] == ["ok"] * 4 + ["diverged"] * 2


def test_users_files_give_the_digits_and_labels_of_a_plain_simulation(project):
    result = sweep(project / "sweep.toml")
    alone = simulate(result.scenario(3)).table()
    assert result.table().tail(2).reset_index()[alone.columns].equals(alone)


def test_resuming_runs_only_the_missing_packs(tmp_path, packs_run):
    whole = sweep(SMALL, OVER, work=tmp_path / "whole")
    work = tmp_path / "work"
    interrupted(2.5, SMALL, OVER, threads=1, work=work)
    saved = 3 * len(list(work.glob("*.json"))) + len(list(work.glob("*/*.npz")))
    assert saved >= 8 and list(work.glob("*/*.npz"))
    left = []
    resumed = sweep(SMALL, OVER, work=work, progress=lambda done, total: left.append(total - done))
    assert 3 * left[0] == pytest.approx(18 - saved)
    assert resumed.summary() == whole.summary()
    assert not list(work.glob("*/*"))
    packs_run.clear()
    assert sweep(SMALL, OVER, work=work).reused == 6 and not packs_run
    assert sweep(SMALL, OVER, work=work, fresh=True).reused == 0 and len(packs_run) == 18


def test_a_wider_grid_a_new_title_and_a_new_folder_keep_the_work(tmp_path):
    sweep(SMALL, {"seed": [1, 2]})
    assert sweep(SMALL | {"title": "New"}, {"seed": [3, 2, 1]}, work=tmp_path / "own").reused == 2


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("sweep.toml", "rounds = 90", "rounds = 91"),
        ("links.csv", "a,c", "b,d"),
        ("method.py", "1.25", "1.5"),
        ("attack.py", "1.25", "1.5"),
    ],
)
@pytest.mark.slow
def test_a_changed_file_is_never_answered_with_old_work(project, packs_run, file, old, new, whole):
    if whole:
        sweep(project / "sweep.toml")
    else:
        interrupted(1.5, project / "sweep.toml")
    edit(project / file, old, new)
    after = sweep(project / "sweep.toml")
    assert after.reused == 0
    assert after.summary() == sweep(project / "sweep.toml", fresh=True).summary()


def test_a_comment_or_a_move_loses_nothing(project):
    sweep(project / "sweep.toml")
    edit(project / "method.py", "def mine", "# Mine.\ndef mine")
    assert sweep(project.rename(project.with_name("moved")) / "sweep.toml").reused == 4


def test_whatever_a_function_depends_on_counts():
    outside = {"step": 0.05}

    def mine():
        return Method(
            adapters.shared_readings(outside["step"], gains.linear()), combiners.average()
        )

    runs = []
    for outside["step"] in (0.05, 0.05, 0.06):
        runs.append(sweep(SMALL | {"method": [mine]}, {"seed": [1]}).reused)
    assert runs == [0, 1, 0]


def test_links_files_as_an_axis_and_a_large_network_alone(project, monkeypatch):
    (project / "other.csv").write_text("from,to\na,b\nb,c\nc,d\nd,a\nb,d\n")
    over = {"network.links": ["links.csv", "other.csv"]}
    result = sweep(project / "plain.toml", over)
    assert result.table()["msd_db"].nunique() == 4
    monkeypatch.setattr("truefuse.simulation.run.workers._LARGE", 1)
    assert sweep(project / "plain.toml", over, fresh=True).summary() == result.summary()


def test_functions_of_one_name_are_different_points():
    def recipe(step):
        return lambda: Method(adapters.shared_readings(step, gains.linear()), combiners.average())

    table = sweep(SMALL, {"method.name": [recipe(0.05), recipe(0.1)]}).table()
    assert table["msd_db"].nunique() == table["method.name"].nunique() == 2


def test_a_method_that_changes_between_batches_is_refused(packs_run):
    rng = np.random.default_rng(0)

    def fickle():
        step = rng.uniform(0.05, 0.1)
        return Method(adapters.shared_readings(step, gains.linear()), combiners.average())

    with pytest.raises(TruefuseError, match="computes differently"):
        sweep(SMALL | {"method": [fickle]}, {"seed": [1, 2, 3]}, threads=1)


def test_an_edit_in_mid_sweep_does_not_reach_it(project):
    before = sweep(project / "sweep.toml").summary()

    def spoil(done, total):
        for name in ("method.py", "attack.py", "links.csv"):
            (project / name).write_text("spoilt")

    assert sweep(project / "sweep.toml", fresh=True, progress=spoil).summary() == before


def test_another_builds_work_counts_only_if_its_arithmetic_is_the_same(tmp_path, monkeypatch):
    sweep(SMALL, {"seed": [1, 2]}, work=tmp_path)
    path = next(tmp_path.glob("*.json"))
    edit(path, '"arithmetic":"', '"arithmetic":"other')
    monkeypatch.setattr(driver, "this_build", lambda: "a later one")
    assert sweep(SMALL, {"seed": [1, 2]}, work=tmp_path).reused == 1


class Bomb:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["cut", "empty", "pickle"])
def test_damaged_work_is_done_again_and_never_unpickled(tmp_path, packs_run, damage):
    work = tmp_path / "work"
    interrupted(2.5, SMALL, OVER, threads=1, work=work)
    for path in [*work.glob("*.json"), *work.glob("*/*.npz")]:
        if damage == "pickle":
            with path.open("wb") as file:
                np.savez(file, version=np.array([Bomb(tmp_path / "ran")]))
        else:
            path.write_bytes(path.read_bytes()[: 100 * (damage == "cut")])
    resumed = sweep(SMALL, OVER, work=work)
    assert resumed.reused == 0 and not (tmp_path / "ran").exists()
    assert resumed.summary() == sweep(SMALL, OVER).summary()


def test_a_point_that_cannot_run_is_named():
    with pytest.raises(TruefuseError, match=r"at method\.step = -1: dlms"):
        sweep(SMALL, {"method.step": [0.1, -1]})


def test_version_1_opens_and_a_newer_one_is_refused(tmp_path):
    assert Store(SAMPLE).finished("finished").rows[0].label == "dlms"
    (batch,) = Store(SAMPLE).batches("begun")
    assert batch.packs == range(2) and [t.runs.shape[-1] for t in batch.tallies] == [8, 2]
    path = Path(shutil.copy(SAMPLE / "finished.json", tmp_path))
    path.write_text(json.dumps({"version": 2}))
    with pytest.raises(TruefuseError, match="newer than this release"):
        Store(tmp_path).finished("finished")


def test_a_point_of_another_release_is_set_aside_whole_before_it_runs_again(tmp_path):
    sweep(SMALL, {"seed": [1]}, work=tmp_path)
    (path,) = tmp_path.iterdir()
    shutil.copy(SAMPLE / "finished.json", path)
    for reused in (0, 1):
        assert sweep(SMALL, {"seed": [1]}, work=tmp_path).reused == reused
    sweep(SMALL, {"seed": [1]}, work=tmp_path, fresh=True)
    (folder,) = (tmp_path / "earlier").iterdir()
    assert (folder / path.name).read_bytes() == (SAMPLE / "finished.json").read_bytes()
    assert Store(folder).finished(path.stem) == Store(SAMPLE).finished("finished")

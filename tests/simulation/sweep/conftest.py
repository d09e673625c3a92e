import pytest

from truefuse.simulation.run import workers
from truefuse.simulation.sweep import driver

METHOD = """
from truefuse.methods import Method, adapters, combiners, gains

def mine(step=0.05):
    return Method(adapters.shared_readings(step * {factor}, gains.linear()), combiners.average())
"""
ATTACK = """
from truefuse.simulation.attacks import Attack

def shove(size=1.0):
    return Attack(reading=lambda liar: (liar.u, liar.y + size * {factor}))
"""
SCENARIO = """
runs = 20
rounds = 90
network.links = "links.csv"
attack = [{ kind = "attack.py:shove", nodes = ["a"] }]
method = ["method.py:mine", "dlms"]

[sweep]
attack.size = [0.5, 2]
method.step = [0.05, 0.1]
"""


@pytest.fixture(autouse=True)
def own_default_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("truefuse.simulation.sweep.default_folder", lambda: tmp_path / "default")


@pytest.fixture
def project(tmp_path):
    """A scenario that names a method, an attack and a links file of its own."""
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "method.py").write_text(METHOD.format(factor=1.25))
    (folder / "attack.py").write_text(ATTACK.format(factor=1.25))
    (folder / "links.csv").write_text("from,to\na,b\nb,c\nc,d\nd,a\na,c\n")
    (folder / "sweep.toml").write_text(SCENARIO)
    (folder / "plain.toml").write_text(SCENARIO.partition("[sweep]")[0])
    return folder


@pytest.fixture
def packs_run(monkeypatch):
    """Jobs hand in one pack at a time. The list grows by each (point, pack) that is run."""
    monkeypatch.setattr(workers, "BATCH_SECONDS", -1)
    ran, work = [], driver.work

    def counted(context, point, packs, total):
        ran.extend((point, pack) for pack in packs[:1])
        return work(context, point, packs, total)

    monkeypatch.setattr(driver, "work", counted)
    return ran

import shutil
from pathlib import Path

import msgspec
import pytest

from truefuse import TruefuseError
from truefuse.common.notices import Notices
from truefuse.live.node.checkpoint import StateFile
from truefuse.live.node.process import build_node
from truefuse.live.settings import read_settings


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).parent / "samples" / "version-1", tmp_path / "a")


def test_a_version_1_folder_opens(folder):
    settings, saved = read_settings(folder), StateFile(folder, Notices()).load()
    assert saved.network == settings.network.fingerprint()
    assert (list(settings.links), saved.round) == (["b"], 12)
    node = build_node(folder, settings)
    node.restore(saved.node)
    assert node.estimate.tolist() == [0.5, 1.0]


def test_any_damage_is_set_aside_and_nothing_is_overwritten(folder, capsys):
    store = StateFile(folder, Notices())
    good = store.path.read_bytes()
    flipped = [good[:n] + bytes([good[n] ^ 1]) + good[n + 1 :] for n in range(9, len(good), 7)]
    damaged = [b"", b"junk", b"\x91" * 100_000, good[:-1], *flipped]
    for content in damaged:
        store.path.write_bytes(content)
        assert store.load() is None
    assert sorted(path.read_bytes() for path in folder.glob("*.damaged-*")) == sorted(damaged)
    assert "is damaged" in capsys.readouterr().err


def test_a_write_cut_short_leaves_the_last_state(folder):
    draft = folder / ".state.msgpack.0badcafe.tmp"
    draft.write_bytes(b"\x83")
    assert StateFile(folder, Notices()).load().round == 12
    assert not draft.exists()


def test_newer_formats_are_refused_and_left_in_place(folder):
    (folder / "state.msgpack").write_bytes(msgspec.msgpack.encode({"format": 99, "new": 1}))
    (folder / "node.toml").write_text("format = 99\nnew = 1\n")
    for read in (StateFile(folder, Notices()).load, lambda: read_settings(folder)):
        with pytest.raises(TruefuseError, match="version 99, newer"):
            read()
    assert (folder / "state.msgpack").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("y ~ x", "y ~ z", "formula was edited"),
        ("period = 1.0", "period = 0", "network.period"),
        ("period =", "perod =", "unknown field `perod`"),
        (":7450", "", "has no port"),
        (":7450", ":7450#iface=eth0", "not an address"),
        ('key = "', 'key = "0', "key"),
        ("[network]", "[network", "line"),
    ],
)
def test_a_wrong_edit_gets_one_line_without_the_keys(folder, old, new, cause):
    path = folder / "node.toml"
    key = read_settings(folder).links["b"].key
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(TruefuseError, match=f"node.toml: .*{cause}") as caught:
        read_settings(folder)
    assert key not in str(caught.value)

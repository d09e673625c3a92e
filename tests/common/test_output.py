import pandas as pd
import pytest

from truefuse import TruefuseError
from truefuse.common.output import csv_bytes, write_folder


def test_a_folder_can_be_written_again(tmp_path):
    for content in (b"first", b"second"):
        write_folder(tmp_path / "out", {"deep/a.txt": content})
    assert (tmp_path / "out/deep/a.txt").read_bytes() == b"second"


@pytest.mark.parametrize("ours_once", [False, True])
def test_a_users_file_is_never_replaced_and_nothing_is_half_written(tmp_path, ours_once):
    if ours_once:
        write_folder(tmp_path, {"b.txt": b"ours"})
    (tmp_path / "b.txt").write_bytes(b"theirs")
    with pytest.raises(TruefuseError, match=r"b\.txt"):
        write_folder(tmp_path, {"a.txt": b"new", "b.txt": b"new"})
    assert (tmp_path / "b.txt").read_bytes() == b"theirs"
    assert not (tmp_path / "a.txt").exists()


def test_text_in_a_csv_cannot_run_as_a_formula():
    table = pd.DataFrame({"=name": ["=1+1", "plain"], "value": [-1.5, 2]})
    assert csv_bytes(table) == b"'=name,value\n'=1+1,-1.5\nplain,2.0\n"

import pytest

from truefuse import TruefuseError
from truefuse.readings.tables.matrices import read_matrix


def test_whole_numbers_above_a_decimal_comma_are_not_taken_for_titles(tmp_path):
    (file := tmp_path / "u.csv").write_text("u\n1\n2\n3\n4,5\n")
    with pytest.raises(TruefuseError, match="more cells"):
        read_matrix(file)

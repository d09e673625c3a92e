import gzip

import duckdb
import openpyxl
import pytest

from truefuse.common.errors import TruefuseError
from truefuse.readings.tables import read_table
from truefuse.readings.tables.links import read_links

EDGES = {frozenset(pair) for pair in [("b", "007"), ("007", "c d"), ("c d", "b")]}


def assert_triangle(path):
    graph = read_links(path)
    assert list(graph) == ["b", "007", "c d"]
    assert set(map(frozenset, graph.edges)) == EDGES


@pytest.mark.parametrize(
    "text",
    [
        "from,to\nb,007\n007,c d\nc d,b\n",
        "\ufefffrom;to;metres\r\nb;007;1,5\r\n\r\n007;c d;2,5\r\n;;\r\nc d;b;3,5",
        "Links of the north site,\n\nfrom,to\nb, 007\n007, c d\nc d, b\n007,b\nb,b\n",
        "Site:,North\n\nfrom,to\nb,007\n007,c d\nfrom,to\nc d,b\n",
        'sep=\t\nA\tB\n"b"\t"007"\n007\tc d\nc d\tb\n',
        ",from,to\n,b,007\n,007,c d\n,c d,b\n",
    ],
)
def test_links_as_people_save_them(tmp_path, text):
    (tmp_path / "links.csv").write_bytes(text.encode())
    assert_triangle(tmp_path / "links.csv")


def test_links_in_other_formats(tmp_path):
    text = "from,to\nb,007\n007,c d\nc d,b\n"
    (tmp_path / "links.csv.gz").write_bytes(gzip.compress(text.encode()))
    book = openpyxl.Workbook()
    for line in ["Links", *text.splitlines()]:
        book.active.append(line.split(","))
    book.save(tmp_path / "links.xlsx")
    table = duckdb.read_csv(str(tmp_path / "links.csv.gz"), header=True, all_varchar=True)
    table.write_parquet(str(tmp_path / "links[1].parquet"))
    for name in ["links.csv.gz", "links.xlsx", "links[1].parquet"]:
        assert_triangle(tmp_path / name)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"from,to\n", "no links"),
        (b"a,b\nb,c\n", "put a header"),
        (b"from,to\na,b\nc,\nb,d\n", "'c' names only one node"),
        (b"node\na\nb\n", "two or more columns"),
        ("from,to\né,b\n".encode("latin-1"), "UTF-8"),
    ],
)
def test_bad_links_are_named(tmp_path, content, message):
    (tmp_path / "links.csv").write_bytes(content)
    with pytest.raises(TruefuseError, match=message):
        read_links(tmp_path / "links.csv")


def test_small_table_by_its_columns(tmp_path):
    path = tmp_path / "addresses.csv"
    path.write_text("Made;today\nADDRESS;Node\nhost:1;a\n\n;b\n")
    assert read_table(path, ["node", "address"]) == {"node": ["a", "b"], "address": ["host:1", ""]}
    with pytest.raises(TruefuseError, match="did you mean 'ADDRESS'"):
        read_table(path, ["node", "adress"])

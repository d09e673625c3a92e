"""`site.toml`: written, edited, read back, and from a stranger."""

import tomllib
from itertools import pairwise

import pytest
from fleets import DAY, thermometers, wide
from sensor_logs import make_log
from sites import long_table, weather, wide_table, wrong

import truefuse
from truefuse import TruefuseError
from truefuse.report.check.files import check_files


def site_text(result):
    return check_files(result)["site.toml"].decode()


@pytest.fixture
def with_site(tmp_path):
    def run(text, table=None, **options):
        (tmp_path / "site.toml").write_text(text, encoding="utf-8")
        table = long_table(weather(5, 4)) if table is None else table
        return truefuse.check(table, site=tmp_path / "site.toml", **options)

    return run


@pytest.mark.parametrize("shape", [long_table, wide_table])
def test_it_gives_the_same_result_again(shape, with_site):
    site = weather()
    site["humidity"][3, 9 * DAY :] = 0
    table = shape(site).assign(state="run")
    first = truefuse.check(
        table, tolerance={"temp*": 0.5}, limits="pressure=900:", group="a=st[1-4]*"
    )
    text = site_text(first)
    again = with_site("\ufeff" + text.replace("\n", "\r\n"), table)
    assert again.to_dict() | {"notes": []} == first.to_dict() | {"notes": []}
    assert site_text(again) == text
    for before, line in pairwise(text.split("[devices]")[0].splitlines()):
        assert not line[:1].isalpha() or "  # " in line or before.startswith("#")


def test_it_keeps_a_formula(with_site):
    first = truefuse.check(make_log(), model="y ~ a + b", node="sensor", time="t", tolerance=3)
    assert with_site(site_text(first), make_log()).to_dict() == first.to_dict()


def test_the_learnt_groups_are_offered(with_site):
    table = wide(thermometers(12, 300))
    offered = site_text(truefuse.check(table)).split("from the log:\n")[1].split("\n\n")[0]
    groups = tomllib.loads(offered.replace("# ", ""))
    assert groups == {"group 1": list(table)[1:]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[quantities.humidity]\ntolerence = 2", "'humidity': .*did you mean 'tolerance'"),
        ("[quantities.humidty]\ntolerance = 2", "did you mean 'humidity'"),
        ("[quantity.humidity]", "did you mean 'quantities'"),
        ("tolerance = 2", "belongs under a quantity"),
        ("[quantities.humidity]\nkind = 'angel'", "did you mean 'angle'"),
        ("[quantities.humidity]\nlimits = :8", "line 2.*quotes"),
        ("[quantities.humidity]\nlimits = '8'", "LOW:HIGH"),
        ("[quantities.humidity.groups]\na = ['st1', 'sst2']", "did you mean 'st2'"),
        ("[devices]\nmast = ['st1', 'sst2']", "did you mean 'st2'"),
        ("[quantities.humidity]\nlimits = [2, 8]", "LOW:HIGH in quotes"),
        ("[reading]\ntimezon = 'UTC'", "did you mean 'timezone'"),
        ("[reading]\ntime = 3", "Expected `str`"),
        ("format = 2", "upgrade"),
        ("[reading]\njoin = '../other.csv'", "not in its folder"),
        ("[reading]\nwhere = \"(SELECT 1 FROM read_text('x')) > 0\"", "where"),
        ("model = \"humidity ~ I(open('x'))\"\n[reading]\nnode = 'station'", "open"),
        pytest.param("a = " + "[" * 100_000, "nested", id="deep"),
        pytest.param("a." * 100_000 + "a = 1", "dots", id="dotted"),
        pytest.param("#" * 6_000_000, "too large", id="large"),
    ],
)
def test_a_slip_or_a_strangers_file_is_refused_in_one_line(with_site, text, message):
    with pytest.raises(TruefuseError, match=message) as error:
        with_site(text)
    assert "\n" not in str(error.value)


def test_its_text_stays_text(with_site):
    odd = ['a"\n[quantities.x]', "b\x7f\x1b # \\", "c\u2028ë"]
    table = wide(thermometers(3, 300), names=odd)
    table.loc[200:, odd[0]] = 0
    first = truefuse.check(table, columns="[abc]*")
    assert with_site(site_text(first), table).verdicts == first.verdicts

    table = wide(thermometers(3, 300))
    table.loc[200:, "T1"] = 0
    text = '[quantities."=1+<b>"]\ncolumns = "T*"\ngroups = {"@<b>" = "T*"}\n'
    files = check_files(with_site(text + '[devices]\n"=2+<b>" = "T1"', table))
    assert b"<b>:" not in files["index.html"] and b"=2+&lt;b&gt;" in files["index.html"]
    for name in "nodes.csv", "episodes.csv", "devices.csv":
        assert b"'=1+" in files[name] and b",=" not in files[name] and b"\n=" not in files[name]


@pytest.mark.parametrize(
    ("shape", "old", "new", "left_out"),
    [
        (wide_table, '"st2_humidity",', "", ["st2_humidity"]),
        (long_table, "[reading]", "[reading]\nwhere = \"station != 'st2'\"", []),
    ],
)
def test_a_sensor_that_the_owner_takes_out_is_not_silent(shape, old, new, left_out, with_site):
    table = shape(weather(5, 4))
    first = truefuse.check(table)
    for baseline in None, first:
        result = with_site(site_text(first).replace(old, new, 1), table, baseline=baseline)
        assert (result.faulty, list(result.left_out)) == ([], left_out)
        assert len(result.nodes) < 15


def test_a_short_one_adds_to_what_is_found_and_options_win(with_site):
    text = '[quantities.humidity]\nlimits = ":5"\n[quantities.pressure]\nkind = "status"'
    result = with_site(text)
    assert ({q for q, _ in wrong(result)}, list(result.left_out)) == ({"humidity"}, ["pressure"])
    assert not with_site(text, limits={"humidity": ":500"}).faulty


def test_it_holds_under_a_header_of_two_rows(with_site):
    table = wide_table(weather(5, 4)).set_index("time")
    table.columns = table.columns.str.split("_", expand=True)
    first = truefuse.check(table)
    assert with_site(site_text(first), table).nodes.equals(first.nodes)
    result = truefuse.check(table.drop(columns=("st2", "humidity")), baseline=first)
    assert wrong(result) == {("humidity", "st2")}
    assert not truefuse.check(table, baseline=first, columns="*humidity").notes


def test_a_mistyped_column_is_an_error_and_one_that_is_gone_is_not(tmp_path):
    table, site = wide_table(weather(days=3)), tmp_path / "site.toml"
    text = site_text(truefuse.check(table))
    site.write_text(text)
    assert len(truefuse.check(table.drop(columns="st2_humidity"), site=site).nodes) == 23
    site.write_text(text.replace('"st2_humidity"', '"st2_humidty"', 1))
    with pytest.raises(TruefuseError, match="did you mean 'st2_humidity'"):
        truefuse.check(table, site=site)

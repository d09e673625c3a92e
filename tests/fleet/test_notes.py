"""Notes in a folder, and what the owner types."""

import json
import math
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

from truefuse import TruefuseError, note
from truefuse.cli.main import app
from truefuse.diagnosis.owner import WHOLE_FLEET, Pause
from truefuse.fleet.owner import note_file
from truefuse.fleet.owner.inventory import FILE_NAME, Inventory, Sensor
from truefuse.fleet.owner.knowledge import Knowledge, for_diagnosis
from truefuse.fleet.owner.note_file import gather_notes, pass_notes
from truefuse.fleet.owner.notes import Note, OpenFault, review

NOON = datetime(2026, 7, 14, 12, tzinfo=UTC).timestamp()
NAMES = ["T1", "T2", "T3"]
OFFSET = OpenFault("temp", "T2", "offset", NOON - 9000, 1.0)


@pytest.fixture
def folder(tmp_path):
    sensors = [Sensor("temp", name, "hall") for name in NAMES] + [Sensor("rh", "H1", "barn")]
    faults = [
        OFFSET,
        OpenFault("temp", "T3", "stuck", NOON - 50),
        OpenFault("rh", "H1", "out of range", 0),
    ]
    seen = Inventory(dated=True, zone="Europe/Paris", last=NOON, sensors=sensors, faults=faults)
    (tmp_path / FILE_NAME).write_bytes(seen.to_json())
    return tmp_path


def told(knowledge=None, notes=(), dated=True, until=NOON):
    return for_diagnosis(knowledge or Knowledge(), notes, "temp", NAMES, dated, until)


@pytest.mark.parametrize(
    ("typed", "field", "wanted"),
    [
        ({"tolerance": "0.5"}, "tolerance", (0.5, False)),
        ({"tolerance": " 2 %"}, "tolerance", (0.02, True)),
        ({"limits": ":8"}, "limits", (-math.inf, 8)),
        ({"limits": "-25:-15"}, "limits", (-25, -15)),
        ({"limits": (2, None)}, "limits", (2, math.inf)),
        ({"limits": ":8", "hold": "30min"}, "hold", 1800),
        ({"limits": ":8", "hold": "0s"}, "hold", 0),
        ({"group": ["a=t3", "b=T*"]}, "groups", {0: 1, 1: 1, 2: 0}),
    ],
)
def test_knowledge_as_it_is_typed(typed, field, wanted):
    assert getattr(told(Knowledge.of(**typed)), field) == wanted


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"tolerance": "-1"}, "above 0"),
        ({"tolerance": "nan"}, "such as 0.5 or 2%"),
        ({"limits": "8"}, "LOW:HIGH"),
        ({"limits": ":"}, "LOW:HIGH"),
        ({"limits": "8:2"}, "lower end last"),
        ({"limits": ":8", "hold": "soon"}, "--hold takes a length"),
        ({"limits": ":8", "hold": "30"}, "needs a unit"),
        ({"hold": "30min"}, "--limits"),
        ({"group": "T*"}, "NAME=PATTERN"),
        ({"group": "hall=T22"}, "did you mean 'T2'"),
    ],
)
def test_mistyped_knowledge(typed, message):
    with pytest.raises(TruefuseError, match=message):
        told(knowledge := Knowledge.of(**typed))
        knowledge.require_matches(NAMES)


@pytest.mark.parametrize(
    "start",
    [
        "2026-07-14 14:00",
        "2026-07-14T12:00:00Z",
        "14.07.2026 14:00",
        NOON,
        datetime(2026, 7, 14, 14),
    ],
)
def test_times_are_read_in_the_logs_zone(folder, start):
    assert note(folder, "T1", "recalibrated", start=start)[0].start == NOON


@pytest.mark.parametrize(
    ("words", "more", "message"),
    [
        (["t2", "known"], {}, "did you mean 'T2'"),
        (["T2", "recalibrate"], {}, "did you mean 'recalibrated'"),
        (["T2"], {}, "known, normal"),
        (["T2", "known"], {"quantity": "tmp"}, "did you mean 'temp'"),
        (["T2", "known"], {"quantity": "rh"}, "unknown rh node"),
        (["T2", "recalibrated"], {"start": "03/04/2026"}, "two ways"),
        (["T2", "recalibrated"], {"start": "Tuesday"}, "write it as"),
        (["T2", "recalibrated"], {"start": "2026"}, "write it as"),
        (["T2", "recalibrated"], {"end": NOON}, "no end"),
        (["T2", "maintenance"], {"start": NOON, "end": NOON - 1}, "after --from"),
        (["*", "retired"], {}, "every sensor"),
        (["H1", "normal"], {}, "change --limits"),
        ([], {"remove": 7}, "no note 7"),
    ],
)
def test_a_mistyped_note_is_refused(folder, words, more, message):
    with pytest.raises(TruefuseError, match=message):
        note(folder, *words, **more)
    assert note(folder) == []


def test_what_each_kind_tells_the_diagnosis(folder):
    note(folder, "T?", "normal")
    note(folder, "T1", "retired", start=NOON + 60)
    note(folder, "H1", "retired")
    note(folder, "*", "maintenance")
    owner = told(notes=note(folder))
    assert [owner.renewals[node].start for node in range(3)] == [NOON, OFFSET.since, NOON - 50]
    assert (owner.harmless, owner.retired) == ({(2, "stuck")}, set())
    assert owner.pauses == (Pause(WHOLE_FLEET, NOON, math.inf),)
    note(folder, "*", "maintenance", end=NOON + 90)
    owner = told(notes=note(folder), until=NOON + 60)
    assert (owner.pauses, owner.retired) == ((Pause(WHOLE_FLEET, NOON, NOON + 90),), {0})


@pytest.mark.parametrize(
    ("now", "lapsed"),
    [
        ({"since": NOON + 1}, ""),
        ({"since": NOON + 50, "kind": "drift", "size": 2.5}, ""),
        ({"kind": "stuck", "size": None}, "changed its kind"),
        ({"size": 3.5}, "got much worse"),
        ({"since": NOON + 500}, "came back"),
        ({"node": "T1"}, "ended"),
    ],
)
def test_how_long_a_known_note_covers_its_fault(folder, now, lapsed):
    notes = note(folder, "T2", "known")
    notes, covered = review(notes, [replace(OFFSET, **now)], ["temp"], NOON + 1, NOON + 1000)
    assert (notes[0].lapsed, list(covered)) == (lapsed, [("temp", "T2")] * (not lapsed))
    assert bool(review(notes, [OFFSET], ["temp"], NOON + 1001, NOON + 2000)[1]) == (not lapsed)


def test_a_known_note_waits_for_its_quantity_and_takes_the_next_fault(folder):
    notes = note(folder, "T2", "known")
    assert not review(notes, [], ["rh"], NOON, NOON + 9)[0][0].lapsed
    early, fault = note(folder, "T1", "known"), replace(OFFSET, node="T1", since=NOON + 5)
    assert list(review(early, [fault], ["temp"], NOON, NOON + 9)[1]) == [("temp", "T1")]
    assert review(early, [], ["temp"], NOON, NOON + 9)[0][0].lapsed == "ended"


def test_notes_pass_on_once_and_keep_their_numbers(folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    note(folder, "hall", "known")
    note(folder, remove=1)
    pass_notes(gather_notes(folder, out), out)
    note_file.add_notes(out, [Note(node="H1", kind="retired", made=9e9)])
    pass_notes(gather_notes(folder, out), out)
    assert [(n.number, n.node) for n in gather_notes(out)] == [(2, "T2"), (3, "T3"), (4, "H1")]


def test_many_writers_lose_no_note(folder):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: note(folder, "T1", "retired", text=str(n)), range(20)))
    assert sorted(int(own.text) for own in note(folder)) == list(range(20))


@pytest.mark.parametrize(
    "harm",
    [
        "UPDATE notes SET note = '[]'",
        "UPDATE notes SET note = replace(note, 'known', 'other')",
        "CREATE TRIGGER more AFTER INSERT ON notes BEGIN DELETE FROM notes; END",
        "DROP TABLE notes; CREATE VIEW notes AS SELECT 1, 2",
        "PRAGMA user_version = 2",
        None,
    ],
)
def test_a_strangers_file_is_checked(folder, harm):
    note(folder, "T2", "known")
    with closing(sqlite3.connect(path := folder / note_file.FILE_NAME)) as database:
        database.executescript(harm or "")
    if harm is None:
        path.write_bytes(b"no database" * 99)
    for words in [], ["T1", "known"]:
        with pytest.raises(TruefuseError, match=r"is damaged|newer"):
            note(folder, *words)


def test_a_folder_of_the_last_release_takes_notes(tmp_path):
    old = (Path(__file__).parents[1] / "logs" / "baseline_v1.json").read_text()
    (tmp_path / "baseline.json").write_text(old)
    name = json.loads(old)["names"][0]
    assert note(tmp_path, name, "recalibrated", start="2026-07-14 12:00")[0].start == NOON


def test_the_file_leads_nowhere_else(folder):
    (folder / note_file.FILE_NAME).symlink_to(folder / "elsewhere")
    with pytest.raises(TruefuseError, match="link"):
        note(folder, "T2", "known")
    assert not (folder / "elsewhere").exists()


def test_the_command_lists_text_as_text(folder):
    def run(*words):
        return CliRunner().invoke(app, ["note", str(folder), *words], catch_exceptions=False).output

    run("T2", "known", "--text", "[bold]ordered\x1b[2J")
    run("*", "maintenance", "--from", "2026-07-15 08:00", "--to", "2026-07-15 10:00")
    first, second = (" ".join(line.split()) for line in run().splitlines()[2:])
    assert first == r"1 T2 known offset since 2026-07-14 11:30 [bold]ordered\x1b[2J"
    assert second == "2 * maintenance from 2026-07-15 08:00 to 2026-07-15 10:00"
    assert run("--remove", "1") == "Removed note 1: T2 known.\n"

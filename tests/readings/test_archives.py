"""Packed files: their members, their checksums and their limits."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib

import duckdb
import numpy as np
import pytest
from log_files import LINES, TABLE, TEXT, assert_whole, read, zipped

from truefuse import TruefuseError
from truefuse.readings.tables import files, read_table
from truefuse.readings.tables.links import read_links


def flipped(content, bit):
    damaged = bytearray(content)
    damaged[bit // 8] ^= 1 << bit % 8
    return bytes(damaged)


def workbook():
    buffer = io.BytesIO()
    TABLE.to_excel(buffer, index=False)
    return buffer.getvalue()


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_each_compression(saved, module):
    assert_whole(read(saved(module.compress(TEXT.encode()))))


def test_an_archive_of_many_kinds_of_file(saved, tmp_path):
    duckdb.from_df(TABLE[120:]).write_parquet(str(tmp_path / "part.parquet"))
    members = {
        "../../one.csv": "".join(LINES[:61]),
        "logs/two.csv.gz": gzip.compress("".join([LINES[0], *LINES[61:121]]).encode()),
        "logs/three.parquet": (tmp_path / "part.parquet").read_bytes(),
        "logs/": "",
        "__MACOSX/._one.csv": b"\0\5\xff",
        "plan.png": b"\x89PNG\xff",
        "sites.csv": "sensor,height\ns0,10\n",
    }
    log = read(saved(zipped(members), "in/log.zip"))
    assert_whole(log)
    assert "Left out of the archive: sites.csv" in log.notes[0]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["in", "log.zip", "part.parquet"]
    assert_whole(read(saved(zipped({"log.xlsx": workbook()}))))


def test_most_of_an_archive_is_never_left_out(saved):
    members = {"a.csv": "".join(LINES[:30]), "b.csv": TEXT.replace(",y", ",power")}
    with pytest.raises(TruefuseError, match=r"b\.csv: unknown column 'y'"):
        read(saved(zipped(members)))


def test_no_flipped_bit_of_a_gzip_file_goes_unnoticed(saved):
    whole = gzip.compress(TEXT.encode())
    header_bits = 80
    for bit in np.random.default_rng(0).choice(np.arange(header_bits, 8 * len(whole)), 100):
        damaged = flipped(whole, bit)
        try:
            harmless = gzip.decompress(damaged) == TEXT.encode()  # such as a bit of padding
        except (OSError, EOFError, zlib.error):
            harmless = False
        if not harmless:
            for reader in read, read_table:
                with pytest.raises(TruefuseError, match="is damaged"):
                    reader(saved(damaged))


def test_damage_beyond_the_first_rows_is_noticed(saved):
    whole = gzip.compress((TEXT + "".join(LINES[1:]) * 200).encode(), compresslevel=0)
    for damaged in flipped(whole, 8 * len(whole) - 200), whole[: len(whole) // 2]:
        with pytest.raises(TruefuseError, match="damaged or cut off"):
            read(saved(damaged))
    links = gzip.compress(b"from,to\n" + b"a,b\n" * 9000, compresslevel=0)
    with pytest.raises(TruefuseError, match="damaged"):
        read_links(saved(links[:-20] + links[-20:].replace(b"a", b"c")))


def test_a_zip_with_a_wrong_checksum_is_refused(saved):
    members = {"a.csv": TEXT, "b.csv": LINES[0] + LINES[1].replace("s0", "s9")}
    with pytest.raises(TruefuseError, match=r"b\.csv is damaged.*CRC"):
        read(saved(zipped(members, zipfile.ZIP_STORED).replace(b"s9", b"s8")))
    with zipfile.ZipFile(io.BytesIO(workbook())) as book:
        stored = zipped({name: book.read(name) for name in book.namelist()}, zipfile.ZIP_STORED)
    reading = str(TABLE.y[0]).encode()
    with pytest.raises(TruefuseError, match="checksum"):
        read(saved(stored.replace(reading, reading[::-1])))


def test_any_damage_to_a_zip_gives_an_error_or_the_whole_log(saved):
    whole = zipped({"log.csv": TEXT})
    frame = [*range(8 * 37), *range(8 * (len(whole) - 75), 8 * len(whole))]
    for bit in np.random.default_rng(0).choice(frame, 40):
        try:
            log = read(saved(flipped(whole, bit)))
        except TruefuseError:
            continue
        assert_whole(log)


def test_what_unpacks_too_far_is_refused(saved, monkeypatch):
    monkeypatch.setattr(files, "ALWAYS_UNPACKED", 100_000)
    bomb = LINES[0] + "\n" * 3_000_000
    for content in zipped({"log.csv": bomb}), gzip.compress(bomb.encode()):
        with pytest.raises(TruefuseError, match="unpacks past the limit"):
            read(saved(content))


@pytest.mark.parametrize(
    ("members", "message"),
    [({}, "empty archive"), ({"inner.zip": zipped({"log.csv": TEXT})}, "inside another")],
)
def test_archives_without_a_log(saved, members, message):
    with pytest.raises(TruefuseError, match=message):
        read(saved(zipped(members)))

"""Files as streams: out of their archive and compression, with every checksum verified.

Members of an archive are only ever read as streams, so their names never become paths.
"""

import bz2
import csv
import glob
import gzip
import io
import lzma
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal
from zipfile import BadZipFile, ZipFile, ZipInfo

from truefuse.common.errors import TruefuseError
from truefuse.readings.tables.layout import cell_text

# Logs pack to between a half and a fiftieth. Deflate can reach a thousandth, as bombs do.
MAX_EXPANSION = 200
ALWAYS_UNPACKED = 100 * 10**6
MAX_UNPACKED = 50 * 10**9
MAX_MEMBERS = 100_000
CHUNK = 1 << 20

Kind = Literal["text", "parquet", "excel", "netcdf"]

_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_NETCDF = (b"CDF\x01", b"CDF\x02", b"\x89HDF")
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}
_COMPRESSIONS: dict[bytes, Any] = {b"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, b"\xfd7zXZ": lzma}
# zipfile raises RuntimeError for a password or an unknown compression, and bz2 a bare OSError.
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, BadZipFile, csv.Error, RuntimeError, OSError)
_TABLE_ENDINGS = (
    r"\.(csv|tsv|tab|txt|dat|log|jsonl?|ndjson|parquet|pq|xls[xmb]?|ods|nc|gz|bz2|xz|zip)"
)


@dataclass(frozen=True)
class File:
    """A file on disk, or a member of a zip archive."""

    path: Path
    archive: ZipFile | None = None
    member: ZipInfo | None = None

    def __str__(self) -> str:
        return f"{self.path}/{self.member.filename}" if self.member else str(self.path)

    @property
    def name(self) -> str:
        return PurePosixPath(self.member.filename).name if self.member else self.path.name

    @property
    def stem(self) -> str:
        """The name without its endings: `a.1.csv.gz` gives `a.1`."""
        return re.sub(rf"(?i)(?<=.)(({_TABLE_ENDINGS})+|\.[a-z]+)$", "", cell_text(self.name))

    @property
    def is_named_as_table(self) -> bool:
        return bool(re.search(rf"(?i){_TABLE_ENDINGS}$", self.name))

    @property
    def kind(self) -> Kind:
        with self.open() as stream:
            start = stream.read(4)
        if not start:
            raise TruefuseError(f"{self} is empty")
        if start in _NETCDF:
            return "netcdf"
        return (
            "parquet" if start == b"PAR1" else "excel" if start in (*_ZIP, _OLD_EXCEL) else "text"
        )

    @property
    def size(self) -> int:
        return self.member.file_size if self.member else self.path.stat().st_size

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The unpacked bytes. A checksum is compared when they have been read to their end."""
        with ExitStack() as stack:
            stream: Any = None if self.member else stack.enter_context(self.path.open("rb"))
            stack.enter_context(_noticing_damage(self))
            if self.archive and self.member:
                stream = stack.enter_context(self.archive.open(self.member))
            for start, module in _COMPRESSIONS.items():
                if re.match(start, stream.peek(8)):
                    packed = self.member.compress_size if self.member else self.size
                    unpacked = stack.enter_context(module.open(stream))
                    stream = io.BufferedReader(_Bounded(unpacked, packed, self))
                    break
            yield stream

    @contextmanager
    def text(self, encoding: str = "utf-8") -> Iterator[IO[str]]:
        """Its text, in which every line ends in a line feed."""
        with self.open() as stream:
            try:
                yield io.TextIOWrapper(stream, encoding)
            except UnicodeError:
                raise TruefuseError(
                    f"{self} is not {encoding.upper()} text; save it as {encoding.upper()}. "
                    "For a log, --encoding also works: try cp1252 if it comes from Excel, or utf-16"
                ) from None

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def verify(self) -> None:
        """Damage garbles the text before the checksum is reached, and is the error to give."""
        with self.open() as stream:
            packed = self.member or isinstance(getattr(stream, "raw", None), _Bounded)
            while packed and stream.read(CHUNK):
                pass


class _Bounded(io.RawIOBase):
    """A compressed stream does not say how long it is, so it is counted as it comes."""

    def __init__(self, stream: IO[bytes], packed: int, file: File) -> None:
        self.stream, self.packed, self.file, self.count = stream, packed, file, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.stream.read(len(buffer))
        buffer[: len(data)] = data
        self.count += len(data)
        _refuse_bomb(self.file, self.packed, self.count)
        return len(data)


def find_files(given: Any) -> list[File]:
    """The files that a path, a pattern or several of them name, with archives opened."""
    names = [given] if isinstance(given, str | os.PathLike) else given
    if not isinstance(names, Iterable) or isinstance(names, dict):
        raise TruefuseError(f"a log is a pandas data frame or paths, not {type(given).__name__}")
    files: list[File] = []
    for name in names:
        if not isinstance(name, str | os.PathLike):
            raise TruefuseError(f"a log is a pandas data frame or paths, not {type(name).__name__}")
        path = Path(name).expanduser()
        # Not every shell expands a pattern, and Python does not.
        found = [path] if path.exists() else sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207
        if not found:
            raise TruefuseError(f"{path}: there is no such file")
        if not all(match.is_file() for match in found):
            raise TruefuseError(f"{path} is not a file; name the log's files, as in logs/*.csv")
        files += [file for match in found for file in members(match)]
    if not files:
        raise TruefuseError("no files were given")
    return files


def members(path: Path) -> list[File]:
    """The files in a zip archive, but for those that systems hide there; or the file itself."""
    with path.open("rb") as stream:
        if stream.read(4) not in _ZIP:
            return [File(path)]
    archive = _open_archive(path.read_bytes(), path)
    if _WORKBOOK_PARTS.intersection(archive.namelist()):
        return [File(path)]
    files = [
        File(path, archive, member)
        for member in sorted(archive.infolist(), key=lambda member: member.filename)
        if not re.search(r"(^|/)(__MACOSX/|\.[^/]*$|$)", member.filename)
    ]
    if not files:
        raise TruefuseError(f"{path} is an empty archive")
    return files


def workbook_bytes(file: File) -> bytes:
    """A workbook is a zip archive too, and its reader may stop short of a checksum."""
    content = file.read()
    if content.startswith(_ZIP):
        with _open_archive(content, file) as archive, _noticing_damage(file):
            if not _WORKBOOK_PARTS.intersection(archive.namelist()):
                raise TruefuseError(f"{file} is an archive inside another; unpack the outer one")
            if wrong := archive.testzip():
                raise BadZipFile(f"the checksum of {wrong} is wrong")
    return content


def _open_archive(content: bytes, name: object) -> ZipFile:
    with _noticing_damage(name):
        try:
            archive = ZipFile(io.BytesIO(content))
        except ValueError as error:
            raise BadZipFile(error) from None
    if len(archive.infolist()) > MAX_MEMBERS:
        raise TruefuseError(f"{name} holds more than {MAX_MEMBERS:,} files")
    if any(member.header_offset < 0 for member in archive.infolist()):
        raise TruefuseError(f"{name} is damaged or cut off: its list of files is wrong")
    # zipfile reads no more of a member than its declared size.
    _refuse_bomb(name, len(content), sum(member.file_size for member in archive.infolist()))
    return archive


def _refuse_bomb(name: object, packed: int, unpacked: int) -> None:
    if unpacked > min(max(ALWAYS_UNPACKED, MAX_EXPANSION * packed), MAX_UNPACKED):
        raise TruefuseError(
            f"{name} unpacks past the limit of {MAX_EXPANSION} times its size or "
            f"{MAX_UNPACKED // 10**9} GB; if it is a real log, unpack it yourself"
        )


@contextmanager
def _noticing_damage(name: object) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if "encrypted" in str(error):
            raise TruefuseError(f"{name} needs a password; unpack it yourself") from None
        raise TruefuseError(f"{name} is damaged or cut off: {error}") from None

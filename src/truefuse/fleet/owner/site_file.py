"""Reading `site.toml`. People edit it, and it may come from anybody."""

import hashlib
import os
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

import msgspec

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.common.formats import refuse_newer
from truefuse.common.output import read_manifest
from truefuse.common.text import printable
from truefuse.fleet.owner.knowledge import Knowledge
from truefuse.fleet.owner.site import Site
from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.quantity import Quantity

FORMAT = 1
FILE_NAME = "site.toml"
MOST_BYTES, MOST_QUANTITIES = 5_000_000, 5000
MOST_DOTS = 100  # in a line: the parser's time grows with the square of the parts of a key

_SECTIONS = "format", "model", "find_others", "reading", "quantities", "devices", "left_out"
_QUANTITY_KEYS = [key for key in Quantity.__struct_fields__ if key != "name"]
_LISTS = "time", "columns", "join", "missing", "nodes"  # of which one item needs no brackets
_T = TypeVar("_T")


def load_site(path: str | os.PathLike[str]) -> Site:
    """Open a `site.toml`, or the folder that holds it."""
    file = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise TruefuseError(f"{file}: no such file; `check --out` writes a {FILE_NAME}")
    if file != Path(path) and file.is_symlink():
        raise TruefuseError(f"{file} is a link; to follow it, give it to --site")
    with file.open("rb") as stream:
        content = stream.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise TruefuseError(f"{file} is too large: a site may have {MOST_BYTES // 10**6} MB")
    try:
        document = _parsed(content)
        refuse_newer(document.get("format"), FORMAT, "it")
        return _site(document)
    except ValueError as error:
        raise TruefuseError(f"{file}: {printable(str(error))[:1000]}") from None


def is_owners(folder: Path) -> bool:
    """Whether the folder has a `site.toml` that somebody wrote or edited."""
    file = folder / FILE_NAME
    if file.is_symlink() or not file.is_file():
        return os.path.lexists(file)
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    return not any(digest in run.get(FILE_NAME, []) for run in read_manifest(folder))


def agrees(folder: Path, used: Site) -> bool:
    """Whether the folder's `site.toml` says what a run used."""
    try:
        own = load_site(folder / FILE_NAME).over(used)
    except TruefuseError:
        return False
    quantities = [own.amended(quantity) for quantity in own.quantities]
    same = (own.reading, quantities, own.devices) == (used.reading, used.quantities, used.devices)
    return same and all(own.knows(name) == used.knows(name) for name in own.knowledge)


def _parsed(content: bytes) -> dict[str, Any]:
    for number, line in enumerate(content.split(b"\n"), 1):
        if line.count(b".") > MOST_DOTS and not line.startswith(b"#"):
            raise TruefuseError(f"line {number} has over {MOST_DOTS} dots; break it into several")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise TruefuseError("it must be saved as UTF-8") from None
    except RecursionError:
        raise TruefuseError("it is nested too deeply") from None
    except tomllib.TOMLDecodeError as error:
        raise TruefuseError(f"{error}. Text, such as 30min or :8, needs quotes") from None


def _site(document: dict[str, Any]) -> Site:
    if misplaced := [key for key in document if key in Knowledge.__struct_fields__]:
        raise TruefuseError(f"{misplaced[0]} belongs under a quantity, as in [quantities.NAME]")
    _require_keys(document, _SECTIONS, "")
    entries = _typed(document.get("quantities", {}), dict[str, dict[str, Any]], "quantities")
    if len(entries) > MOST_QUANTITIES:
        raise TruefuseError(f"a site may have {MOST_QUANTITIES:,} quantities")
    reading = _typed(document.get("reading", {}), dict[str, Any], "reading")
    _require_keys(reading, ReadOptions.__struct_fields__, "[reading]: ")
    reading = _listed(reading)
    reading["missing"] = [str(code) for code in reading.get("missing", [])]
    quantities, amendments, knowledge = [], {}, {}
    for name, entry in entries.items():
        place = f"quantity {name!r}"
        _require_keys(entry, [*_QUANTITY_KEYS, *Knowledge.__struct_fields__], f"{place}: ")
        own = _listed({key: entry.pop(key) for key in _QUANTITY_KEYS if key in entry})
        if (kind := own.get("kind", "measurement")) not in _kinds():
            raise TruefuseError(f"{place}: {unknown_name('kind', kind, _kinds())}")
        quantity = _typed(own | {"name": name}, Quantity, place)
        if quantity.columns or quantity.value:
            quantities.append(quantity)
        else:
            amendments[name] = {key: getattr(quantity, key) for key in own}
        if not isinstance(entry.get("limits", ""), str):
            raise TruefuseError(f'{place}: limits takes LOW:HIGH in quotes, such as "2:8" or ":8"')
        entry["groups"] = _nodes_by_name(entry.get("groups", {}), f"{place}, groups")
        knowledge[name] = _typed(entry, Knowledge, place)
    return Site(
        reading=_typed(reading, ReadOptions, "[reading]"),
        model=_typed(document["model"], str, "model") if "model" in document else None,
        quantities=quantities,
        find_others=_typed(document.get("find_others", False), bool, "find_others"),
        amendments=amendments,
        knowledge=knowledge,
        devices=_nodes_by_name(document.get("devices", {}), "[devices]"),
        left_out=_typed(document.get("left_out", {}), dict[str, str], "[left_out]"),
    )


def _kinds() -> tuple[str, ...]:
    return get_args(get_type_hints(Quantity)["kind"])


def _require_keys(table: dict[str, Any], valid: Iterable[str], place: str) -> None:
    for key in table:
        if key not in valid:
            raise TruefuseError(f"{place}{unknown_name('key', key, valid)}")


def _as_list(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


def _listed(table: dict[str, Any]) -> dict[str, Any]:
    return {key: _as_list(given) if key in _LISTS else given for key, given in table.items()}


def _nodes_by_name(table: Any, place: str) -> dict[str, list[str]]:
    """Nodes that are named by numbers need no quotes."""
    lists = {key: _as_list(own) for key, own in _typed(table, dict[str, Any], place).items()}
    typed = _typed(lists, dict[str, list[str | int]], place)
    return {key: list(map(str, own)) for key, own in typed.items()}


def _typed(given: Any, kind: type[_T], place: str) -> _T:
    try:
        return msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        raise TruefuseError(f"{place}: {str(error).replace('`$.', '`')}") from None

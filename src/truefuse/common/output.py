"""Writing files: atomically, and never over somebody else's."""

import hashlib
import os
import secrets
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec

from truefuse.common import platforms
from truefuse.common.errors import TruefuseError, writing_to

if TYPE_CHECKING:
    import pandas as pd

MANIFEST = ".truefuse-files.json"
# The files that one run wrote, each with the digests that mark it as unedited.
Run = dict[str, list[str]]
_Manifest = Run | Annotated[list[Run], msgspec.Meta(min_length=1)]
# Windows cannot replace an open file. A virus scanner or `truefuse status` soon closes it again.
_REPLACE_PAUSES = 0.01, 0.03, 0.1, 0.3, 0.6  # seconds


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    """After a crash at any moment, `path` holds either its old content or the new."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    with writing_to(path):
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            _replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)


def _replace(draft: Path, path: Path) -> None:
    for pause in _REPLACE_PAUSES if platforms.WINDOWS else ():
        try:
            draft.replace(path)
            return
        except PermissionError:
            time.sleep(pause)
    draft.replace(path)


def write_folder(folder: Path, files: Mapping[str, bytes], inputs: Iterable[Path] = ()) -> None:
    """Write a command's output, or nothing if that would replace a file that is not ours.

    A run that replaces any file of an earlier one supersedes it, so the rest of that run's files
    go too, but for this run's `inputs`. A file that the user has edited is theirs, and stays.
    """
    runs = read_manifest(folder)
    apart = [run for run in runs if not run.keys() & files.keys()]
    superseded = {name: run[name] for run in runs if run.keys() & files.keys() for name in run}
    written = {name: [hashlib.sha256(content).hexdigest()] for name, content in files.items()}
    for name, digests in written.items():
        if (folder / name).exists():
            if (present := _digest(folder / name)) not in [*superseded.get(name, []), *digests]:
                raise TruefuseError(
                    f"{folder / name} was not written by truefuse, or was edited since; "
                    "move it or choose another folder"
                )
            if platforms.WINDOWS:  # Fail now if Excel has it open, not with half the files written.
                (folder / name).open("r+b").close()
            # Both digests, so that the file is still ours if the writing below is interrupted.
            digests.append(present)
    folder.mkdir(parents=True, exist_ok=True)
    _write_manifest(folder, [*apart, superseded | written])
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, content)
    needed = {path.resolve() for path in inputs}
    for name in superseded.keys() - files.keys():
        _remove_if_ours(folder.resolve(), name, superseded[name], needed)
    _write_manifest(folder, [*apart, {name: digests[:1] for name, digests in written.items()}])


def read_manifest(folder: Path) -> list[Run]:
    """What each earlier run wrote in `folder`."""
    path = folder / MANIFEST
    if not path.exists():
        return []
    try:
        runs: Run | list[Run] = msgspec.json.decode(path.read_bytes(), type=_Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise TruefuseError(
            f"{path} is damaged ({error}); delete it or choose another folder"
        ) from None
    return runs if isinstance(runs, list) else [runs]


def _write_manifest(folder: Path, runs: list[Run]) -> None:
    content = msgspec.json.encode(runs if len(runs) > 1 else runs[0])
    write_atomically(folder / MANIFEST, msgspec.json.format(content, indent=1))


def _remove_if_ours(folder: Path, name: str, digests: list[str], needed: set[Path]) -> None:
    path = folder / name
    # The folder may have come from anybody: no name or link in it may lead elsewhere.
    inside = os.path.isfile(path) and path.resolve() == path and folder in path.parents  # noqa: PTH113
    if inside and path not in needed and _digest(path) in digests:
        path.unlink()
        while (path := path.parent) != folder and not any(path.iterdir()):
            path.rmdir()


def csv_bytes(table: "pd.DataFrame") -> bytes:
    """A table as CSV in which no text can run as a spreadsheet formula."""
    safe = table.rename(columns=spreadsheet_text)
    for column in safe.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]):
        safe[column] = safe[column].map(spreadsheet_text)
    return safe.to_csv(index=False, lineterminator="\n").encode()


def spreadsheet_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would evaluate."""
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky else cell


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

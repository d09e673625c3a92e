"""Writing files: atomically, and never over somebody else's."""

import hashlib
import json
import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from truefuse.common.errors import TruefuseError

if TYPE_CHECKING:
    import pandas as pd

MANIFEST = ".truefuse-files.json"


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    """After a crash at any moment, `path` holds either its old content or the new."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write a command's output, or nothing if that would replace a file that is not ours.

    A manifest holds the digest of each file written, so one that the user has edited is theirs.
    """
    manifest = folder / MANIFEST
    try:
        written: dict[str, list[str]] = json.loads(manifest.read_bytes())
    except (FileNotFoundError, ValueError):
        written = {}
    for name, content in files.items():
        path = folder / name
        present = [_digest(path.read_bytes())] if path.exists() else []
        if present and present[0] not in [*written.get(name, []), _digest(content)]:
            raise TruefuseError(
                f"{path} was not written by truefuse, or was edited since; "
                "move it or choose another folder"
            )
        # Both digests, so that the file is still ours if the writing below is interrupted.
        written[name] = [*present, _digest(content)]
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(manifest, json.dumps(written, indent=1).encode())
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / name, content)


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


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

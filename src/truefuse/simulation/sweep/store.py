"""Finished work on disk, as JSON and plain arrays: nothing in it can run.

    KEY.json                a finished point
    KEY/FIRST-STOP.npz      some packs of a point that is not yet finished
    earlier/BUILD/KEY.json  a point that another release had finished, and this one ran again

Each file is written atomically, so any number of commands can share a folder. A damaged file
counts as missing.
"""

import contextlib
import io
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from platformdirs import user_cache_path

from truefuse.common.arrays import read_arrays
from truefuse.common.formats import Versioned, refuse_newer
from truefuse.common.output import write_atomically
from truefuse.simulation.results.result import Status
from truefuse.simulation.run.fingerprints import Stamp
from truefuse.simulation.run.running import Tally
from truefuse.simulation.run.workers import Batch

WORK_VERSION = 1


class Row(msgspec.Struct):
    """One method at one point."""

    method: str
    label: str
    status: Status
    msd_db: float | None
    emse_db: float | None
    msd_low_db: float | None
    msd_high_db: float | None
    emse_low_db: float | None
    emse_high_db: float | None
    advice: str
    measures: dict[str, float | None] = {}  # the rest of the method's summary

    @classmethod
    def of(cls, summary: dict[str, Any]) -> "Row":
        own = {key: value for key, value in summary.items() if key in cls.__struct_fields__}
        return cls(**own, measures={k: v for k, v in summary.items() if k not in own})

    def summary(self) -> dict[str, Any]:
        *figures, advice, (_, measures) = msgspec.structs.asdict(self).items()
        return dict([*figures, *measures.items(), advice])


class Finished(msgspec.Struct):
    stamp: Stamp
    rows: list[Row]
    honest_majority: bool
    notes: list[str]
    version: int = WORK_VERSION
    leads_with_median: bool = False
    medians: list[dict[str, float | None]] = []  # for each row, whether or not they lead
    maths_labels: list[str] = []


def default_folder() -> Path:
    return Path(os.environ.get("TRUEFUSE_CACHE") or user_cache_path("truefuse")) / "sweeps"


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def finished(self, key: str) -> Finished | None:
        path = self.folder / f"{key}.json"
        try:
            content = path.read_bytes()
            refuse_newer(msgspec.json.decode(content, type=Versioned).number, WORK_VERSION, path)
            return msgspec.json.decode(content, type=Finished)
        except (OSError, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return None

    def save_finished(self, key: str, finished: Finished) -> None:
        path = self.folder / f"{key}.json"
        saved = self.finished(key)
        if saved and saved.stamp.build != finished.stamp.build:
            # This release cannot compute those numbers again, and they may have been published.
            build = re.sub(r"\W", "", saved.stamp.build)[:12]
            self._write(self.folder / "earlier" / build / path.name, path.read_bytes())
        self._write(path, msgspec.json.encode(finished))
        self.drop_batches(key)

    def batches(self, key: str) -> Iterator[Batch]:
        """By their first pack, one in memory at a time."""
        files = (self.folder / key).glob("*.npz")
        named = [(re.fullmatch(r"(\d+)-(\d+)", path.stem), path) for path in files]
        for first, stop, path in sorted((int(m[1]), int(m[2]), p) for m, p in named if m):
            batch, version = None, 0
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
                arrays = read_arrays(path)
                version = int(arrays["version"])
                names = [name.removesuffix("_cuts") for name in arrays if name.endswith("_cuts")]
                parts = {name: np.split(arrays[name], arrays[f"{name}_cuts"]) for name in names}
                shapes = {name: arrays[f"{name}_shapes"] for name in names}
                tallies = [
                    Tally.from_arrays({k: parts[k][n].reshape(shapes[k][n]) for k in names})
                    for n in range(stop - first)
                ]
                batch = Batch(Stamp(*map(str, arrays["stamp"])), range(first, stop), tallies)
            refuse_newer(version, WORK_VERSION, path)
            if batch:
                yield batch

    def save_batch(self, key: str, batch: Batch) -> None:
        arrays: dict[str, Any] = {"version": np.array(WORK_VERSION)}
        arrays["stamp"] = np.array(msgspec.structs.astuple(batch.stamp))
        by_pack = [tally.arrays() for tally in batch.tallies]
        for name in by_pack[0]:  # flat, because the last pack may have fewer runs
            parts = [pack[name] for pack in by_pack]
            arrays[name] = np.concatenate(parts, axis=None)
            arrays[f"{name}_cuts"] = np.cumsum([part.size for part in parts])
            arrays[f"{name}_shapes"] = np.array([part.shape for part in parts])
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)
        name = f"{batch.packs.start}-{batch.packs.stop}.npz"
        self._write(self.folder / key / name, buffer.getvalue())

    def drop_batches(self, key: str) -> None:
        shutil.rmtree(self.folder / key, ignore_errors=True)

    def _write(self, path: Path, content: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)

"""`baseline.json`: what a check learnt of a fleet, and how its log was read."""

import os
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from truefuse.common.errors import TruefuseError
from truefuse.common.formats import NewerFormatError, Versioned, refuse_newer
from truefuse.common.text import printable
from truefuse.diagnosis.baseline import Baseline
from truefuse.diagnosis.stored import from_arrays, to_arrays
from truefuse.logs.ingest.options import ReadOptions
from truefuse.logs.model import Model, checked_model

FORMAT = 2
FILE_NAME = "baseline.json"
MAX_BYTES, MAX_VALUES = 100_000_000, 5_000_000  # over 20,000 nodes
YEARS = -6e10, 2.5e11  # the seconds since 1970 that a date can have


class SavedBaseline(msgspec.Struct, kw_only=True, frozen=True):
    """`open_faults` has, for each node that was faulty at the end of the log, since when."""

    format: int = FORMAT
    names: list[str]
    angle: bool
    dated: bool
    reading: ReadOptions
    model: Model | None
    open_faults: dict[str, float]
    numbers: dict[str, Any]

    @property
    def formula(self) -> str | None:
        return self.model.formula if self.model else None

    def for_nodes(self, names: list[str]) -> Baseline:
        """For these nodes, in their order. It need not know them all."""
        places = {name: place for place, name in enumerate(self.names)}
        chosen = np.array([places.get(name, -1) for name in names], dtype=np.int64)
        return from_arrays(self.numbers).select(chosen)

    def to_json(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"


def numbers_of(baseline: Baseline) -> dict[str, Any]:
    return {name: array.tolist() for name, array in to_arrays(baseline).items()}


def load_baseline(path: str | os.PathLike[str]) -> SavedBaseline:
    """Open `baseline.json`, or the folder that holds it. It may come from anybody."""
    file = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise TruefuseError(f"{file}: no such file; --baseline takes the --out of an earlier check")
    with file.open("rb") as stream:
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES or sum(map(content.count, b",[{")) > MAX_VALUES:
        raise TruefuseError(f"{file} is too large to be a baseline")
    try:
        refuse_newer(msgspec.json.decode(content, type=Versioned).number, FORMAT, file)
        saved = msgspec.json.decode(content, type=SavedBaseline)
        nodes = len(from_arrays(saved.numbers).groups)
        if not nodes == len(saved.names) == len(set(saved.names)) or saved.format < 1:
            raise ValueError("its names or its format do not match its numbers")
        if saved.dated and not all(YEARS[0] < t < YEARS[1] for t in saved.open_faults.values()):
            raise ValueError("a fault's time is no date")
        return msgspec.structs.replace(saved, model=saved.model and checked_model(saved.model))
    except NewerFormatError:
        raise
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise TruefuseError(
            f"{file} is damaged: {printable(str(error))}. Run `check` again without --baseline"
        ) from None

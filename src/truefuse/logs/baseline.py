"""`baseline.json`: what a check learnt of each quantity, and what it knew of the site."""

import os
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec.structs import replace

from truefuse.common.errors import TruefuseError
from truefuse.common.formats import NewerFormatError, Versioned, refuse_newer
from truefuse.common.text import printable
from truefuse.diagnosis.learnt.baseline import Baseline
from truefuse.diagnosis.learnt.stored import from_arrays, to_arrays
from truefuse.fleet.findings.assessment import Assessment
from truefuse.fleet.owner import site_file
from truefuse.fleet.owner.site import Site
from truefuse.formula import Formula
from truefuse.logs.ingest.options import ReadOptions
from truefuse.logs.model import Model, checked_model
from truefuse.readings.quantity import Quantity, name_of_columns
from truefuse.readings.tables.times import unix_scale

FORMAT = 2
FILE_NAME = "baseline.json"
MAX_BYTES, MAX_VALUES = 100_000_000, 5_000_000  # over 20,000 nodes
YEARS = -6e10, 2.5e11  # the seconds since 1970 that a date can have


class QuantityBaseline(msgspec.Struct, kw_only=True, frozen=True):
    """One quantity's part of the file: its `Baseline`, with the nodes' names and open faults.

    Attributes:
        open_faults: Since when, for each node that had a fault at the end of the log.
        faulty: The nodes that were faulty, and were not seen to mend.
        numbers: The arrays of the `Baseline`; None if there was too little to learn from.
    """

    names: list[str]
    dated: bool
    open_faults: dict[str, float]
    faulty: list[str]
    numbers: dict[str, Any] | None

    @classmethod
    def of(cls, findings: Assessment) -> "QuantityBaseline":
        names, found = findings.grid.names, findings.diagnosis
        arrays = to_arrays(found.baseline) if found.baseline else {}
        return cls(
            names=names,
            dated=findings.clock.dated,
            open_faults={
                names[node]: float(findings.since[node])
                for node, verdict in enumerate(found.verdicts)
                if verdict.reason == "ongoing"
            },
            faulty=[name for node, name in enumerate(names) if findings.is_open(node)],
            numbers={name: array.tolist() for name, array in arrays.items()} or None,
        )

    def after(self, part: "QuantityBaseline") -> "QuantityBaseline":
        """This one, with the faults updated from a check of only some of its nodes."""
        seen, own = set(part.names), set(self.names)
        began = {n: t for n, t in self.began(part.dated).items() if n not in seen}
        return replace(
            self,
            dated=part.dated,
            open_faults=began | {n: t for n, t in part.open_faults.items() if n in own},
            faulty=[n for n in self.faulty if n not in seen] + [n for n in part.faulty if n in own],
        )

    def began(self, dated: bool) -> dict[str, float]:
        """Format 1 saved Unix times as the column's own numbers, which may count milliseconds."""
        if self.dated == dated:
            return self.open_faults
        return {name: float(t / unix_scale(t)) for name, t in self.open_faults.items() if dated}

    def for_nodes(self, names: list[str]) -> Baseline | None:
        """The `Baseline` of these nodes, in their order. Some of them may be new."""
        if self.numbers is None:
            return None
        places = {name: place for place, name in enumerate(self.names)}
        chosen = np.array([places.get(name, -1) for name in names], dtype=np.int64)
        return from_arrays(self.numbers).select(chosen)


class SavedBaseline(msgspec.Struct, kw_only=True, frozen=True):
    """The whole file. It only holds together the site, any `Model`, and each `Baseline`."""

    format: Annotated[int, msgspec.Meta(ge=FORMAT)] = FORMAT
    site: Site
    model: Model | None
    quantities: dict[str, QuantityBaseline]

    def to_json(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"


class _Format1(msgspec.Struct):
    """It held one quantity."""

    format: Annotated[int, msgspec.Meta(ge=1)]
    names: list[str]
    angle: bool
    dated: bool
    reading: ReadOptions
    model: Model | None
    open_faults: dict[str, float]
    numbers: dict[str, Any]

    def migrated(self) -> SavedBaseline:
        how = self.reading
        if self.model:
            name = Formula(self.model.formula).response
            site = Site(reading=how, model=self.model.formula)
        else:
            name = name_of_columns(how.columns) if how.columns else how.value or ""
            quantity = Quantity(
                name=name,
                kind="angle" if self.angle else "measurement",
                columns=how.columns,
                value=None if how.columns else how.value,
            )
            site = Site(reading=replace(how, columns=(), value=None), quantities=[quantity])
        past = QuantityBaseline(
            names=self.names,
            dated=self.dated,
            open_faults=self.open_faults,
            faulty=list(self.open_faults),
            numbers=self.numbers,
        )
        return SavedBaseline(site=site, model=self.model, quantities={name: past})


def open_baseline(path: str | os.PathLike[str]) -> SavedBaseline:
    """Open `baseline.json`, or the folder that holds it. The file is untrusted.

    A `site.toml` in that folder is what the owner edits, so it overrides the saved site.
    """
    file = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise TruefuseError(f"{file}: no such file; --baseline takes the --out of an earlier check")
    with file.open("rb") as stream:
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES or sum(map(content.count, b",[{")) > MAX_VALUES:
        raise TruefuseError(f"{file} is too large to be a baseline")
    try:
        saved = _decoded(content, file)
    except NewerFormatError:
        raise
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise TruefuseError(
            f"{file} is damaged: {printable(str(error))}. Run `check` again without --baseline"
            if file.suffix == ".json"
            else f"{file} is not a baseline; --baseline takes the --out folder of an earlier check"
        ) from None
    if file.name == FILE_NAME and file.with_name(site_file.FILE_NAME).exists():
        return replace(saved, site=site_file.load_site(file.parent).over(saved.site))
    return saved


def _decoded(content: bytes, file: Path) -> SavedBaseline:
    version = msgspec.json.decode(content, type=Versioned).number
    refuse_newer(version, FORMAT, file)
    if version == FORMAT:
        saved = msgspec.json.decode(content, type=SavedBaseline)
    else:
        saved = msgspec.json.decode(content, type=_Format1).migrated()
    if not saved.quantities or not (saved.site.quantities or saved.model) or saved.site.amendments:
        raise ValueError("it does not say which columns to check")
    for past in saved.quantities.values():
        nodes = len(past.names if past.numbers is None else from_arrays(past.numbers).groups)
        if not nodes == len(past.names) == len(set(past.names)) > 0:
            raise ValueError("its list of nodes does not match what was learnt of them")
        if past.dated and not all(YEARS[0] < t < YEARS[1] for t in past.open_faults.values()):
            raise ValueError("the start of a fault is not a valid date")
    return replace(saved, model=saved.model and checked_model(saved.model))

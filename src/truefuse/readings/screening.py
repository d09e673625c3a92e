"""Skipping the rows that cannot be used, each with its reason."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.common.days import DAY
from truefuse.common.errors import TruefuseError
from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings import codes, columns
from truefuse.readings.assembly import Assembled, Needs, assemble
from truefuse.readings.clock import Clock
from truefuse.readings.ledger import Cause, Ledger, shown_reason
from truefuse.readings.tables.cells import Cells, Form
from truefuse.readings.tables.large import VALUE, Selection
from truefuse.readings.tables.layout import fold, is_value, looks_like_date
from truefuse.readings.tables.queries import check_condition, condition_columns
from truefuse.readings.tables.sources import Tables
from truefuse.readings.tables.table import CUT_OFF, TOO_LONG
from truefuse.readings.tables.times import read_as_unix, unix_ticks

MAX_BARE_LEVELS = 30  # more different texts are no categories, unless the formula says C(...)
EXCLUDED = "excluded by --where"
NO_PARTNER = "no partner in"


class Screened(NamedTuple):
    values: dict[str, Any]  # the response's columns and the inputs, for every row read
    ledger: Ledger
    present: Ints  # the nodes that have a row in the selection, usable or not
    has_reading: Bools
    clock: Clock
    how: ReadOptions
    notes: list[str]


def screen(
    tables: Tables,
    how: ReadOptions,
    outputs: Sequence[str],
    inputs: Sequence[str] = (),
    categories: Collection[str] = (),
    only: Selection | None = None,
    text_is_silence: bool = False,
) -> Screened:
    """Read the columns of a response and its inputs, of which some may be `categories`.

    With `text_is_silence`, text in the place of a reading is a sensor's failure, and no sign that
    the file was misread.
    """
    if how.field is not None and only is None:
        raise TruefuseError("--field does not go with a formula; choose the rows with --where")
    names = list(dict.fromkeys([*outputs, *inputs]))
    if how.node is None and not how.columns and not how.node_from_file:
        raise TruefuseError(
            "say what the nodes are: --node COLUMN if a column names the sensors, --columns "
            "PATTERN if each has its own column, or --node-from-file if each has its own file"
        )
    if how.columns and VALUE[0] not in map(fold, names):
        raise TruefuseError("with --columns the reading is called value, as in 'value ~ wind'")
    tested = condition_columns(how.where) if how.where else {}
    # The nodes' names are at hand, and need no reading as numbers.
    read = [name for name in tested if fold(name) != fold(how.node_name)]
    worded = [name for name in read if tested[name] and fold(name) not in map(fold, names)]
    log = assemble(
        tables, how, Needs(names, read, categories=[*categories, *worded], only=only or {})
    )
    screener = _Screener(log, text_is_silence)
    ledger, origin = screener.ledger, log.read.origin
    origin.response, origin.unit = outputs[0], "".join(log.cells[outputs[0]].units[:1])
    has_reading = log.cells[outputs[0]].forms != Form.MISSING
    _require_header(log, ledger.nodes.categories if how.columns else outputs)
    screener.skip_damaged()
    clock = screener.skip_untimed()
    ledger.skip(f"no value in {how.node_name}", ledger.nodes.codes < 0, Cause.LOST)

    coded = {}
    for name in dict.fromkeys([*names, *read]):
        if log.cells[name] is not log.time:
            coded[name] = screener.blank_declared(name)
            if name in names and name not in categories:
                response = None if name in outputs else log.cells[outputs[0]].values
                coded[name] |= screener.blank_found(name, response)
    undecided = screener.skip_excluded(tested, clock)
    in_selection = (
        ledger.nodes.codes[(ledger.reason == 0) & ~undecided]
        if ledger.skipped or tested
        else ledger.nodes.codes
    )
    for name, alone in log.unmatched.items():
        ledger.skip(f"{NO_PARTNER} {name}", alone, Cause.LOST)
        ledger.advice[f"{NO_PARTNER} {name}"] = (
            "use --where to keep only the times that the joined file covers"
        )
    values = {}
    for name in names:
        screener.skip_codes(name, coded.get(name, {}), clock)
        values[name] = screener.column(name, name in categories, name in inputs)
    for name in read:
        if not log.cells[name].is_mostly_text:
            screener.skip_text(name, log.cells[name], among=undecided)
    ledger.skip(EXCLUDED, undecided, Cause.WHERE)
    present = np.zeros(len(ledger.nodes.categories), dtype=bool)
    present[in_selection] = True
    return Screened(values, ledger, np.flatnonzero(present), has_reading, clock, log.how, log.notes)


def _require_header(log: Assembled, names_of_readings: Iterable[str]) -> None:
    """A date over the times and a number over the readings are a row of data."""
    dates = [name for name in log.how.time if looks_like_date(name)]
    if dates and any(map(is_value, names_of_readings)):
        raise TruefuseError(
            f"{log.read.origin.names[0]} has no header: {dates[0]!r} stands where the time "
            "column's name should be; add a first row that names the columns"
        )


def _node_values(nodes: "pd.Categorical[Any]") -> Any:
    """Numbered nodes can be compared as numbers, as in `sensor < 10`."""
    if all(name.isdecimal() and name == str(int(name[:15])) for name in nodes.categories):
        return np.array([*map(float, nodes.categories), np.nan])[nodes.codes]
    return np.asarray(nodes, dtype=object)


class _Screener:
    def __init__(self, log: Assembled, text_is_silence: bool) -> None:
        assert log.nodes is not None
        self.text_is_silence = text_is_silence
        self.log, self.notes, self.place = log, log.notes, log.read.origin.place
        self.ledger = Ledger(log.read.origin, log.nodes, log.time.values)

    def skip_damaged(self) -> None:
        self.ledger.advice[TOO_LONG] = "is a comma both the separator and the decimal mark?"
        for reason, found in self.log.read.damaged.items():
            rows = self.ledger.skip(reason, found, Cause.LOST)
            if reason == CUT_OFF:
                lines = list(dict.fromkeys(map(self.place, rows[:100])))
                self.notes += [f"The last line is cut off: {line}." for line in lines[:10]]
            elif len(rows):
                self.notes.append(f"{_rows(rows)} {reason}; the first: {self.place(rows[0])}.")

    def skip_untimed(self) -> Clock:
        cells, name = self.log.time, " and ".join(self.log.how.time) or "the time"
        if cells.is_mostly_text:
            row = int(np.argmax(cells.is_text))
            raise TruefuseError(
                f"{self.place(row)}: {cells.text_at(row)!r} in column {name!r} is "
                "neither a number nor a date such as 2024-03-15 10:20 or 15/03/2024 10:20"
            )
        dated = cells.is_dated
        self._refuse_hours_without_days(name, cells)
        self.skip_text(name, cells, "not a time")
        self.ledger.skip(f"no value in {name}", ~np.isfinite(cells.values), Cause.LOST)
        kind = "a number among the dates" if dated else "a date among the numbers"
        odd_rows = self.ledger.skip(
            f"{kind} of {name}", (cells.forms >= Form.DATE) != dated, Cause.LOST
        )
        if len(odd_rows):
            self.notes.append(f"{_rows(odd_rows)} {kind}; the first: {self.place(odd_rows[0])}.")
            cells.blank(odd_rows)
            self.ledger.times = cells.values
        local, zoned = np.count_nonzero(cells.forms == Form.LOCAL_DATE), Form.DATE in cells.forms
        if local and zoned:
            self.notes.append(
                f"{local:,} times lack the UTC offset that others have, so they are taken as UTC. "
                "If they are local times, give --timezone."
            )
        if ticks := unix_ticks(cells):
            # The column itself keeps its numbers, for the formula and for --where.
            read_as_unix(moments := replace(cells, forms=cells.forms.copy()))
            self.ledger.times = moments.values
            self.ledger.skip(f"no value in {name}", np.isnan(moments.values), Cause.LOST)
            return Clock(True, "UTC", ticks)
        return Clock(dated, (self.log.how.timezone or "UTC" * zoned) if dated else "")

    def blank_declared(self, name: str) -> dict[str, Ints]:
        return codes.blank_declared(
            self.log.cells[name], self.log.how.missing, self.ledger.origin.marks[0]
        )

    def blank_found(self, name: str, response: Floats | None) -> dict[str, Ints]:
        """Empty the cells that turn out to hold a code, and return the rows of each."""
        cells, ledger, found = self.log.cells[name], self.ledger, {}
        for value in codes.find_codes(cells.values, ledger.times, ledger.nodes.codes, response):
            found[codes.format_code(value)] = rows = np.flatnonzero(cells.values == value)
            cells.blank(rows)
        return found

    def skip_codes(self, name: str, found: dict[str, Ints], clock: Clock) -> None:
        for code, coded in found.items():
            rows = self.ledger.skip(f"code {code} in {name}", coded, Cause.CODE)
            if len(rows) and code not in self.log.how.missing:
                nodes = self.ledger.nodes.categories[np.unique(self.ledger.nodes.codes[rows])]
                whose = ", ".join(nodes) if len(nodes) <= 3 else f"{len(nodes):,} nodes"
                times = self.ledger.times[rows]
                what = shown_reason(f"{code} in {name}")
                self.notes.append(
                    f"{what} is taken as a code for no reading: it lies far outside the "
                    f"rest, in {len(rows):,} rows of {whose} from {clock.short(times.min())} to "
                    f"{clock.short(times.max())}."
                )

    def skip_excluded(self, tested: Collection[str], clock: Clock) -> Bools:
        """Returns the rows for which a missing value leaves the condition undecided."""
        how, nodes = self.log.how, self.ledger.nodes
        if not how.where:
            return np.zeros(len(nodes), dtype=bool)
        table = {
            name: _node_values(nodes)
            if fold(name) == fold(how.node_name)
            else columns.for_condition(self.log.cells[name])
            for name in tested
        }
        frame = pd.DataFrame(table or {"_": 0}, index=pd.RangeIndex(len(nodes)), copy=False)
        chosen, undecided = check_condition(how.where, frame, str(clock.zone))
        self.ledger.skip(EXCLUDED, ~chosen & ~undecided, Cause.WHERE)
        return undecided

    def column(self, name: str, is_category: bool, is_input: bool) -> Any:
        cells = self.log.cells[name]
        only_text = (
            bool(cells.texts) and cells.is_text.any() and not np.isfinite(cells.values).any()
        )
        # 1A and 2B are names, but 12 °C and 55 °F are measures.
        measures = cells.units and all(re.search(r"\d[ °%]", text) for text in cells.texts)
        few_names = only_text and not measures and len(cells.texts) <= MAX_BARE_LEVELS
        if is_category or (is_input and few_names):
            categories = columns.as_categories(cells)
            self.ledger.skip(f"no value in {name}", categories.codes < 0, Cause.NO_VALUE)
            return categories
        if len(cells.units) > 1:
            self._refuse_mixed_units(name, cells)
        if only_text and not self.text_is_silence:
            row = int(np.argmax(cells.is_text))
            raise TruefuseError(
                f"{self.place(row)}: column {name!r} holds no numbers, "
                f"only text such as {cells.text_at(row)!r}"
            )
        if not np.isfinite(cells.values).all():
            self.skip_text(
                name, cells, cause=Cause.NO_VALUE if self.text_is_silence else Cause.LOST
            )
            self.ledger.skip(f"no value in {name}", np.isnan(cells.values), Cause.NO_VALUE)
            self.ledger.skip(f"infinite value in {name}", np.isinf(cells.values), Cause.NO_VALUE)
        return cells.values

    def skip_text(
        self,
        name: str,
        cells: Cells,
        what: str = "not a number",
        among: Any = True,
        cause: Cause = Cause.LOST,
    ) -> None:
        reason = f"text in {name}"
        if cells.texts and len(rows := self.ledger.skip(reason, cells.is_text & among, cause)):
            example = cells.text_at(rows[0])
            self.notes.append(
                f"{_rows(rows)} {shown_reason(reason)} that is {what}, such as {example!r} "
                f"({self.place(rows[0])})."
            )
            self.ledger.advice[reason] = f"if {example!r} means no reading, give it as --missing"

    def _refuse_hours_without_days(self, name: str, cells: Cells) -> None:
        """23:50 and then 00:00 are hours of two days, and no elapsed times."""
        if Form.ELAPSED not in cells.forms or np.nanmax(cells.values) > DAY:
            return
        rows = np.argsort(self.ledger.nodes.codes, kind="stable")
        steps = np.diff(cells.values[rows]) * (np.diff(self.ledger.nodes.codes[rows]) == 0)
        onward = np.nansum(np.sign(steps))
        back = np.flatnonzero(steps * np.sign(onward) < -DAY / 2)
        if len(back) and abs(onward) > np.count_nonzero(steps) / 2:
            raise TruefuseError(
                f"{self.place(rows[back[0] + 1])}: the hours in {name!r} pass midnight; "
                "give the column of days too, as in --time DAY --time HOUR"
            )

    def _refuse_mixed_units(self, name: str, cells: Cells) -> None:
        units = [repr(unit) if unit else "numbers with none" for unit in cells.units[:5]]
        raise TruefuseError(
            f"{self.place(cells.odd_unit_row)}: column {name!r} mixes units: "
            f"{', '.join(units[:-1])} and {units[-1]}; "
            "convert them to one unit, or write C(...) in the formula if they are categories"
        )


def _rows(rows: Ints) -> str:
    return "1 row has" if len(rows) == 1 else f"{len(rows):,} rows have"

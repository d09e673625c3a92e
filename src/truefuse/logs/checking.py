"""`check`: which sensors are wrong, since when, and at what cost."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace as changed
from pathlib import Path
from typing import Any

import pandas as pd
from msgspec.structs import replace

from truefuse.common.errors import TruefuseError
from truefuse.fleet.findings.frozen import with_frozen_records
from truefuse.fleet.findings.grid import grid_of_log, grid_of_readings
from truefuse.fleet.owner.inventory import faults_of
from truefuse.fleet.owner.knowledge import Knowledge
from truefuse.fleet.owner.note_file import gather_notes
from truefuse.fleet.owner.notes import EVERY_NODE, Note, review
from truefuse.fleet.owner.site import Site, chosen_by
from truefuse.fleet.owner.site_file import load_site
from truefuse.fleet.owner.site_options import OwnerOptions
from truefuse.logs.baseline import SavedBaseline, open_baseline
from truefuse.logs.check_result import CheckResult as CheckResult
from truefuse.logs.judging import Checked, QuantityChecker, UnknownNodesError
from truefuse.logs.mistyped import require_named, require_nodes
from truefuse.logs.planning import CheckPlan, make_plan
from truefuse.readings.quantities import read_quantities
from truefuse.readings.quantity import CHECKED_KINDS, Quantity
from truefuse.readings.reading import read_log
from truefuse.readings.rounds import Readings
from truefuse.readings.tables.layout import positions
from truefuse.readings.tables.sources import Tables
from truefuse.readings.tables.table import all_columns

Place = str | os.PathLike[str]


def check(
    table: Tables,
    *,
    model: str | None = None,
    angle: bool = False,
    baseline: Place | CheckResult | None = None,
    site: Place | None = None,
    tolerance: Any = None,
    limits: Any = None,
    hold: Any = None,
    group: Any = None,
    notes_in: Place | None = None,
    progress: Callable[[float], None] = lambda share: None,
    **options: Any,
) -> CheckResult:
    """Say which sensors of a site are wrong, since when, and at what cost.

    Args:
        table: A data frame, or the paths of files.
        model: A formula that all sound nodes follow, as for `fit`. Without one, each node is
            compared with its peers.
        angle: Whether the readings are degrees that wrap at 360.
        baseline: The `--out` folder of an earlier check, or its result. It remembers how the log
            was read, and what the owner knows.
        site: A `site.toml`. The other keywords win over it.
        tolerance: Such as `0.5` or `"2%"`. With several quantities, a dict by quantity.
        limits: Such as `":8"` or `(2, 8)`; or a dict by quantity.
        hold: How long a reading must stay outside the limits, such as `"30min"`; or a dict.
        group: Each group's name → the names or patterns of nodes that are each other's peers.
        notes_in: A folder whose notes count, beside those of the baseline.
        progress: Called after each quantity, with its share of them all.
        **options: The reading options: `columns` for a wide table, or `value` (one or a list) and
            `node` for a long one; `time`, `where` and the others of `ReadOptions`. Without them,
            every quantity of the log is checked.

    Raises:
        TruefuseError: For bad input. A quantity that cannot be checked is in `left_out` instead,
            unless none can.
    """
    if not isinstance(table, pd.DataFrame | str | os.PathLike):
        table = list(table)
    options = {name: given for name, given in options.items() if given is not None}
    owner = OwnerOptions(tolerance, limits, hold, group)
    owner.check()
    saved, notes = _earlier(baseline, notes_in)
    known = saved.site if saved else Site()
    known = known if site is None else load_site(site).over(known)
    formula, before = model or known.model, saved and saved.model and saved.model.formula
    if angle and formula:
        raise TruefuseError("give --angle or --model, not both: a formula does not wrap at 360")
    angles = [quantity for quantity in known.quantities if quantity.kind == "angle"]
    if saved and (formula != before or (angle and not angles)):
        raise TruefuseError(
            "the baseline was made with another --model or --angle; leave out either option"
        )

    checker = QuantityChecker(saved, notes, narrowed=bool(options.keys() & {"columns", "where"}))
    if formula:
        result = _with_formula(table, formula, known, owner, checker, options)
    else:
        plan = make_plan(table, known, saved, angle, options)
        result = _every_quantity(plan, known, owner, checker, progress)
    require_nodes(result.checked, known, Knowledge.of(group=group), checker)
    if saved and "where" in options:  # It is for this export, and would leave later ones unchecked.
        reading = replace(result.site.reading, where=known.reading.where)
        result.site = replace(result.site, reading=reading)
    _apply_notes(result, notes)
    return result


def _earlier(
    baseline: Place | CheckResult | None, notes_in: Place | None
) -> tuple[SavedBaseline | None, list[Note]]:
    folder = None if notes_in is None else Path(notes_in)
    if baseline is None:
        return None, gather_notes(folder)
    if not isinstance(baseline, CheckResult):
        path = Path(baseline)
        return open_baseline(path), gather_notes(path if path.is_dir() else path.parent, folder)
    if (saved := baseline.baseline) is None:
        raise TruefuseError("that check had too few rows to be a baseline")
    return saved, [*baseline.owner_notes, *gather_notes(folder)]


def _every_quantity(
    plan: CheckPlan,
    site: Site,
    owner: OwnerOptions,
    checker: QuantityChecker,
    progress: Callable[[float], None],
) -> CheckResult:
    wanted = [quantity for quantity in plan.quantities if quantity.kind in CHECKED_KINDS]
    if not wanted:
        raise TruefuseError(
            "there is nothing to check: no quantity in site.toml is a measurement, angle or total"
        )
    given, remarks = owner.by_quantity(wanted, site.knowledge)
    devices = {node: device for device, nodes in plan.devices.items() for node in nodes}
    checked, planned = list[Checked](), list[str]()
    failed = {own.name: "the log has none of its sensors" for own in wanted}
    for name, quantity, log in _read(plan, site, against=checker.saved is not None):
        try:
            if isinstance(log, Readings):
                grid = grid_of_readings(log, quantity, devices)
                checked.append(checker(grid, quantity, site.knows(quantity.name), given[name]))
                planned.append(name)
                del failed[name]
            else:
                failed[name] = str(log)
        except UnknownNodesError as error:
            failed[name] = str(error)
        progress(1 / len(wanted))
    if failed and not any(own.findings.grid.log.ledger.counts()["used"] for own in checked):
        name, reason = next(iter(failed.items()))
        raise TruefuseError(f"{name}: {reason}" if wanted[1:] else reason)

    for at, grid in with_frozen_records([own.findings for own in checked]):
        quantity = checked[at].quantity
        checked[at] = checker(grid, quantity, site.knows(quantity.name), given[planned[at]])

    left_out = {own.name: f"its kind is {own.kind}" for own in plan.quantities if own not in wanted}
    used = _site_used(plan, site, checked, given)
    notes = [*plan.remarks, *remarks, *_remarks(checked)]
    left_out = failed | left_out | plan.left_out
    asked = {own.name for own in (wanted if plan.chosen else site.quantities)}
    missed = [name for name in failed if name in asked and not checker.has_retired(name)]
    return CheckResult(
        checked, used, left_out, notes, against=checker.saved, failed=list(failed), missed=missed
    )


def _site_used(
    plan: CheckPlan, site: Site, checked: list[Checked], given: dict[str, Knowledge]
) -> Site:
    """Quantities of the site that were not checked this time stay in it."""
    partly = plan.chosen and bool(site.quantities)
    quantities = {own.name: own for own in (site.quantities if partly else plan.quantities)}
    quantities |= {own.quantity.name: own.quantity for own in checked}
    knowledge = {
        name: replace(given.get(name, Knowledge()), groups={}).over(site.knows(name))
        for name in quantities
    }
    real = {name for own in checked for name in own.findings.grid.names}.union(
        *site.devices.values()
    )
    devices = {device: [n for n in nodes if n in real] for device, nodes in plan.devices.items()}
    return Site(
        reading=replace(checked[0].findings.grid.log.how, columns=(), value=None).saved(),
        quantities=list(quantities.values()),
        knowledge=knowledge | {own.quantity.name: own.knowledge for own in checked},
        find_others=site.find_others if site.quantities else not plan.chosen,
        devices={device: nodes for device, nodes in devices.items() if nodes},
        left_out=site.left_out if partly else plan.left_out,
    )


def _read(
    plan: CheckPlan, site: Site, against: bool
) -> Iterator[tuple[str, Quantity, Readings | TruefuseError]]:
    """Each quantity's name in the plan, the quantity, and its readings. If an option selects a
    quantity that the site already has, it keeps the site's name and kind."""
    sole = _renamed(plan, site) if against and plan.chosen else None
    for planned, log in read_quantities(plan.tables, plan.how, plan.quantities):
        quantity = planned
        columns = chosen_by(planned.columns, all_columns(plan.tables.tables)) if plan.chosen else []
        if plan.chosen and (own := site.like(planned, columns) or sole):
            quantity = replace(planned, name=own.name, kind=own.kind, on_change=own.on_change)
            if (own.kind, own.on_change) != (planned.kind, planned.on_change):
                _, log = next(read_quantities(plan.tables, plan.how, [quantity]), (None, log))
            if columns and chosen_by(own.columns, columns) == columns:
                quantity = own  # These are some of its columns, and the others stay in it.
        if plan.chosen and not against and isinstance(log, Readings):
            log = _only_text(log) or log
        yield planned.name, quantity, log


def _only_text(log: Readings) -> TruefuseError | None:
    """Unless a baseline shows that it once held numbers, a column of text was chosen by mistake."""
    advice = log.ledger.advice.get(f"text in {log.response}")
    if not advice or log.ledger.counts()["used"]:
        return None
    chosen = "--columns" if log.how.columns else f"--value {log.response!r}"
    return TruefuseError(
        f"{chosen} selects text and no numbers; choose another column, or {advice}"
    )


def _renamed(plan: CheckPlan, site: Site) -> Quantity | None:
    """A baseline's only quantity, if the only one that was chosen now stands in its place."""
    if len(site.quantities) != 1 or len(plan.quantities) != 1:
        return None
    value = site.quantities[0].value
    return (
        None if value and positions(value, all_columns(plan.tables.tables)) else site.quantities[0]
    )


def _with_formula(
    table: Tables,
    formula: str,
    site: Site,
    owner: OwnerOptions,
    checker: QuantityChecker,
    options: Any,
) -> CheckResult:
    from truefuse.logs.fitting import fit_log

    if isinstance(values := options.get("value"), list | tuple):
        if values[1:]:
            raise TruefuseError("a --model has one response, so give at most one --value")
        options = options | {"value": next(iter(values), None)}
    how = site.reading.restored(table, **options)
    if checker.saved and (model := checker.saved.model):
        log, predicted = model.apply(table, how)
        grid, doubt, notes = grid_of_log(log, predicted), None, []
        name = next(iter(checker.saved.quantities))
    else:
        fitted = fit_log(read_log(table, formula, how, align=True))
        model, found = fitted.model, fitted.findings
        assert found.predicted is not None
        grid, doubt, predicted, name = found.grid, found.doubt, found.predicted, found.grid.quantity
        notes = [note for note in fitted.notes if note not in found.notes]
    quantity = Quantity(name=name)
    require_named(site, [quantity, *site.quantities], strict=True)
    devices = {node: device for device, nodes in site.devices.items() for node in nodes}
    given = owner.by_quantity([quantity], site.knowledge)[0][name]
    grid = changed(grid, name=name, devices=devices)
    checked = checker(grid, quantity, site.knows(name), given, predicted, doubt)
    used = Site(
        reading=grid.log.how.saved(),
        model=formula,
        knowledge={name: checked.knowledge},
        devices=site.devices,
    )
    notes = list(dict.fromkeys([*notes, *checked.remarks]))
    return CheckResult([checked], used, {}, notes, model, checker.saved)


def _remarks(checked: list[Checked]) -> list[str]:
    """The quantities' remarks. One that holds for only some of them starts with their names."""
    about: dict[str, list[str]] = {}
    for own in checked:
        for remark in dict.fromkeys(own.remarks):
            about.setdefault(remark, []).append(own.quantity.name)
    return [
        f"{', '.join(names)}: " * (len(names) < len(checked)) + remark
        for remark, names in about.items()
    ]


def _apply_notes(result: CheckResult, notes: Sequence[Note]) -> None:
    parts = [own.findings for own in result.checked]
    result.faults = [
        fault
        for part in parts
        for fault in faults_of(part.grid.quantity, part.grid.names, part.grid.fleet, part.diagnosis)
    ]
    first, last = min(p.grid.times[0] for p in parts), max(p.grid.times[-1] for p in parts)
    names = [part.grid.quantity for part in parts]
    judged = {
        (part.grid.quantity, name)
        for part in parts
        for node, (name, verdict) in enumerate(part.verdicts.items())
        if verdict != "unknown"
        or node in part.retired
        or part.diagnosis.verdicts[node].reason == "alone"
    }
    judged |= {(name, EVERY_NODE) for name in names}
    result.owner_notes, covered = review(
        notes, result.faults, names, float(first), float(last), judged
    )
    for part in parts:
        quantity = part.grid.quantity
        part.known = {at for at, node in enumerate(part.grid.names) if (quantity, node) in covered}
        part.known_outage = (quantity, EVERY_NODE) in covered

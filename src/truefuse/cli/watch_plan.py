"""Which quantities `watch` follows, from its options, a site and a baseline."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.common.notices import Notices
from truefuse.fleet.owner.knowledge import for_diagnosis
from truefuse.fleet.owner.site import Site
from truefuse.fleet.owner.site_file import load_site
from truefuse.fleet.owner.site_options import OwnerOptions
from truefuse.fleet.watch.model import Predictor
from truefuse.fleet.watch.quantities import CheckedPast, Followed
from truefuse.formula import Formula
from truefuse.readings.quantity import Quantity, name_of_columns
from truefuse.readings.streams.selection import Selection
from truefuse.readings.tables.large import VALUE
from truefuse.readings.tables.layout import fold

if TYPE_CHECKING:
    from truefuse.logs.baseline import SavedBaseline

MOST_QUANTITIES = 100


def plan_watch(
    asked: Selection,
    values: Sequence[str],
    angle: bool,
    owner: OwnerOptions,
    saved: "SavedBaseline | None",
    site_file: Path | None,
    on_lines: bool,
    notices: Notices,
) -> tuple[Followed, ...]:
    """A site also says how its log was read, which holds `on_lines` but not for payloads."""
    site = saved.site if saved else Site()
    site = load_site(site_file).over(site) if site_file else site
    if site.model and not (saved and saved.model):
        raise TruefuseError("the site has a formula, so give the --baseline that has fitted it")
    if asked.columns and values:
        raise TruefuseError("give --columns or --value, not both")
    if where := site.reading.where:
        notices.warn("where", f"the check took only rows where {where}, but every one is judged")
    asked = _read_as(asked, site, values, on_lines)
    if saved and saved.model:
        chosen = [_with_formula(asked, values, saved)]
    else:
        chosen = _chosen(asked, list(dict.fromkeys(values)), site, on_lines, notices)
    if len(chosen) > MOST_QUANTITIES:
        raise TruefuseError(f"one watch follows at most {MOST_QUANTITIES} quantities")
    names = [quantity.name for quantity, _ in chosen]
    if len(set(names)) < len(names):
        raise TruefuseError("two of the --value options are the same quantity")
    named = {own.name for own in site.quantities} | set(names)
    # One site may serve several watches, so a stray name is a slip only if a quantity has no entry.
    unmet = [name for name in names if name not in site.knowledge]
    if unmet and (strays := [name for name in site.knowledge if name not in named]):
        raise TruefuseError(f"the site: {unknown_name('quantity', unmet[0], strays)}")
    given, remarks = owner.by_quantity([quantity for quantity, _ in chosen], site.knowledge)
    for remark in remarks:
        notices.tell(f"note: {remark}")
    followed = []
    for quantity, selection in chosen:
        knowledge = given[quantity.name].over(site.knows(quantity.name))
        for_diagnosis(
            knowledge, [], quantity.name, [], True, 0
        )  # A slip must not wait for a round.
        wraps, past = (
            angle or quantity.kind == "angle",
            _past(saved, quantity.name) if saved else None,
        )
        followed.append(
            Followed(quantity.name, selection, wraps, quantity.on_change, knowledge, past)
        )
    if saved and not any(own.past for own in followed):
        raise TruefuseError(f"the baseline has learnt nothing of {names[0]!r}")
    return tuple(followed)


def _read_as(asked: Selection, site: Site, values: Sequence[str], on_lines: bool) -> Selection:
    how = site.reading
    asked = replace(asked, missing=(*asked.missing, *how.missing))
    if not on_lines:
        return asked
    settled = {
        name: getattr(asked, name) or getattr(how, name)
        for name in ("timezone", "decimal", "date_order")
    }
    return replace(
        asked,
        node=asked.node or (None if asked.columns else how.node),
        columns=asked.columns or (() if values or asked.node else how.columns),
        encoding=how.encoding if asked.encoding == "utf-8" else asked.encoding,
        usual_time=how.time,
        **settled,
    )


def _with_formula(
    asked: Selection, values: Sequence[str], saved: "SavedBaseline"
) -> tuple[Quantity, Selection]:
    if values[1:]:
        raise TruefuseError("the baseline's formula has one response, so give at most one --value")
    prediction = _predictor(saved)
    assert saved.model and prediction
    value = None if asked.columns else next(iter(values), prediction.column)
    own = replace(
        asked, value=value, inputs=prediction.inputs, categories=tuple(saved.model.levels)
    )
    return Quantity(name=next(iter(saved.quantities))), own


def _chosen(
    asked: Selection, values: list[str], site: Site, on_lines: bool, notices: Notices
) -> list[tuple[Quantity, Selection]]:
    known = [own for own in site.quantities if own.kind not in ("status", "index")]
    # Without a word from the user, payloads are read as they come; a log's columns are not theirs.
    if (
        values
        or asked.columns
        or not known
        or (len(known) == 1 and ((asked.node and known[0].columns) or not on_lines))
    ):
        wanted = [_named(value, asked, site, len(values) < 2, on_lines) for value in values or [""]]
        if totals := [quantity.name for quantity, _ in wanted if quantity.kind == "total"]:
            raise TruefuseError(f"{totals[0]!r} is a running total, which only `check` can judge")
        return wanted
    found = [(own, _located(own, asked, site)) for own in known if own.kind != "total"]
    for own in known:
        if own.kind == "total":
            text = f"{own.name!r} is a running total, which only `check` can judge"
            if not found:
                raise TruefuseError(text)
            notices.warn("total", text)
    return found


def _named(
    value: str, asked: Selection, site: Site, sole: bool, on_lines: bool
) -> tuple[Quantity, Selection]:
    """The quantity of a `--value`, or of the `--columns`; as the site has it, if it does."""
    name = value or (name_of_columns(asked.columns) if asked.columns else VALUE[0])
    selection = replace(asked, value=value or None)
    known = [own for own in site.quantities if own.kind not in ("status", "index")]
    for own in known:
        if value and fold(value) == fold(own.name) and on_lines:
            return own, _located(own, asked, site)
    for own in known:
        if (
            fold(name) in map(fold, [own.name, own.value or ""])
            or asked.columns == own.columns != ()
        ):
            return own, selection
    if sole and len(known) == 1:
        return known[0], selection
    if known:
        raise unknown_name("quantity", name, [own.name for own in known])
    names = [own for own in site.knowledge if fold(own) == fold(name)]
    if sole and not value and len(site.knowledge) == 1:
        names = list(site.knowledge)
    return site.amended(Quantity(name=next(iter(names), name))), selection


def _located(quantity: Quantity, asked: Selection, site: Site) -> Selection:
    column = site.reading.field
    return replace(
        asked,
        columns=quantity.columns,
        value=quantity.value,
        nodes=quantity.nodes,
        field=(column, quantity.field) if column and quantity.field is not None else None,
    )


def _predictor(saved: "SavedBaseline") -> Predictor | None:
    if not saved.model:
        return None
    formula = Formula(saved.model.formula, saved.model.formula_state)
    coefficients = np.array(list(saved.model.coefficients.values()))
    return Predictor(formula, coefficients, formula.outputs[0])


def _past(saved: "SavedBaseline", quantity: str) -> CheckedPast | None:
    past = saved.quantities.get(quantity)
    baseline = past.for_nodes(past.names) if past else None
    return CheckedPast(past.names, baseline, _predictor(saved)) if past and baseline else None

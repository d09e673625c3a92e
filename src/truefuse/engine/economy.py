"""Rewrites a round's stages to do less work, with exactly the same results.

That is valid only if every node runs, and nothing else touches the tables within a round.
"""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial

from truefuse.engine.tables import Stage, Table, Write
from truefuse.maths import Op, Value
from truefuse.maths.ops import REDUCTIONS
from truefuse.maths.value import ancestors

WORTH_STORING = 5  # operations; fewer cost less than a store and a load


def without_unread(stages: list[Stage], memories: Iterable[Table]) -> list[Stage]:
    """Leave out the updates of memories on which no other table depends."""
    unread, writes = set(memories), [write for stage in stages for write in stage]
    wanted = [value for table, value in writes if table not in unread]
    while wanted:
        read = unread & {value.detail[0] for value in ancestors(wanted) if value.op is Op.READ}
        wanted = [value for table, value in writes if table in read]
        unread -= read
    kept = ([write for write in stage if write.table not in unread] for stage in stages)
    return [stage for stage in kept if stage]


def kept_by_senders(stages: list[Stage], memories: Iterable[Table]) -> list[Stage]:
    """Store a link's memory at the sender, if it depends only on what the sender sends.

    An earlier stage updates it, and computes whatever else is the same for all the receivers.
    """
    writes = Counter(table for stage in stages for table, _ in stage)
    possible = {table for table in memories if table.scope == "link" and writes[table] == 1}
    homes: dict[Table, Table] = {}
    result: list[Stage] = []
    for stage in stages:
        values = ancestors(value for _, value in stage)
        moved, senders = _senders_memories(stage, values, possible)
        if not moved:
            result.append(stage)
            continue
        homes |= {table: Table("node", table.shape) for table in moved}
        there = _at_the_sender([value for value in values if id(value) in senders], homes)
        rest = [write for write in stage if write.table not in moved]
        ahead = [Write(homes[table], there[id(value)]) for table, value in stage if table in moved]
        reads = {}
        for value in _outermost(rest, values, senders):
            if value.per_link and (value.op is not Op.READ or value.detail[0] in moved):
                ahead.append(Write(table := Table("node", value.shape), there[id(value)]))
                reads[id(value)] = table.across()
        result += [ahead, _rewritten(rest, values, reads)]
    return [_reading_across(stage, homes) for stage in result if stage] if homes else stages


def economise(stages: list[Stage]) -> list[Stage]:
    """Precompute two kinds of value, in short stages, which pipeline better.

    One is a link's number that several stages need, such as its error. The other depends on the
    sender alone, such as whether its φ is finite.
    """
    values = [ancestors(value for _, value in stage) for stage in stages]
    names = _names(stages, values)
    uses = Counter(name for own in names for name in set(own.values()))
    shared: dict[int, Table] = {}
    result: list[Stage] = []
    for stage, its_values, own in zip(stages, values, names, strict=True):
        ahead, reads = [], {}
        repeated = {key for key, name in own.items() if uses[name] > 1}
        there = _at_the_sender(_made_of(its_values, _is_the_sender_s), {})
        for value in _largest(stage, its_values, repeated | there.keys()):
            if id(value) in there:
                ahead.append(Write(table := Table("node"), there[id(value)]))
                reads[id(value)] = table.across()
                continue
            if (name := own[id(value)]) not in shared:
                shared[name] = Table("link")
                ahead.append(Write(shared[name], value))
            reads[id(value)] = shared[name].here()
        result += [ahead, _rewritten(stage, its_values, reads)] if reads else [stage]
    return [stage for stage in result if stage]


def _names(stages: list[Stage], values: list[list[Value]]) -> list[dict[int, int]]:
    """For each stage, numbers by `id`. Equal expressions of unchanged tables get the same one."""
    known: dict[Hashable, int] = {}
    versions: Counter[Table] = Counter()
    names: list[dict[int, int]] = [{} for _ in stages]
    for stage, its_values, own in zip(stages, values, names, strict=True):
        for value in _made_of(its_values, lambda value: value.op not in REDUCTIONS):
            detail = id(value) if value.op in (Op.CONSTANT, Op.GATHER) else value.detail
            version = versions[value.detail[0]] if value.op is Op.READ else 0
            args = tuple(own[id(arg)] for arg in value.args)
            key = value.op, args, value.shape, value.per_link, detail, version
            own[id(value)] = known.setdefault(key, len(known))
        versions.update(table for table, _ in stage)
    return names


def _senders_memories(
    stage: Stage, values: list[Value], possible: set[Table]
) -> tuple[list[Table], set[int]]:
    """The memories that depend only on what was sent or on each other, and all such values."""
    found = [table for table, _ in stage if table in possible]
    while True:
        senders = set(map(id, _made_of(values, partial(_is_the_sender_s, also=found))))
        left = [table for table, value in stage if table in found and id(value) in senders]
        if left == found:
            return found, senders
        found = left


def _is_the_sender_s(value: Value, also: Container[Table] = ()) -> bool:
    if value.op is Op.READ:
        return value.detail[1] == "neighbour" or value.detail[0] in also
    return value.op is not Op.INDEX and value.op not in REDUCTIONS


def _made_of(values: list[Value], allowed: Callable[[Value], bool]) -> list[Value]:
    """The values that are allowed, and are computed only from allowed values."""
    found: dict[int, Value] = {}
    for value in values if any(value.per_link for value in values) else ():
        if allowed(value) and all(id(arg) in found for arg in value.args):
            found[id(value)] = value
    return list(found.values())


def _largest(stage: Stage, values: list[Value], among: Container[int]) -> list[Value]:
    """The links' numbers among these that are worth storing, and not just parts of another."""
    worth = {
        id(value)
        for value in values
        if id(value) in among and value.per_link and not value.shape
        if sum(map(_operations, ancestors([value]))) >= WORTH_STORING
    }
    return _outermost(stage, values, worth)


def _outermost(stage: Stage, values: list[Value], among: Container[int]) -> list[Value]:
    """Those of these values that the stage needs other than through another of them."""
    found, needed = [], {id(value) for _, value in stage}
    for value in reversed(values):
        if id(value) in needed and id(value) in among:
            found.append(value)
        elif id(value) in needed:
            needed.update(map(id, value.args))
    return found


def _operations(value: Value) -> int:
    if value.op in (Op.DOT, Op.FOLD):
        return sum(arg.size for arg in value.args)
    return value.size * bool(value.args and value.per_link and value.op is not Op.STRIDED)


def _at_the_sender(values: list[Value], homes: Mapping[Table, Table]) -> dict[int, Value]:
    """These values by `id`, as the sender computes them."""
    new: dict[int, Value] = {}
    for value in values:
        if value.op is Op.READ:
            new[id(value)] = homes.get(value.detail[0], value.detail[0]).here()
        else:
            args = tuple(new[id(arg)] for arg in value.args)
            new[id(value)] = replace(value, args=args, per_link=False)
    return new


def _reading_across(stage: Stage, homes: Mapping[Table, Table]) -> Stage:
    values = ancestors(value for _, value in stage)
    reads = [value for value in values if value.op is Op.READ and value.detail[0] in homes]
    return _rewritten(stage, values, {id(read): homes[read.detail[0]].across() for read in reads})


def _rewritten(stage: Stage, values: list[Value], changes: dict[int, Value]) -> Stage:
    new = dict(changes)
    for value in values:
        if id(value) not in new and any(id(arg) in new for arg in value.args):
            new[id(value)] = replace(value, args=tuple(new.get(id(a), a) for a in value.args))
    return [Write(table, new.get(id(value), value)) for table, value in stage]

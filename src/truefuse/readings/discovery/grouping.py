"""Which sensors measure the same thing.

Names come first, because a failed sensor resembles the others only by name. Readings decide which
part of a name is the quantity, and join sensors whose names have nothing in common. Sensors of one
quantity that stand in different places are left for the diagnosis to tell apart.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from truefuse.common.arrays import Bools, Floats
from truefuse.readings.discovery.kinds import kind_of, own_kind
from truefuse.readings.discovery.names import measure_of
from truefuse.readings.discovery.series import Series, sample_times_of, similarity, typical
from truefuse.readings.quantity import CHECKED_KINDS, Kind

Group = list[Series]
Item = TypeVar("Item")

ENOUGH = 3  # sensors, for a group to stand by itself
MOST_COMPARED = 1500  # differently named columns; the time grows with their square
MOST_OF_A_NUMBER = 40
ENDS = 3  # letters


def group_series(series: Sequence[Series]) -> list[Group]:
    """In the order of the log."""
    sample_times = sample_times_of(series)
    _inherit_units(series)
    same_form = _by(series, lambda one: (one.name.form, one.unit))
    families = [part for family in same_form for part in _split(family, sample_times)]
    _recognise_failed(families)
    kinds = [kind_of(family, family[0].name).kind for family in families]
    readings = [f for f, kind in zip(families, kinds, strict=True) if kind in CHECKED_KINDS]
    checked = [kind for kind in kinds if kind in CHECKED_KINDS][:MOST_COMPARED]
    groups = [f for f, kind in zip(families, kinds, strict=True) if kind not in CHECKED_KINDS]
    groups += readings[MOST_COMPARED:]
    if readings:
        groups += _Joiner(readings[:MOST_COMPARED], checked, sample_times).groups()
    order = {id(one): at for at, one in enumerate(series)}
    groups = [sorted(group, key=lambda one: order[id(one)]) for group in groups]
    return sorted(groups, key=lambda group: order[id(group[0])])


def _inherit_units(series: Sequence[Series]) -> None:
    """A column with no readings has no unit written beside them."""
    units: dict[Hashable, str] = {}
    for one in series:
        if one.unit:
            units.setdefault(one.name.form, one.unit)
            units.setdefault(one.name.measure, one.unit)
    for one in series:
        if not one.unit and not one.varies:
            one.unit = units.get(one.name.form) or units.get(one.name.measure, "")


def _recognise_failed(families: list[Group]) -> None:
    """Whatever a column of text says, it is a sensor if most that are named like it have numbers.

    Such names differ in one word, as `east T` and `west T`. A last word may be what a device
    measures, as in `pump speed` and `pump running`, unless the others have said that.
    """
    patterns = defaultdict[Hashable, Group](list)
    for one in (family[0] for family in families if len(family) == 1):
        form = one.name.form
        for at, word in enumerate(form):
            if not measure_of(word) and (form[at + 1 :] or one.name.measure):
                patterns[form[:at], form[at + 1 :]].append(one)
    for alike in patterns.values():
        if 2 * sum(one.varies for one in alike) > len(alike):
            for one in alike:
                one.texts = one.texts if one.count or one.name.suggests_status else ()


def _by(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    found = defaultdict(list)
    for item in items:
        found[key(item)].append(item)
    return list(found.values())


def _split(family: Group, sample_times: Floats) -> list[Group]:
    """Names that differ only in numbers are one quantity, unless the readings show several."""
    if all(one.name.substance for one in family):
        substances = _by(family, lambda one: one.name.substance)
        if len(substances) > 1:
            return substances
    if len(family) < 4:
        return [family]
    slots = [
        _by(family, lambda one, at=at: one.name.numbers[at])  # type: ignore[misc]
        for at in range(len(family[0].name.numbers))
    ]
    slots = [parts for parts in slots if 1 < len(parts) <= len(family) / 2]
    if not family[0].name.measure:
        # In `unit3_ch2`, either number may be that of the quantity.
        for parts in slots:
            if _are_quantities(parts, sample_times):
                return [piece for part in parts for piece in _split(part, sample_times)]
        if len(family) <= 10 * MOST_OF_A_NUMBER:
            return _by_kind(family, sample_times)
    return [family]


def _are_quantities(parts: list[Group], sample_times: Floats) -> bool:
    """Sensors are alike within the parts far more often than across them."""
    sample = [
        (at, one)
        for at, part in enumerate(parts[:MOST_OF_A_NUMBER])
        for one in part[:6]
        if one.varies
    ]
    which = np.array([at for at, _ in sample])
    within = (which[:, None] == which) & ~np.eye(len(which), dtype=bool)
    if not within.any() or len(set(which)) < 2:
        return False
    _, possible, clear = similarity(np.array([one.at(sample_times) for _, one in sample]))
    across = which[:, None] != which
    return any(like[within].mean() > 0.5 + like[across].mean() for like in (possible, clear))


def _by_kind(family: Group, sample_times: Floats) -> list[Group]:
    """The channels of one logger may be vanes and thermometers."""
    parts = _by([one for one in family if one.varies], lambda one: own_kind(one, one.name).kind)
    parts = sorted((part for part in parts if len(part) > 1), key=len, reverse=True)
    if len(parts) < 2:
        return [family]
    possible = similarity(np.array([typical(part, sample_times) for part in parts])).possible
    others = [part for part, alike in zip(parts[1:], possible[0, 1:], strict=True) if not alike]
    if not others:
        return [family]
    target = {id(one): 0 for part in parts for one in part}
    target |= {id(one): number for number, part in enumerate(others, 1) for one in part}
    # One that has failed goes with the channel before it.
    targets = pd.Series([target.get(id(one)) for one in family], dtype=float).ffill().bfill()
    return [
        [family[at] for at in part]
        for part in _by(range(len(family)), targets.tolist().__getitem__)
    ]


class _Joiner:
    """Merges families (columns whose names differ only in numbers), given by their indices."""

    def __init__(self, families: list[Group], kinds: Sequence[Kind], sample_times: Floats) -> None:
        self.families, self.kinds = families, kinds
        self.names = [family[0].name for family in families]
        self.units = [family[0].unit or family[0].name.unit for family in families]
        self.varying = np.array([any(one.varies for one in family) for family in families])
        like = similarity(np.array([typical(f, sample_times) for f in families]))
        # Neither the level of a total nor its size says what it counts.
        totals = np.array([kind == "total" for kind in self.kinds])
        self.same_range, self.possible, self.clear = (
            np.where(totals[:, None] | totals, totals[:, None] & totals, pairs) for pairs in like
        )
        # Whatever else they share, these are different things.
        # A constant `fan` is switched off, and is no failed sensor, unless other fans vary.
        running = {n.actuator for n, varies in zip(self.names, self.varying, strict=True) if varies}
        self.sorts = [
            (n.statistic, n.measure, u, "" if n.actuator in running else n.actuator)
            for n, u in zip(self.names, self.units, strict=True)
        ]

    def groups(self) -> list[Group]:
        joined = []
        for sort in _by(range(len(self.families)), self.sorts.__getitem__):
            named = bool(self.names[sort[0]].measure or self.units[sort[0]])
            found = self._by_words(sort)
            joined += self._by_readings(found, named)
        return [[one for at in group for one in self.families[at]] for group in joined]

    def _size(self, group: list[int]) -> int:
        return sum(len(self.families[at]) for at in group)

    def _share_alike(self, group: list[int], like: Bools) -> float:
        """The share of pairs that are alike."""
        varying = [at for at in group if self.varying[at]]
        if len(varying) < 2:
            return 0.5
        pairs = like[np.ix_(varying, varying)]
        return float(pairs[~np.eye(len(varying), dtype=bool)].mean())

    def _by_words(self, sort: list[int]) -> list[list[int]]:
        """Small families that share a word, if that word is what they measure."""
        small = [at for at in sort if len(self.families[at]) < ENOUGH]
        groups = [[at] for at in sort if len(self.families[at]) >= ENOUGH]
        sharing = defaultdict(list)
        for at in small:
            words = self.names[at].words
            # Words may be run together, as in `kitchentemp`.
            ends = [f"{words[0][:ENDS]}*", f"*{words[0][-ENDS:]}"] if len(words) == 1 else []
            for word in dict.fromkeys([*words, *ends, *filter(None, [self.names[at].measure])]):
                sharing[word].append(at)
        sharing = defaultdict(list, {w: group for w, group in sharing.items() if len(group) > 1})
        scores = {word: self._share_alike(group, self.possible) for word, group in sharing.items()}
        free = set(small)
        for word in sorted(scores, key=lambda w: (-min(scores[w], 0.6), -len(sharing[w]))):
            group = [at for at in sharing[word] if at in free]
            by_name = word == self.names[sort[0]].measure and self._size(group) >= ENOUGH
            if len(group) > 1 and (scores[word] >= 0.5 or by_name or self._most_agree(group)):
                groups += self._of_one_kind(group)
                free -= set(group)
        return groups + [[at] for at in small if at in free]

    def _most_agree(self, group: list[int]) -> bool:
        """One failed sensor among three spoils two pairs of the three."""
        partners = self.clear[np.ix_(group, group)].sum(axis=1)
        return bool(partners.max() > max(len(group) / 2, 1))

    def _of_one_kind(self, group: list[int]) -> list[list[int]]:
        """One sensor that seems of another kind has failed; several are another quantity."""
        parts = _by([at for at in group if self.varying[at]], self.kinds.__getitem__)
        others = [part for part in sorted(parts, key=len, reverse=True)[1:] if len(part) > 1]
        taken = {at for part in others for at in part}
        return [[at for at in group if at not in taken], *others]

    def _by_readings(self, groups: list[list[int]], named: bool) -> list[list[int]]:
        """What is still too small to be judged joins whatever it is like."""
        large = [group for group in groups if self._size(group) >= ENOUGH]
        small = []
        for group in (group for group in groups if self._size(group) < ENOUGH):
            targets = [target for target in large if self._belongs(group, target, named)]
            if targets:
                max(targets, key=lambda target: self.clear[np.ix_(group, target)].mean()).extend(
                    group
                )
            else:
                small.append(group)
        alone = [group[0] for group in small if self._size(group) == 1]
        linked = self.clear.copy()
        among = np.ix_(alone, alone)
        linked[among] = (self.possible if named else self._similar_singles(alone))[among]
        for group in small:
            linked[np.ix_(group, group)] = True
        found = _components([at for group in small for at in group], linked)
        found.sort(key=self._size, reverse=True)
        # Among sensors named only by their places, an odd one joins the largest group.
        singles = [group[0] for group in found if self._size(group) == 1]
        odd = sum(self.varying[singles])
        # Empty columns join the only sensor that has readings.
        sole = sum(any(one.count for one in self.families[at]) for at in singles) == 1
        if sole and len(singles) == len(found) and not large:
            found = [singles]
        elif found and len(found[0]) > max(odd, 1) and not large:
            found = [found[0] + singles, *(group for group in found[1:] if self._size(group) > 1)]
        return large + found

    def _similar_singles(self, alone: list[int]) -> Bools:
        """Two unrelated columns may have the same range by chance, but not most of a table's."""
        most_alike = len(alone) >= ENOUGH and self._share_alike(alone, self.same_range) > 0.5
        return self.same_range | self.possible if most_alike else self.clear

    def _belongs(self, group: list[int], target: list[int], named: bool) -> bool:
        if self.clear[np.ix_(group, target)].any():
            return True
        words = Counter(word for at in target for word in set(self.names[at].words))
        shared = {word for word, count in words.items() if count == len(target)}
        own = set(self.names[group[0]].words)
        if not self.varying[group].any():
            return named or bool(shared and shared <= own)
        return bool((named or shared & own) and self.possible[np.ix_(group, target)].any())


def _components(members: list[int], linked: Bools) -> list[list[int]]:
    from scipy.sparse.csgraph import connected_components

    if not members:
        return []
    labels = connected_components(linked[np.ix_(members, members)], directed=False)[1]
    return _by(members, dict(zip(members, labels.tolist(), strict=True)).__getitem__)

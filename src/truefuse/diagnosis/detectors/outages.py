"""Stretches in which the whole fleet is silent or stuck. They are no one node's fault."""

import numpy as np

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.diagnosis.findings import Outage
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.learnt.profile import long_gap
from truefuse.diagnosis.statistics import long_runs, medians, quantile, runs
from truefuse.diagnosis.thresholds import Thresholds


def find_outages(fleet: Fleet, installed: bool, settings: Thresholds) -> tuple[list[Outage], Bools]:
    """The outages in order of time, and the rounds in which some node has a fresh reading.

    A fleet that a baseline shows to be `installed` is silent also if the log has next to nothing.
    """
    reporting = fleet.heard
    times, heard = fleet.reports or (fleet.clock, reporting)
    found = _silences(times, heard, fleet.unbroken, settings)
    if installed and not found and np.count_nonzero(reporting) < settings.least_rows:
        last = np.flatnonzero(heard & reporting.any()).max(initial=0)
        if len(times) - last > settings.silent_rounds + 1:
            found = [Outage("silent", times[last].item(), times[-1].item(), True)]
    for first, last in _freezes(fleet, np.flatnonzero(reporting), settings).tolist():
        ongoing = not reporting[last + 1 :].any() and not any(other.ongoing for other in found)
        found.append(Outage("stuck", fleet.clock[first].item(), fleet.clock[last].item(), ongoing))
        reporting[first + 1 : last + 1] = False
    if not found and fleet.kept is None and not reporting.any():
        reporting = ~reporting  # The log's empty rows show that readings were due.
    return sorted(found, key=lambda outage: outage.start), reporting


def _silences(times: Floats, heard: Bools, unbroken: int, settings: Thresholds) -> list[Outage]:
    ends = np.append(np.flatnonzero(heard), len(heard) - 1)
    if len(ends) <= settings.least_rows:
        return []
    gaps = np.diff(times[ends])
    # Between rounds that a stream's record has dropped, only empty rounds show a silence.
    seen = ends[:-1] >= unbroken
    long = seen & (gaps > settings.silent_rounds * quantile(np.diff(times[unbroken:])))
    long |= np.diff(ends) > settings.silent_rounds
    usual = long_gap(gaps[seen])
    if np.count_nonzero(long[:-1]) >= settings.recurrences:  # such as nights that are left out
        usual = max(usual, quantile(gaps[:-1][long[:-1]]))
    return [
        Outage(
            "silent", times[ends[at]].item(), times[ends[at + 1]].item(), not heard[ends[at + 1]]
        )
        for at in np.flatnonzero(long & (gaps > settings.silent_gaps * usual))
    ]


def _freezes(fleet: Fleet, rounds: Ints, settings: Thresholds) -> Ints:
    """The first and last round of each. The fleet is judged as one sensor, which the noise of all
    its nodes keeps moving."""
    values = fleet.readings if len(rounds) == len(fleet.numbers) else fleet.readings[:, rounds]
    now, before = values[:, 1:], values[:, :-1]
    repeats = (now == before).any(axis=0) & ~((now > before) | (now < before)).any(axis=0)
    holds = long_runs(repeats, settings.improbable_run - 1)
    if len(values) < 2 or not len(holds) or np.count_nonzero(~repeats) < settings.least_rows:
        return holds[:0]
    # A night holds the nodes near zero. A limit holds them at an extreme, again or all alike.
    held, highest = values[:, holds[:, 0]], np.fmax.reduce(values, axis=1)[:, None]
    lowest = np.fmin.reduce(values, axis=1)[:, None]
    rest = settings.rest * quantile(np.fmax(highest, -lowest))
    nodes, lengths = np.isfinite(held).sum(axis=0), np.diff(holds).ravel()
    at_limit = (held == highest) | (held == lowest)
    at_limit &= (at_limit.sum(axis=1) > 1)[:, None] | (held == medians(held.T))
    natural = 2 * at_limit.sum(axis=0) > nodes
    # Under a steady signal, coarse sensors all repeat for a while, and often.
    recent = repeats[rounds[:-1] >= fleet.unbroken]
    short_runs = np.diff(runs(recent)).ravel() + 1
    if len(short_runs) >= settings.least_rows:
        common = len(short_runs) > settings.rare_repeats * np.count_nonzero(~recent)
        natural |= lengths < settings.improbable_run * (
            long_gap(short_runs) if common else quantile(short_runs)
        )
    if (at_rest := 2 * (np.abs(held) <= rest).sum(axis=0) > nodes).any():
        level = medians(np.abs(values).T) / rest * settings.rest
        natural[at_rest] = _are_rests(level, holds[at_rest], fleet.numbers[rounds], settings)
    return np.asarray(rounds[holds[~natural]])


def _are_rests(level: Floats, holds: Ints, numbers: Ints, settings: Thresholds) -> Bools:
    """Not if a fleet that never rests drops to zero at once, or a regular rest goes on and on.

    `level` is the typical reading of each round, as a share of the highest.
    """
    start, stop = holds.T
    if quantile(np.delete(level, np.s_[start[-1] : stop[-1] + 1]), 0.01) > settings.busy:
        return np.asarray(start == 0)
    lengths = numbers[stop] - numbers[start]
    usual = quantile(lengths)
    regular = len(holds) > settings.recurrences and long_gap(lengths) < settings.regular * usual
    return np.asarray(~(regular & (lengths > 2 * settings.long_rest * usual)))

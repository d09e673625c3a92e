"""Machines of several sizes are compared by their yield: what each gives for its capacity.

That is the specific yield of IEC 61724, with capacities learnt from the log. A machine that rests
at night cannot give more than it should. So where one always gives far more than the others, or
no majority is alike, the machines differ in size, and a steady gain is no fault.
"""

import numpy as np

from truefuse.common.arrays import Bools, Floats
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.learnt.baseline import GroupBaseline
from truefuse.diagnosis.statistics import means, medians, quantile, quantiles
from truefuse.diagnosis.thresholds import Thresholds

STRETCHES = 24  # of the log, in the best of which a machine shows its capacity


def capacities(fleet: Fleet, given: GroupBaseline | None, settings: Thresholds) -> Floats:
    """Over the typical node's. The `given` ones stand, and a new one is learnt beside them."""
    if given and given.known.all():
        return given.capacity
    learnt = meter_sizes(fleet, settings) if fleet.metered else _learn(fleet, settings)
    if not given or (learnt == 1).all():
        return given.capacity if given else learnt
    unit = quantile((given.capacity / learnt)[given.known], default=1.0)
    return np.where(given.known, given.capacity, unit * learnt)


def meter_sizes(fleet: Fleet, settings: Thresholds) -> Floats:
    """Each meter's mean increment, over the typical one's. Any size is plausible.

    It is taken over the first quarter of those that are not zero, before a later fault.
    """
    values = np.abs(fleet.readings[:, fleet.sample(fleet.heard, settings.sampled_rounds)])
    counted = np.cumsum(values > 0, axis=1)
    enough = np.maximum(counted[:, -1:] // 4, settings.learning_rounds)
    early = (counted < np.minimum(enough, counted[:, -1:])) | (values > 0) & (counted <= enough)
    values = np.where(early, values, np.nan)
    # One absurd increment must not set a size.
    most = quantiles(np.where(values > 0, values, np.nan), [0.95])[0]
    sizes = means(np.minimum(values, most[:, None]))
    return np.where(sizes > 0, sizes / quantile(sizes), 1)


def _learn(fleet: Fleet, settings: Thresholds) -> Floats:
    nodes, rounds = fleet.readings.shape
    alike = np.ones(nodes)
    if fleet.angle or fleet.predicted is not None or nodes < 3:
        return alike
    values = fleet.readings[:, fleet.sample(np.ones(rounds, dtype=bool), settings.sampled_rounds)]
    # The load is a share of the peak, so that it does not jump when a large machine drops out.
    loads = values / quantiles(np.abs(values), [0.98])[0][:, None]
    load = medians(loads.T)
    load *= np.sign(np.nansum(load))
    working = np.mean(load > settings.rest)
    if fleet.dated and rounds > 1:
        # Many exports leave the nights out.
        interval = np.ptp(fleet.clock) / np.ptp(fleet.numbers)
        working *= min(quantile(np.diff(fleet.clock[fleet.unbroken :])) / interval, 1)
    busy = load > settings.busy
    stretches = min(int(busy.sum()) // settings.least_rows, STRETCHES)
    from_zero = abs(quantile(load, 0.05)) < settings.busy
    if not (working < 1 - settings.idle_share and from_zero and stretches):
        return alike

    ratios = np.abs(values[:, busy]) / load[busy]
    ratios[~(np.abs(loads[:, busy]) > settings.rest)] = np.nan
    low, usual, high = quantiles(ratios, [0.25, 0.5, 0.75])
    usual[~(high < settings.steady_yield * low)] = np.nan
    usual /= -quantile(-usual)
    follows = (usual > 1 / settings.wrong_unit) & (usual < settings.wrong_unit)
    larger = follows & (usual > settings.larger) & (usual < settings.follows[1])
    if (
        not larger.any()
        and not 0 < 2 * _count_alike(usual[follows], settings).max(initial=0) <= follows.sum()
    ):
        return alike
    # A fault only takes away, so a machine shows its capacity when it is at its best.
    parts = np.column_stack([medians(part) for part in np.array_split(ratios, stretches, axis=1)])
    best = quantiles(parts, [0.95])[0]
    return np.where(follows, best / quantile(best[follows]), 1)


def of_no_class(sizes: Floats, settings: Thresholds) -> Bools:
    """The machines of a size that no other has, if most machines share their size with another.

    The log cannot show whether such a machine is smaller or was broken from the first row.
    """
    lone = _count_alike(sizes, settings) == 1
    return np.asarray(lone & (2 * lone.sum() < len(lone)))


def _count_alike(sizes: Floats, settings: Thresholds) -> Floats:
    """How many are as near to each as calibrations may be, itself among them."""
    ordered, reach = np.sort(sizes), settings.alike
    return np.asarray(
        np.searchsorted(ordered, sizes * reach) - np.searchsorted(ordered, sizes / reach)
    )

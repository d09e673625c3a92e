"""Running a method over a log, and refusing an estimate that has diverged or stalled."""

import math
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import networkx as nx
import numpy as np

from truefuse.common.arrays import Floats, Ints
from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.common.order_statistics import upper_median
from truefuse.common.threads import map_on_threads
from truefuse.engine.machine import LANES
from truefuse.engine.stream import Stream
from truefuse.fleet.estimate.feeding import Feeder
from truefuse.fleet.estimate.scaling import Scaling, typical_rows
from truefuse.methods import Method, MethodSpec, make_method, method_options
from truefuse.methods.catalogue import METHODS
from truefuse.readings.reading import Log

WIDTH = 6  # `a`, in scales: its influence function then peaks about where Tukey's does
STEP = 0.02  # over the number of terms
PROBE = 2  # scales between the two starts that must come together
TRUST_BINS = 400
STREAMS = 2  # that share the lanes, each on a thread; four lanes still fill an AVX2 register


@dataclass(frozen=True)
class Estimate:
    by_node: Floats  # nodes × terms, in the data's units
    coefficients: Floats
    predicted: Floats  # each row, by the model of its own time


class Estimator:
    def __init__(
        self,
        log: Log,
        scaling: Scaling,
        links: "nx.Graph[str] | None",
        method: MethodSpec,
        memory: float,
        options: dict[str, Any],
    ) -> None:
        self._log, self._scaling, self._dim = log, scaling, scaling.basis.shape[1]
        self._graph = len(log.names) if links is None else _numbered(links, log.names)
        nodes = self._graph if isinstance(self._graph, int) else len(self._graph)
        self._reporting = np.flatnonzero(np.bincount(log.node))
        self._follows = memory < math.inf
        self._takes = {} if isinstance(method, Method) else method_options(method)
        self._memory = max(2.0, memory)  # until the feeder has counted its rounds
        self._unit_free = make_method(method, **self._scaled_options(options)).traits.unit_free
        self._feeder = Feeder(log, scaling, nodes, self._follows, self._unit_free)
        self._memory = max(2.0, memory * len(self._feeder) / len(log.times))
        self.method = make_method(method, **self._scaled_options(options))
        self._built_in = isinstance(method, str) and method in METHODS
        self._least_rounds = int(np.clip(50_000 // nodes, 25, 3000))

    def run(self) -> Estimate:
        # trust solves for its fit, and has no step or width that could make it stall.
        settling = 0 if self._unit_free else self._settling_rounds()
        by_node, predicted = self._follow() if self._follows else (self._average(settling), None)
        by_node = self._scaling.coefficients(by_node[: len(self._log.names)])
        coefficients = np.median(by_node[self._reporting], axis=0)
        if predicted is None:
            predicted = self._log.u @ coefficients
        self._check_fit(predicted)
        return Estimate(by_node, coefficients, predicted)

    def trust_over_time(self) -> tuple[Floats, Floats]:
        """The times at which stretches of the log begin, and the mean trust in each node in each
        (NaN where it is silent). This takes one more pass, in order of time."""
        log, nodes = self._log, len(self._log.names)
        feeder = Feeder(log, self._scaling, self._feeder.rows.shape[1], True, self._unit_free)
        stream = self._stream(reports_trust=True)
        stream.feed(*feeder.rounds(np.arange(min(len(feeder), feeder.chunk, 500))[::-1]))
        span = (log.times[-1] - log.times[0]) or 1.0
        bins = min(TRUST_BINS, len(log.times))
        sums, counts = np.zeros((2, bins * nodes))
        for slots in feeder.in_chunks(np.arange(len(feeder))):
            trust, rows = stream.feed(*feeder.rounds(slots)).trust, feeder.rows[slots]
            trust, rows = trust[rows >= 0], rows[rows >= 0]
            stretch = (log.times[log.round[rows]] - log.times[0]) / span * (bins - 1e-6)
            cells = stretch.astype(int) * nodes + log.node[rows]
            np.add.at(sums, cells, trust)
            np.add.at(counts, cells, 1.0)
        means = np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)
        return log.times[0] + np.arange(bins) * span / bins, means.reshape(bins, nodes)

    def _scaled_options(self, given: dict[str, Any]) -> dict[str, Any]:
        step = min(1 / self._memory, 0.05 / self._dim) if self._follows else STEP / self._dim
        derived = {"memory": self._memory, "step": step, "a": WIDTH}
        options = {name: value for name, value in derived.items() if name in self._takes} | given
        if isinstance(given.get("a"), int | float) and given["a"] > 0:
            options["a"] = given["a"] / self._scaling.scale
        return options

    def _stream(self, lanes: int = 1, reports_trust: bool = False) -> Stream:
        graph, method = self._graph, self.method
        plain = all(
            isinstance(value, int | float | str | None) for value in method.options.values()
        )
        # A user's method, or a graph, may have been edited since the last call.
        if self._built_in and plain and isinstance(graph, int):
            options = tuple(method.options.items())
            return _traced(
                graph, self._dim, method.name, options, lanes, reports_trust
            ).fresh_copy()
        return Stream(graph, self._dim, method, lanes=lanes, reports_trust=reports_trust)

    def _feed(self, stream: Stream, slots: Ints) -> Floats:
        """The estimates after each slot: of one node only, if all have the same."""
        estimates = stream.feed(*self._feeder.rounds(slots)).estimates
        estimates = estimates[:, :1] if estimates.strides[1] == 0 else estimates
        if not np.abs(estimates).max() < 1e150:
            raise self._diverged()
        return estimates

    def _consensus(self, estimates: Floats) -> Floats:
        if estimates.shape[-2] == 1:
            return estimates[..., 0, :]
        return np.asarray(np.median(estimates[..., self._reporting, :], axis=-2))

    def _settling_rounds(self) -> int:
        """How long the method takes to forget where it started. If it never does, it has
        stalled, and its result would only be the first estimate."""
        away = np.cos(np.arange(self._dim) + 0.5)
        # On both sides, as two clusters of nodes can hold a sound method at either of two models.
        stream, away = self._stream(), PROBE * away / np.linalg.norm(away)
        streams = [stream, stream.fresh_copy(away), stream.fresh_copy(-away)]
        slots = self._feeder.shuffled(
            max(2 * len(self._feeder), 5000, 20 * self._least_rounds), seed=0
        )
        done = 0
        while done < len(slots):
            part = slots[done : done + min(max(done, 32), self._feeder.chunk)]
            ends = np.array([self._consensus(self._feed(s, part)).mean(axis=0) for s in streams])
            apart = np.linalg.norm(ends[1:] - ends[0], axis=1).min()
            done += len(part)
            if apart < PROBE / 4:
                return done
        if apart > 2 * PROBE:
            raise self._diverged()
        hints = [f"a of about {WIDTH * self._scaling.scale:.3g}"] if "a" in self._takes else []
        hints += [f"a step of about {STEP / self._dim:.2g}"] if "step" in self._takes else []
        raise TruefuseError(
            f"{self.method.name} stalled: its estimate stays near wherever it starts"
            + (f"; {' and '.join(hints)} would suit this log" if hints else "")
        )

    def _average(self, settling: int) -> Floats:
        """One model for the whole log: the mean of the iterates over shuffled passes.

        Several runs share the passes, side by side on the vector unit. Each takes whole passes
        if a share would be too short to settle on, or might lack the few rows of a rare term.
        """
        feeder, stream = self._feeder, self._stream(lanes=LANES // STREAMS)
        passes = -(-LANES * self._least_rounds // len(feeder))
        if passes > LANES or self._scaling.rare_terms:
            passes = LANES * -(-passes // LANES)
        each = -(-passes * len(feeder) // LANES)
        order = feeder.shuffled(LANES * each, seed=2).reshape(LANES, each).T
        if "memory" in self._takes:
            # Its later iterates already hold the earlier rounds.
            warming, counted = order[: each * 3 // 4].ravel(), order[each * 3 // 4 :].ravel()
        else:
            warming, counted = feeder.shuffled(3 * LANES * settling, seed=1), order.ravel()
        streams = [stream, *(stream.fresh_copy() for _ in range(STREAMS - 1))]
        self._sum_of_estimates(streams, warming)
        mean = self._sum_of_estimates(streams, counted) / len(counted)
        return np.broadcast_to(mean, (feeder.rows.shape[1], self._dim))

    def _sum_of_estimates(self, streams: list[Stream], slots: Ints) -> Floats:
        def share(part: Ints, number: int) -> Floats:
            own = part.reshape(-1, len(streams), LANES // len(streams))[:, number]
            return np.asarray(self._feed(streams[number], own.ravel()).sum(axis=0))

        total = np.zeros(self._dim)
        for part in self._feeder.in_chunks(slots):
            total = total + sum(map_on_threads(partial(share, part), range(len(streams))))
        return total

    def _follow(self) -> tuple[Floats, Floats]:
        """The latest model, and each row's prediction by the model of its time."""
        feeder, stream, log = self._feeder, self._stream(), self._log
        # Backwards through the first rounds, so that they too are judged by a settled model.
        opening = np.arange(min(len(feeder), int(5 * self._memory)))[::-1]
        for slots in feeder.in_chunks(opening):
            self._feed(stream, slots)
        predicted = np.empty(len(log.y))
        for slots in feeder.in_chunks(np.arange(len(feeder))):
            estimates = self._feed(stream, slots)
            models = self._scaling.coefficients(self._consensus(estimates))
            rows = slice(*np.searchsorted(feeder.slot, [slots[0], slots[-1] + 1]))
            predicted[rows] = np.einsum(
                "ij,ij->i", log.u[rows], models[feeder.slot[rows] - slots[0]]
            )
        return np.broadcast_to(estimates[-1], (feeder.rows.shape[1], self._dim)), predicted

    def _check_fit(self, predicted: Floats) -> None:
        """Finite iterates can still have diverged. No sane fit is far worse than least squares."""
        rows, scaling = typical_rows(self._log, 5000), self._scaling
        residuals = np.abs(self._log.y[rows] - predicted[rows])
        first = self._log.y[rows] - self._log.u[rows] @ scaling.origin
        if upper_median(residuals) > 3 * max(scaling.scale, float(np.sqrt(np.mean(first**2)))):
            raise self._diverged()

    def _diverged(self) -> TruefuseError:
        hint = f"; a step of about {STEP / self._dim:.2g} would suit this log"
        return TruefuseError(f"{self.method.name} diverged" + hint * ("step" in self._takes))


@lru_cache(maxsize=4)
def _traced(
    nodes: int,
    dim: int,
    name: str,
    options: tuple[tuple[str, Any], ...],
    lanes: int,
    reports_trust: bool,
) -> Stream:
    """A stream to copy. Tracing a method takes longer than fitting a small log with it."""
    method = make_method(name, **dict(options))
    return Stream(nodes, dim, method, lanes=lanes, reports_trust=reports_trust)


def _numbered(links: "nx.Graph[str]", names: list[str]) -> "nx.Graph[int]":
    """The log's nodes come first. A linked node without readings still passes estimates on."""
    for name in names:
        if name not in links:
            raise TruefuseError(
                f"the links omit a node of the log: {unknown_name('node', name, links)}"
            )
    number = {name: i for i, name in enumerate([*names, *sorted(set(links) - set(names))])}
    pairs = [(number[a], number[b]) for a, b in links.edges if a != b]
    graph: nx.Graph[int] = nx.empty_graph(len(number))
    graph.add_edges_from(sorted((min(pair), max(pair)) for pair in pairs))
    return graph

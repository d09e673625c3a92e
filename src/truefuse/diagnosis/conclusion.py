"""From the spans that the detectors found in one group to its episodes, verdicts and baseline."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.diagnosis.certainty import graded
from truefuse.diagnosis.detectors.inspection import Inspection
from truefuse.diagnosis.detectors.tolerance import beyond_tolerance, held_to
from truefuse.diagnosis.episodes import episodes_of, shortfall
from truefuse.diagnosis.findings import FAILURES, Episode, NodeVerdict, Span
from truefuse.diagnosis.fleet import consensus
from truefuse.diagnosis.learnt.baseline import GroupBaseline
from truefuse.diagnosis.learnt.capacities import of_no_class
from truefuse.diagnosis.learnt.distances import Distances
from truefuse.diagnosis.learnt.learning import fit_lines
from truefuse.diagnosis.learnt.peers import PEERS
from truefuse.diagnosis.splits import on_both_sides
from truefuse.diagnosis.statistics import quantile, quantiles
from truefuse.diagnosis.verdicts import judge, passing_silence


class Conclusion(NamedTuple):
    """As in `Diagnosis`."""

    verdicts: list[NodeVerdict]
    episodes: list[Episode]
    peers: list[list[int]]
    expected: Floats
    flagged: Bools
    wrong: Bools
    active: Bools
    baseline: GroupBaseline | None

    def renumbered(self, nodes: Ints) -> "Conclusion":
        """With the nodes' numbers in the whole fleet."""
        names = nodes.tolist()
        episodes = {
            id(e): e._replace(node=names[e.node], rival=None if e.rival is None else names[e.rival])
            for e in self.episodes
        }
        return self._replace(
            verdicts=[v._replace(cause=episodes.get(id(v.cause))) for v in self.verdicts],
            episodes=list(episodes.values()),
            peers=[[names[peer] for peer in own] for own in self.peers],
        )


def conclude(group: Inspection, divided: bool) -> Conclusion:
    fleet, settings = group.fleet, group.settings
    accepted = np.fmax(group.baseline.renewed, group.renewals)
    distances = Distances(replace(group.baseline, renewed=accepted), fleet.angle, settings)
    spans = _final_spans(group, distances, divided)
    group.take(spans)
    expected = _expected(group, spans)
    episodes = episodes_of(group, on_both_sides(group, spans, expected), expected)
    episodes = [e for e in episodes if (e.node, e.fault.kind) not in group.owner.harmless]

    scores = np.abs(group.comparison.scores)
    if group.tolerance:  # Only the distance beyond it counts.
        allowed = group.tolerance.around(expected, group.capacity[:, None])
        scores *= np.fmax(1 - allowed / np.abs(fleet.less(fleet.readings, expected)), 0)
    flagged = group.failed & group.present | (scores > settings.outlier * group.baseline.tail)
    # A lone spike has no neighbouring rows to confirm it, so it must be twice as far off.
    wrong = (scores > 2 * group.baseline.extreme) & (
        distances.allowance(group.baseline.duration) == 0
    )[:, None]
    wrong &= group.usable.sum(axis=0) >= fleet.quorum
    wrong |= group.failed & group.present
    by_node: list[list[Episode]] = [[] for _ in flagged]
    for episode in episodes:
        flagged[episode.node, episode.rounds] = episode.fault.kind != "silent"
        wrong[episode.node, episode.rounds] = episode.sure and episode.fault.kind != "silent"
        by_node[episode.node].append(episode)

    read = group.present & group.due
    rows, dropout = np.count_nonzero(read, axis=1), passing_silence(episodes, settings)
    reasons = _reasons_for_unknown(group, rows, distances, divided)
    verdicts = []
    for node, measured in enumerate(_measures(group, expected, flagged)):
        due = read[node].copy()
        for episode in by_node[node]:
            due[episode.rounds] = True
        verdict = judge(by_node[node], due, reasons[node], dropout, settings)
        counted = read[node] if fleet.impossible is None else read[node] & ~fleet.impossible[node]
        short = shortfall(group, node, expected[node], counted)
        verdicts.append(verdict._replace(rows=int(rows[node]), shortfall=short, **measured))
        wrong[node] &= verdict.verdict in ("ok", "faulty") and not fleet.alone

    baseline = group.baseline
    from_start = np.isin(np.arange(len(rows)), [span.node for span in spans if span.from_start])
    renewed = np.where(_seen_enough(group), group.renewals, baseline.renewed)
    baseline = replace(baseline, known=baseline.known & ~from_start, renewed=renewed)
    learnt = group.given or len(group.sample) >= settings.least_rows
    peers = _peers(baseline, rows > 0)
    expected *= group.capacity[:, None]
    return Conclusion(
        verdicts,
        episodes,
        peers,
        expected,
        flagged,
        wrong,
        group.active,
        baseline if learnt else None,
    )


def _final_spans(group: Inspection, distances: Distances, divided: bool) -> list[Span]:
    spans = beyond_tolerance(group, group.spans) if group.tolerance else group.spans
    spans = [found for span in spans if (found := graded(group, span, distances))]
    if divided:
        return [span for span in spans if not (span.from_start or span.lasting)]
    # A node that was never sound has that one finding, unless another is surer.
    from_start = {s.node: s for s in sorted(spans, key=lambda s: s.sure) if s.from_start}
    surer = {s.node for s in spans if s.sure and s.kind not in FAILURES}
    from_start = {node: span for node, span in from_start.items() if span.sure or node not in surer}
    others = [
        s for s in spans if not s.from_start and (s.kind in FAILURES or s.node not in from_start)
    ]
    return [*others, *from_start.values()]


def _expected(group: Inspection, spans: list[Span]) -> Floats:
    """What each node would have read if sound."""
    fleet, expected = group.fleet, group.comparison.expected
    if group.tolerance:
        expected = np.array([held_to(group, node) for node in range(len(expected))])
    for span in spans:
        if span.from_start and not group.tolerance:
            # A suspect's own calibration is still the best guess of what it would have read.
            predicted = 0 if fleet.predicted is None else fleet.predicted[span.node]
            rows = span.sure | ~group.failed[span.node]
            np.copyto(expected[span.node], predicted + group.comparison.shared, where=rows)
    # At rest or at a limit, a sound reading is its own expectation; a failed one has others'.
    sound = group.present & ~group.failed
    idle = np.flatnonzero(~group.active)
    expected[:, idle] = consensus(fleet.at(idle), sound[:, idle]).typical
    np.copyto(expected, fleet.readings, where=sound & ~group.usable)
    return expected


def _seen_enough(group: Inspection) -> Bools:
    """The renewed nodes whose new calibration can stand. The others are learnt afresh next time."""
    enough, settings = group.renewed.copy(), group.settings
    for node in np.flatnonzero(enough):
        rounds = np.flatnonzero(group.sound[node])
        long = (
            len(rounds) >= settings.learning_rounds
            and group.fleet.duration(rounds) >= settings.cycle
        )
        enough[node] = long or 2 * len(rounds) > np.count_nonzero(group.active)
    return np.asarray(enough)


def _reasons_for_unknown(
    group: Inspection, rows: Ints, distances: Distances, divided: bool
) -> list[str]:
    settings, baseline = group.settings, group.baseline
    enough = rows >= settings.least_rows
    if group.fleet.predicted is None and distances.peers == 1 and not group.given:
        far = max(settings.calibration * baseline.spread, settings.outlier * baseline.usual_noise)
        divided = quantile(distances.nearest) > far and bool(quantile(distances.wander) < far / 2)
    reasons = {
        "few rows": ~enough,
        "alone": np.full(len(rows), enough.sum() < 2),
        "no majority": np.full(len(rows), divided),
        "other size": of_no_class(group.capacity, settings)
        & ~(group.installed | group.fleet.metered),
    }
    return [next((why for why, holds in reasons.items() if holds[n]), "") for n in range(len(rows))]


def _measures(group: Inspection, expected: Floats, flagged: Bools) -> list[dict[str, Any]]:
    """Each node's calibration outside its episodes; or in them, if it was never sound."""
    settings, sample = group.settings, group.fleet.at(group.sample)
    usable = group.usable[:, group.sample]
    sound = usable & ~flagged[:, group.sample]
    rows = np.where((sound.sum(axis=1) >= settings.least_rows)[:, None], sound, usable)
    offset, gain = group.baseline.offset, group.baseline.gain
    if group.given or not group.baseline.known.all():
        offset, gain = fit_lines(sample, rows, sound, group.baseline, settings)
    gain = np.where(offset == offset, gain, np.nan)
    if group.fleet.alone:
        offset = gain = np.full(1, np.nan)
    sizes = np.abs(sample.less(sample.readings, expected[:, group.sample]))
    usual = quantiles(np.where(sound, sizes, np.nan), [0.5])[0]
    scores = quantiles(np.where(usable, sizes, np.nan), [0.75])[0]
    scores /= max(quantile(scores), 1e-9 * group.baseline.usual_noise)
    table = np.column_stack([np.array([offset, gain, usual]).T * group.capacity[:, None], scores])
    names = "offset", "gain", "usual_residual", "score"
    return [dict(zip(names, row, strict=True)) for row in table.tolist()]


def _peers(baseline: GroupBaseline, heard: Bools) -> list[list[int]]:
    """A node that no few peers predict better is compared with its whole group; some are named."""
    some = np.flatnonzero(heard)[: PEERS + 1].tolist()
    return [
        own or [other for other in some if other != node][:PEERS]
        for node, own in enumerate(baseline.peers.leading())
    ]

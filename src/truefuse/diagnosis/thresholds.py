"""Every tuning number of the diagnosis, with its reason.

A *row* is one node's reading in one round, and its *residual* is the reading less what its peers
predict. A *z-score* is a residual in standard deviations of the noise. The *wander* of a node is
the usual size of its residual's medians over blocks of rounds: what averaging does not remove.
`python -m benchmarks check_rules` shows what gets worse without each rule.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Thresholds:
    # What is learnt from
    sampled_rounds: int = 2048  # more would hardly sharpen a median
    blocks: int = 64  # so a lasting change must cover a sixteenth of the log
    block_rows: int = 4  # at the least, unless the log is too short for the fewest blocks
    fewest_blocks: int = 12  # so that the first third of even a short log can be a node's past
    stretches: int = 8  # a step spoils only one of them, and their median ignores it
    least_rows: int = 10  # fewer show nothing

    # Groups
    tight_correlation: float = 0.9  # such nodes measure one thing, whatever their units
    loose_correlation: float = 0.5  # below it, two nodes that have close partners are unrelated
    group_amplitude: float = 2.5  # a garden moves with the rooms, but several times as far
    # Usual distances within which nodes are linked: if they move together, as far, or neither.
    group_spacing: tuple[float, float, float] = 10.0, 4.0, 1.5
    group_spread: float = 2.0  # of the signal's deviations at most is such a distance
    rejoin_distance: float = 12.0  # tolerances from a group; further off, a node is of another kind

    # Calibration and noise
    follows: tuple[float, float] = 0.25, 4.0  # beyond these gains a node has no vote
    gain_prior: float = 4.0  # a signal weaker than this, in variances of the noise, shows no gain
    gain_range: float = 0.2  # nor does one that covers under this share of its quartiles' range
    coarse: float = 0.8  # of a step of the readings is the least noise, so one step is no fault
    extrapolation: float = 0.03  # the error of a gain, beyond the levels that it was learnt on
    kriging_ridge: float = 0.005  # of the mean variance, for peers that are copies of each other
    weight_error: float = (
        0.2  # of what the peers predict: a shadow may fall on close peers unevenly
    )
    variance_left: float = 0.8  # in a large group, peers must leave less than this of the variance

    # Rest and limits
    rest: float = 0.02  # of the busy level; a machine at rest still draws or reports a little
    busy: float = 0.1  # of the busy level; below it a sound machine may not have started yet
    limit_runs: int = 3  # an extreme value that comes back this often is a limit, not a failure
    limit_margin: float = 0.25  # of the range; nearer to a limit, a sound node may have reached it
    larger: float = 1.25  # a machine that always gives this much more is of another size
    idle_share: float = 0.25  # of the time at rest marks machines, which may have sizes
    alike: float = 1.12  # machines of one size are hardly ever calibrated further apart
    steady_yield: float = 2.0  # between the quartiles of a machine's ratio to the fleet
    wrong_unit: float = 30.0  # a ratio beyond this is no size

    # stuck, dead and silent
    stuck_rows: int = 6  # an hour of a ten-minute log; shorter repeats are common at turning points
    usual_runs: float = 3.0  # times the usual long run, as some nodes report a value several times
    movement: float = 3.0  # steps of the resolution, and deviations, that the others must move
    stale: float = 0.9  # a fine sensor that nearly always repeats is a slow one, filled in
    rare_repeats: float = 0.15  # a node that repeats less often has noise above its resolution
    improbable_run: int = 12  # at that chance, so many repeats come once in a billion rows
    fine_steps: float = 20.0  # a node alone whose range has fewer steps may repeat for hours
    regular: float = 1.25  # nights are never this much longer than the usual one
    routine: float = 0.75  # a failure that keeps coming back in this share of nodes is normal
    dead_share: float = 0.05  # of what the others read
    busy_share: float = 0.25  # fewer busy nodes may be a local shower, not the only sound ones
    long_rest: float = 1.5  # times the usual rest; what lasts longer is not a night
    silent_rounds: int = 12  # loggers drop a few rows all the time
    silent_gaps: float = 4.0  # times the usual long gap
    ragged_end: tuple[float, int] = 0.005, 200  # a share of the log, and rounds: exports end apart

    # Departures, row by row
    off: float = 3.0  # a row with this z-score is off
    outlier: float = 5.0  # and one with this is flagged even alone
    largest: float = 12.0  # no row counts for more, so that one spike is not an episode
    episode_rows: int = 4
    episode_excess: float = 15.0  # the sum of an episode's z-scores beyond `off`
    episode_gap: int = 8  # sound rows that end an episode
    mild_rows: int = 32  # the mean of so many rows shows shifts that single rows do not
    mild_wander: float = 5.0  # times the usual such mean, as real noise is autocorrelated
    shared_scatter: float = (
        1.25  # up to this, the scatter of a few nodes is chance, or one that is wrong
    )
    tail_decades: float = 2.0  # a sure departure is beyond the 99th percentile by so many decades
    tail_error: float = 0.15  # by which chance may steepen the tails, as few rows lie in them
    worse: float = 3.0  # times a fault's size makes a new fault

    # Lasting changes, in wanders
    suspect_change: float = 3.0
    sure_change: float = 4.5
    # Times the shift that several nodes show, to be a node's own; less if a baseline has seen them.
    beyond_several: tuple[float, float] = 2.0, 1.5
    beyond_doubt: float = 3.0  # times a sure change is sure even if several nodes show it
    plainly_stronger: float = 1.25  # of two close peers that diverge, the faulty one's lead
    lost_peer: float = 3.0  # times the others' wander shows that a node's closest peer is absent
    least_change: float = 0.6  # deviations; on a long log every change is certain, not all matter
    least_loss: float = 0.05  # but this share of a machine's output does, as a lost string shows
    seasons: float = 0.8  # of a year; on a shorter log a season cannot be told from a drift
    least_averaged: float = 0.4  # of the wander is left in a long window, as it is estimated
    drift_misfit: float = 0.7  # a ramp must leave under this share of a step's squared misfit

    # Nodes that were never sound
    suspect_distance: float = 4.0  # times the usual distance to the nearest peer
    sure_distance: float = 8.0
    calibration: float = 0.8  # of the signal's deviation, over the number of peers: may be chance
    noisy: float = 1.75  # times the typical node's jitter
    uneven_noise: float = 1.2  # and up to so many times more where several nodes have more
    white: float = 0.7  # of its deviations' size is the jitter of a node that is noisy
    chance: float = 0.001  # that a few sound nodes agree so closely that another seems apart

    # What a node's place could explain
    close: float = 0.1  # of the signal's deviation; nodes that agree so well share one place
    close_noise: float = 2.0  # as do nodes that differ by no more than so many deviations
    steady: float = 0.03  # of the signal's deviation; nodes that wander less move as one
    slight: float = 0.05  # of it; a smaller difference is listed only if it is sure
    several: float = 2.5  # so many nodes, and this share of a large group, show what is usual
    several_share: float = 0.05
    place: float = 5.0  # elsewhere, so many times their usual distance
    matters: float = 0.4  # of what a place could explain makes a node suspect
    matters_between_two: float = 0.3  # less, as a pair's own drift widens what a place explains
    gross: float = 2.5  # times a node's usual range, beyond all that it read before
    cycle: float = 86_400  # seconds; it takes a day to see how much most signals vary
    early: float = 20.0  # deviations of the noise that the time of day could explain until then
    moved: float = 2.0  # of two nodes, the faulty one's move is so many times as unusual

    # Kinds
    most: float = 0.7  # of the wrong rows must show a kind
    one_sided: float = 0.85  # of them must lie on one side, or the node is noisy
    gain_evidence: float = 4.0  # z-scores in all, by which a gain must fit better than an offset

    # Verdicts
    lasting: float = 0.5  # of a node's rows, in one episode
    recurring: float = 0.1  # of them, in several
    recurrences: int = 3
    recurrence_gap: float = 3.0  # times a fault's length so far may pass before it comes back
    vague_end: float = 0.05  # of its length may follow a mild fault that is still going on
    most_episodes: int = 2000

    # Round by round
    learning_rounds: int = 48  # enough for the noise to within a fifth
    recent_rounds: int = 512  # that are all kept, besides the sample
    review_share: float = 1 / 16  # of all the rounds may pass between reviews, if nothing is odd

    def long_silence(self, usual_gap: Any) -> Any:
        """The rounds after which a sensor is silent."""
        return np.maximum(self.silent_rounds, self.silent_gaps * usual_gap)


DEFAULTS = Thresholds()

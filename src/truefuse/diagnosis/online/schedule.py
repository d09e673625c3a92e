"""When a stream's record is worth diagnosing again. This decides no verdict, only its delay."""

import math
from typing import NamedTuple

import numpy as np

from truefuse.common.arrays import Bools, Floats
from truefuse.diagnosis.thresholds import Thresholds

SIGNS = "missing", "repeated", "zero", "far", "calm"
BACKOFF = 1.4  # a sign that goes on is looked at again after this many times as long
# But for a burst, reviews are so many rounds apart, and more by the root of the number of nodes.
# That bounds the processor's load in a fleet where something is always odd.
ROUNDS_A_REVIEW, ROUNDS_A_ROOT, BURST = 12, 3, 6
LONG_AGO = -(1 << 30)  # a round


class Signs(NamedTuple):
    """Of one round; each is (signs, nodes)."""

    shown: Bools
    seen: Bools  # a sign that could not be seen stays as it was
    needed: Floats  # the rounds that it takes to call for a review


class ReviewSchedule:
    """Counts for how long each node has shown each sign of a fault, or of its end."""

    def __init__(self, nodes: int, settings: Thresholds) -> None:
        self._settings = settings
        self._patience = np.where(np.array(SIGNS) == "far", settings.episode_gap, 0)[:, None]
        # By sign and node: its rounds so far, the rounds since, and its rounds at the last review.
        self.counts = np.zeros((3, len(SIGNS), nodes))
        self.reviewed = self.budget_used_until = 0  # rounds

    def add_nodes(self, count: int) -> None:
        self.counts = np.pad(self.counts, ((0, 0), (0, 0), (0, count)))

    def force_review(self) -> None:
        """The next round has a review, whatever it costs."""
        self.reviewed, self.budget_used_until = LONG_AGO, 0

    def note(self, signs: Signs) -> Bools:
        """Count a round. Returns the nodes that call for a review."""
        rounds, since, before = self.counts
        rounds += signs.shown
        since[:] = np.where(signs.shown, 0, since + signs.seen)
        self.counts[:, since > self._patience] = 0
        return np.asarray((rounds >= np.maximum(signs.needed, BACKOFF * before)).any(axis=0))

    def rounds_of(self, sign: str) -> Floats:
        """By node: in how many rounds it has shown the sign, since that began."""
        return np.asarray(self.counts[0, SIGNS.index(sign)])

    def takes_review(self, round: int, urgent: bool) -> bool:
        """Whether one is due in this round. If so, it counts as done."""
        usual = min(self._settings.review_share * round, self._settings.recent_rounds / 2)
        cost = ROUNDS_A_REVIEW + ROUNDS_A_ROOT * math.isqrt(self.counts.shape[-1])
        wanted = urgent or round - self.reviewed >= max(usual, 1.5 * cost)
        if not wanted or self.budget_used_until - round > (BURST - 1) * cost:
            return False
        self.reviewed, self.budget_used_until = round, max(self.budget_used_until, round) + cost
        self.counts[2] = self.counts[0]
        return True

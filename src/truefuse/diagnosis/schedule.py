"""When a stream's record is worth diagnosing again. This decides no verdict, only its delay."""

import math

import numpy as np

from truefuse.common.arrays import Bools, Floats
from truefuse.diagnosis.thresholds import Thresholds

SIGNS = "missing", "repeated", "zero", "far", "calm"
BACKOFF = 1.4  # a sign that goes on is looked at again after this many times as long
# But for a burst, reviews are so many rounds apart, and more by the root of the number of nodes.
# That bounds the processor's load in a fleet where something is always odd.
ROUNDS_A_REVIEW, ROUNDS_A_ROOT, BURST = 12, 3, 6


class Schedule:
    """Counts for how long each node has shown each sign of a fault, or of its end."""

    def __init__(self, nodes: int, settings: Thresholds) -> None:
        self._settings = settings
        # By sign and node: its rounds so far, the rounds since, and its rounds at the last review.
        self.counts = np.zeros((3, len(SIGNS), nodes))
        self.reviewed = self.paid_until = 0  # rounds

    def add_nodes(self, count: int) -> None:
        self.counts = np.pad(self.counts, ((0, 0), (0, 0), (0, count)))

    def note(self, shown: Bools, seen: Bools) -> None:
        """Both are (signs, nodes). A sign that could not be `seen` stays as it was."""
        rounds, since, _ = self.counts
        rounds += shown
        since[:] = np.where(shown, 0, since + seen)
        patience = np.where(np.array(SIGNS) == "far", self._settings.lull, 0)
        self.counts[:, since > patience[:, None]] = 0

    def urgent(self, needed: Floats) -> Bools:
        """The nodes that have shown a sign for as many rounds as it takes, (signs, nodes)."""
        rounds, _, before = self.counts
        return np.asarray((rounds >= np.maximum(needed, BACKOFF * before)).any(axis=0))

    def takes_review(self, round: int, urgent: bool) -> bool:
        """Whether one is due in this round. If so, it counts as done."""
        usual = min(self._settings.review_share * round, self._settings.recent_rounds / 2)
        cost = ROUNDS_A_REVIEW + ROUNDS_A_ROOT * math.isqrt(self.counts.shape[-1])
        wanted = urgent or round - self.reviewed >= max(usual, 1.5 * cost)
        if not wanted or self.paid_until - round > (BURST - 1) * cost:
            return False
        self.reviewed, self.paid_until = round, max(self.paid_until, round) + cost
        self.counts[2] = self.counts[0]
        return True

"""When a stream's record is worth diagnosing again. This decides no verdict, only its delay."""

import numpy as np

from truefuse.common.arrays import Bools, Floats
from truefuse.diagnosis.thresholds import Thresholds

SIGNS = "missing", "repeated", "zero", "far", "calm"
BACKOFF = 1.4  # a sign that goes on is looked at again after this many times as long
NODES_A_ROUND = 64  # reviews are further apart in a large fleet, which bounds the processor's load


class Schedule:
    """Counts for how long each node has shown each sign of a fault, or of its end."""

    def __init__(self, nodes: int, settings: Thresholds) -> None:
        self._settings = settings
        # By sign and node: its rounds so far, the rounds since, and its rounds at the last review.
        self.counts = np.zeros((3, len(SIGNS), nodes))
        self.reviewed = 0

    def add_nodes(self, count: int) -> None:
        self.counts = np.pad(self.counts, ((0, 0), (0, 0), (0, count)))

    def note(self, shown: Bools, seen: Bools) -> None:
        """Both are (signs, nodes). A sign that could not be `seen` in this round stays as it was."""
        rounds, since, _ = self.counts
        rounds += shown
        since[:] = np.where(shown, 0, since + seen)
        patience = np.where(np.array(SIGNS) == "far", self._settings.lull, 0)
        self.counts[:, since > patience[:, None]] = 0

    def urgent(self, needed: Floats) -> Bools:
        """The nodes that have shown a sign for as many rounds as it takes, (signs, nodes)."""
        rounds, _, before = self.counts
        return np.asarray((rounds >= np.maximum(needed, BACKOFF * before)).any(axis=0))

    def is_due(self, round: int, urgent: bool) -> bool:
        settings = self._settings
        usual = min(
            max(settings.review_share * round, 2 * settings.lull), settings.recent_rounds / 2
        )
        least = self.counts.shape[-1] // NODES_A_ROUND
        return round - self.reviewed >= (least if urgent else max(usual, least))

    def done(self, round: int) -> None:
        self.reviewed, self.counts[2] = round, self.counts[0]

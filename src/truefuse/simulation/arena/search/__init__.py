"""An adversary that searches: an optimiser looks for the stream on which a method errs most."""

from truefuse.simulation.arena.search.evolution import retry, saved_trials, search
from truefuse.simulation.arena.search.readings import streams
from truefuse.simulation.arena.search.recovery import wild_errors, wild_stream
from truefuse.simulation.arena.search.scoring import play, score
from truefuse.simulation.arena.search.trial import Conditions, Flaws, Lie, Ring, Trial

__all__ = [
    "Conditions",
    "Flaws",
    "Lie",
    "Ring",
    "Trial",
    "play",
    "retry",
    "saved_trials",
    "score",
    "search",
    "streams",
    "wild_errors",
    "wild_stream",
]

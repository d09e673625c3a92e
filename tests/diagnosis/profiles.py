"""A profile that is written out, for the tests of single rules."""

import numpy as np

from truefuse.diagnosis.learnt.profile import Profile


def plain_profile(nodes, **changes):
    """That of thermometers with steps of 0.01, a scatter of 0.1, a range of 10 and no limits."""
    own = {
        "resolution": 0.01,
        "repeats": 0.5,
        "usual_run": 1,
        "usual_gap": 1,
        "floor": np.nan,
        "ceiling": np.nan,
    }
    shared = {"longest_run": 10, "high": 30, "rest": 0, "span": 10, "scatter": 0.1, "usual_rest": 0}
    arrays = {name: np.full(nodes, changes.pop(name, usual), float) for name, usual in own.items()}
    return Profile(**arrays, **shared | changes)

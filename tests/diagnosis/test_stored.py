"""A stored baseline may come from anybody, so each of its arrays is checked."""

import numpy as np
import pytest
from fleets import examine, half_hours, thermometers

from truefuse import TruefuseError
from truefuse.diagnosis.learnt.stored import from_arrays, to_arrays

READINGS = thermometers(3, 200)
ARRAYS = to_arrays(examine(READINGS, **half_hours(READINGS)).baseline)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("groups", lambda a: a[:2], "do not match"),
        ("groups", lambda a: a - 2, "'groups'"),
        ("groups", lambda a: [0, 0, 1e200], "do not match"),
        ("0.offset", lambda a: a[:2], "'offset'"),
        ("0.offset", lambda a: a[:, None], "'offset'"),
        ("0.offset", lambda a: a * np.nan, "'offset'"),
        ("0.offset", lambda a: a + 1e300, "'offset'"),
        ("0.history", lambda a: a[:, :0], "'history'"),
        ("0.noise", lambda a: a * 0, "'noise'"),
        ("0.spread", lambda a: -a, "'spread'"),
        ("0.index", lambda a: a + 1, "peers"),
        ("0.index", lambda a: a - 1, "peers"),
        ("0.levels", lambda a: a[::-1], "levels"),
        ("0.covariance", lambda a: -a, "covariances"),
    ],
)
def test_damage_is_refused(name, damage, message):
    with pytest.raises(TruefuseError, match=message):
        from_arrays(ARRAYS | {name: damage(ARRAYS[name])})


def test_a_duration_that_json_could_not_hold_is_infinite():
    assert from_arrays(ARRAYS).parts[0].duration == 199 * 1800
    assert from_arrays(ARRAYS | {"0.duration": None}).parts[0].duration == np.inf


def test_the_first_format():
    old = {name[2:]: array for name, array in ARRAYS.items() if name.startswith("0.")}
    rests = [from_arrays(old | {"signed": flag}).parts[0].profile.rest for flag in (True, False)]
    assert rests == [0, 0.02 * old["high"]]
    with pytest.raises(TruefuseError, match="gains"):
        from_arrays(old | {"signed": True, "gain": [1, 1, 0]})

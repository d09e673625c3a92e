"""How fast the fit forgets."""

import math

from truefuse.maths import Value, clip, log, maximum, minimum, square_norm, total, where
from truefuse.methods.base import View
from truefuse.methods.trust.bias import Pull, Pulls
from truefuse.methods.trust.local import LocalFit
from truefuse.methods.trust.screening import NEGLIGIBLE, Links

_YOUNGEST = 10  # rounds


def rate(age: Value, rounds: float | None) -> Value:
    """Twice a plain mean's rate, so that the first rounds, judged on little, fade."""
    return maximum(2 / (age + 3), 0 if rounds is None else 1 / rounds)


def automatic_age(node: View, links: Links, fit: LocalFit, pulls: Pulls) -> Value:
    """Grow older while the majority's pull averages to zero, and younger while it does not."""
    age, dim = fit.age.value, links.u.size
    # The centre varies less than one link does. The first term is room for a minority to move it.
    share = minimum(0.15 + 1.6 / total(links.active), 1)
    share = share * allowance_for_weather(node, links, fit, pulls.redness)

    def surprise(pull: Pull, log_odds: float) -> Value:
        # χ²/dim passes this bound with a probability below exp(−log_odds).
        bound = 1 + 2 * math.sqrt(log_odds / dim) + 2 * log_odds / dim
        return square_norm(pull.centre) / (share * pull.chance * bound)

    drifting = 4 * clip(surprise(pulls.slow, log_odds=1) - 1, 0, 2)
    older = where(surprise(pulls.quick, log_odds=7) > 1, 0.7 * age, age + 1 - drifting)
    return maximum(older, minimum(age + 1, _YOUNGEST))


def allowance_for_weather(node: View, links: Links, fit: LocalFit, redness: Value) -> Value:
    """Real errors linger, at every time scale and at all nodes at once, while the truth stays.

    So ask for far more evidence where they do, unless the errors have also grown sevenfold.
    """
    now, usual = log(maximum(fit.noise.value, NEGLIGIBLE)), node.remember("usual log noise")
    usual.average(now, maximum(1 / (fit.age.value + 1), 0.001), when=links.any_heard)
    return where(now - usual.value > 2 * math.log(7), 1, redness**2)

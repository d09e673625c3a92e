"""An attack of one's own. In a scenario: kind = "creeping_attack.py:creep"."""

from truefuse.maths import minimum
from truefuse.simulation.attacks import Attack


def creep(rate=0.001, size=1.0):
    """False data that grows by `rate` with each lie, so that no single round looks odd."""

    def reading(liar):
        told = liar.remember("lies told")
        told.set(told.value + liar.lying)
        return liar.u, liar.y + minimum(rate * told.value, size) * (liar.u @ liar.direction)

    return Attack(reading=reading)

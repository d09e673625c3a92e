import math
from truefuse.maths import *
from truefuse.methods.base import *
from truefuse.methods.gains import gc_penalty
from truefuse.methods.checks import number


def trust(memory: float | str = "auto") -> Method:
    least = 0.0 if memory in ("auto", math.inf) else 1 / number("memory", memory)

    def adapt(node):
        u, y, e, heard = node.readings
        dim = u.size
        L = lambda n, s=(): node.remember(n, s, per_link=True)
        heard = heard & (square_norm(u) > 0) & (square_norm(u) < 1e200) & (abs(y) < 1e100)
        u = where(heard, u, 0)
        e = where(heard, e, 0)
        y = where(heard, y, 0)
        some = total(heard) > 0
        age = node.remember("age")
        age.set(age.value + some)
        rate = maximum(2 / (age.value + 3), least)
        count = L("count")
        count.set(count.value + heard)
        known = count.value > 0
        below, pivots, local = (
            node.remember("below", (dim, dim)),
            node.remember("pivots", (dim,)),
            node.remember("local", (dim,)),
        )
        e = y - u @ local.value
        f = Factor(below.value, pivots.value)
        f = Factor(
            f.below,
            maximum(f.pivots * where(some, 1 - rate, 1), maximum(1e-24 * f.diagonal(), 1e-60)),
        )
        noise = L("noise")
        now = lower_median(e * e, heard)
        noise.average(
            minimum(e * e, 9 * maximum(noise.value, now)), running_rate(count.value, 0.05), heard
        )
        ref = maximum(lower_median(noise.value, known), 1e-60)
        v = maximum(noise.value, ref / 2)
        z = f.decorrelate(u) / sqrt(f.pivots)
        h = square_norm(z)
        lever = minimum(maximum(4 * lower_median(h, heard), 1) / h, 1)
        pull = L("pull", (dim,))
        slow = running_rate(count.value, rate / 10)
        pull.average(u * sqrt(lever) * clip(e / sqrt(ref), -2, 2), slow, heard)
        b = f.decorrelate(pull.value) / sqrt(f.pivots)
        q = square_norm(b - median(b, known))
        qr = maximum(lower_median(q, known), slow * lower_median(h, heard) / 2)
        standing = ref / v / (1 + (q / maximum(4 * qr, 1e-300)) ** 4)
        L("standing").set(minimum(2 * standing, 1), heard)
        w = where(
            heard,
            standing * lever * gc_penalty(e / sqrt(maximum(minimum(v, 4 * ref), ref)), 6, 3),
            0,
        )
        f, step = f.absorb(u, e, w * rate)
        below.set(f.below)
        pivots.set(f.pivots)
        return local.set(local.value + step)

    def combine(node, phi):
        dim = phi.own.size
        f = Factor(node.remember("below", (dim, dim)).value, node.remember("pivots", (dim,)).value)
        d = f.square_length(phi.received - phi.own)
        return mean(phi.received, phi.heard & (d <= 4 * lower_median(d, phi.heard)), phi.own)

    return Method(adapt, combine, lambda node: node.remember("standing", per_link=True).value)

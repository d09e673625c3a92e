"""All that `trust` remembers from one round to the next. Each entry starts at zero.

The names in quotes are keys of stored state, so they must not change with the fields' names.
"""

from dataclasses import dataclass

from truefuse.maths import Factor, Operand
from truefuse.methods.base import Memory, View


@dataclass(frozen=True)
class StoredFactor:
    below: Memory
    pivots: Memory

    @property
    def value(self) -> Factor:
        return Factor(self.below.value, self.pivots.value)

    def set(self, factor: Factor, when: Operand = 1) -> Factor:
        return Factor(self.below.set(factor.below, when), self.pivots.set(factor.pivots, when))


@dataclass(frozen=True)
class LinkFit:
    """One link's least-squares fit of the node's residuals, in typical deviations."""

    factor: StoredFactor  # of Σ a w u uᵀ, where a is a reading's share of the window
    projected: Memory  # the coefficients, in that factor's basis
    mass: Memory  # Σ a w
    spread: Memory  # Σ a² w, which says how far chance moves the fit


@dataclass(frozen=True)
class OwnFit:
    """A least-squares fit of one link's readings alone, in the data's units."""

    factor: StoredFactor  # of Σ w u uᵀ
    projected: Memory  # the coefficients, in that factor's basis
    mass: Memory  # Σ w
    log_noise: Memory  # the logarithm of the variance of its recent residuals


@dataclass(frozen=True)
class OwnState:
    """What depends on one link's readings and on nothing else."""

    stable: OwnFit  # since the truth last changed
    reactive: OwnFit  # of the last few readings
    lasting: OwnFit  # of them all
    readings: Memory  # how many the fits have had
    silence: Memory  # rounds since the last
    usual_gap: Memory  # the longest of its recent silences
    samples: Memory  # how many showed the noise
    lead: Memory  # of the reactive fit, in log loss
    last_residual: Memory  # of the stable fit
    similarity: Memory  # of its successive residuals
    ordinary: Memory  # whether the last reading was no outlier
    lone_outlier: Memory  # whether it was a gross one, after an ordinary one
    impulses: Memory  # a fading count of those that an ordinary one also followed
    excess: Memory  # for each coefficient, the extra log noise of the readings that show it
    trace: Memory  # of the stable fit's R
    inverse: Memory  # the diagonal of its R⁻¹; zero for a coefficient not yet seen
    lasting_inverse: Memory
    least: Memory  # these two are the range of each regressor
    most: Memory
    outdated: Memory  # whether a new direction has been seen since those were worked out


@dataclass(frozen=True)
class LinkState:
    """What is kept of each link, the node's link to itself included."""

    readings: Memory  # how many it has sent
    silence: Memory  # as in `own`, but these two count only the rounds in which a link is heard
    usual_gap: Memory
    inputs: Memory  # the mean of its recent regressors
    usual_inputs: Memory  # and of them all
    last_u: Memory
    last_y: Memory
    resolution: Memory  # the least change of y so far
    last_square: Memory  # of its error
    level: Memory  # its mean square error, over the majority's scale
    own: OwnState
    quick: LinkFit
    slow: LinkFit
    quick_agreement: Memory  # as its quick fit was last judged
    slow_agreement: Memory  # as its slow fit was last judged
    share: Memory  # see `votes.fair_share`
    outside: Memory  # whether its own fit lies outside the bounds
    disagreement: Memory  # near 1 if it disagrees with the majority, or is far noisier
    reading_distrust: Memory  # these two make up the reported trust
    estimate_distrust: Memory


@dataclass(frozen=True)
class Candidates:
    """One entry for each candidate memory, from the shortest to the longest."""

    fits: Memory
    ages: Memory  # rounds since it last started again
    log_loss: Memory  # of its usual mean square error
    variances: Memory  # of its fit, over that of a fit to one round
    regrets: Memory  # its summed log loss, less that of the best
    excess: Memory  # its log loss over the longest memory's, once residuals are whitened
    moments: Memory  # mean products of successive residuals: now², now × before, before²


@dataclass(frozen=True)
class Level:
    """An amount of information, by which directions are sorted."""

    size: Memory
    factor: StoredFactor  # of R + size × I


@dataclass(frozen=True)
class Outbox:
    """What a node with a budget of traffic has yet to send."""

    factor: StoredFactor  # of its own unsent readings
    projected: Memory  # their fit, in that factor's basis
    turn: Memory  # the row of the factor that goes next
    credit: Memory  # rounds in which it may send; negative after urgent readings
    quiet: Memory  # rounds since it sent
    squares: Memory  # of its own last two errors
    sending: Memory  # whether it sends in this round


@dataclass(frozen=True)
class Inbox:
    """What a node with a budget of traffic has last heard on each link."""

    estimate: Memory
    age: Memory  # in rounds; 0 until one has come


@dataclass(frozen=True)
class TrustState:
    link: LinkState
    candidates: Candidates
    calls: Memory  # rounds in which any link was heard
    rounds: Memory  # those of them in which a trusted link was
    scored: Memory  # those of them in which such a link was not at rest
    scale: Memory  # the majority's square error, of late
    noise: Memory  # the variance of a typical link's error
    resolution: Memory  # the least change of y, by the majority
    median_gap: Memory  # the median link's
    unreviewed: Memory  # rounds since the last review
    lowest: Memory  # these two bound each coefficient
    highest: Memory
    information: StoredFactor  # of what the trusted links bring in one round
    regularised: StoredFactor  # the same with the prior's ridge, for the candidates' steps
    precisions: Memory  # the inverses of its pivots; zero where the readings decide nothing
    whole_view: Memory  # whether most links see all of x, each by itself
    weak: Level  # neighbours may know a direction with less information better
    unknown: Level  # and one with less than this is not known here at all
    slow_inputs: Memory  # the share of the inputs' variation that a short window misses
    slow_errors: Memory  # the share of the links' disagreement that white noise does not explain
    redness: Memory  # the same, where the disagreement passes, as fixed offsets do not
    fit: Memory  # the best candidate's
    variance: Memory  # likewise
    borrowed: Memory  # what the neighbours' estimates added to the fit


def recall(node: View, count: int) -> TrustState:
    dim = node.x.size

    def own(name: str, *shape: int) -> Memory:
        return node.remember(name, shape)

    def each(name: str, *shape: int) -> Memory:
        return node.remember(name, shape, per_link=True)

    def link_fit(name: str) -> LinkFit:
        factor = StoredFactor(each(f"{name} below", dim, dim), each(f"{name} pivots", dim))
        sums = each(f"{name} mass"), each(f"{name} spread")
        return LinkFit(factor, each(f"{name} fit", dim), *sums)

    def own_fit(name: str) -> OwnFit:
        factor = StoredFactor(each(f"{name} below", dim, dim), each(f"{name} pivots", dim))
        sums = each(f"{name} mass"), each(f"{name} log noise")
        return OwnFit(factor, each(f"{name} fit", dim), *sums)

    def factor(name: str) -> StoredFactor:
        return StoredFactor(own(f"{name} below", dim, dim), own(f"{name} pivots", dim))

    own_state = OwnState(
        stable=own_fit("stable"),
        reactive=own_fit("reactive"),
        lasting=own_fit("lasting"),
        readings=each("own readings"),
        silence=each("own silence"),
        usual_gap=each("own habit"),
        samples=each("noise samples"),
        lead=each("lead"),
        last_residual=each("last residual"),
        similarity=each("similarity"),
        ordinary=each("ordinary"),
        lone_outlier=each("lone outlier"),
        impulses=each("impulses"),
        excess=each("excess noise", dim),
        trace=each("stable trace"),
        inverse=each("stable inverse", dim),
        least=each("least input", dim),
        most=each("most input", dim),
        outdated=each("outdated"),
        lasting_inverse=each("lasting inverse", dim),
    )
    link = LinkState(
        readings=each("readings"),
        silence=each("silence"),
        usual_gap=each("habit"),
        inputs=each("inputs", dim),
        usual_inputs=each("usual inputs", dim),
        last_u=each("last u", dim),
        last_y=each("last y"),
        resolution=each("resolution"),
        last_square=each("last square"),
        level=each("level"),
        own=own_state,
        quick=link_fit("quick"),
        slow=link_fit("slow"),
        quick_agreement=each("quick standing"),
        slow_agreement=each("slow standing"),
        share=each("share"),
        outside=each("outside"),
        disagreement=each("dissent"),
        reading_distrust=each("reading doubt"),
        estimate_distrust=each("estimate doubt"),
    )
    candidates = Candidates(
        fits=own("fits", count, dim),
        ages=own("ages", count),
        log_loss=own("log loss", count),
        variances=own("variances", count),
        regrets=own("lags", count),
        excess=own("whitened excess", count),
        moments=own("moments", 3, count),
    )
    return TrustState(
        link,
        candidates,
        calls=own("calls"),
        rounds=own("rounds"),
        scored=own("scored"),
        scale=own("scale"),
        noise=own("noise"),
        resolution=own("resolution of all"),
        median_gap=own("usual habit"),
        unreviewed=own("unreviewed"),
        lowest=own("lowest", dim),
        highest=own("highest", dim),
        information=StoredFactor(own("below", dim, dim), own("pivots", dim)),
        regularised=factor("regularised"),
        precisions=own("precisions", dim),
        whole_view=own("whole view"),
        weak=Level(own("weak"), factor("weak")),
        unknown=Level(own("unknown"), factor("unknown")),
        slow_inputs=own("slow inputs"),
        slow_errors=own("slow errors"),
        redness=own("redness"),
        fit=own("fit", dim),
        variance=own("variance"),
        borrowed=own("borrowed", dim),
    )


def recall_outbox(node: View) -> Outbox:
    dim, own = node.x.size, node.remember
    factor = StoredFactor(own("unsent below", (dim, dim)), own("unsent pivots", (dim,)))
    return Outbox(
        factor,
        projected=own("unsent fit", (dim,)),
        turn=own("turn"),
        credit=own("credit"),
        quiet=own("quiet"),
        squares=own("own squares", (2,)),
        sending=own("speaking"),
    )


def recall_inbox(node: View) -> Inbox:
    return Inbox(
        estimate=node.remember("last estimate", (node.x.size,), per_link=True),
        age=node.remember("estimate age", per_link=True),
    )

"""A group's baseline, from a sample of its rounds."""

from dataclasses import replace

import numpy as np

from truefuse.common.arrays import Bools, Floats, Ints
from truefuse.diagnosis.fleet import Fleet
from truefuse.diagnosis.learnt.baseline import RANGES, GroupBaseline
from truefuse.diagnosis.learnt.comparison import Calibrated, calibrate, compare
from truefuse.diagnosis.learnt.peers import PEERS, learn_peers
from truefuse.diagnosis.learnt.profile import Profile
from truefuse.diagnosis.statistics import (
    MAD_TO_DEVIATION,
    PERCENTILE_99,
    UPPER_QUARTILE,
    in_blocks,
    means,
    medians,
    quantile,
    quantiles,
    winsorised,
)
from truefuse.diagnosis.thresholds import Thresholds

NOISE_BINS, BIN_ROWS, CURVE_ROWS = 12, 300, 40_000


def block_count(rows: int, settings: Thresholds) -> int:
    fewest = min(max(rows, 1), settings.fewest_blocks)
    return int(np.clip(rows // settings.block_rows, fewest, settings.blocks))


def _stretch_count(rows: int, length: int, settings: Thresholds) -> int:
    """Of about this length, but always so many that a step leaves some of them sound."""
    return int(np.clip(rows // length, settings.stretches // 2, settings.stretches))


def learn_baseline(
    fleet: Fleet,
    rounds: Ints,
    sound: Bools,
    profile: Profile,
    capacity: Floats,
    given: GroupBaseline | None,
    settings: Thresholds,
) -> GroupBaseline:
    """From the `sound` rows of these rounds. What is `given` stands, and is only completed."""
    if given and given.known.all():
        return given
    sample, sound = fleet.at(rounds), sound[:, rounds]
    offset, gain = fit_lines(sample, sound, sound, given, settings)
    known = np.isfinite(offset) & (sound.sum(axis=1) >= settings.least_rows)
    offset, gain = np.where(known, offset, 0), np.where(known, gain, 1)
    part = calibrate(sample, offset, gain, sound, settings)
    deviations = np.where(sound, part.deviations, np.nan)
    count = block_count(len(rounds), settings)
    # Long enough to show which nodes move together, and short enough to leave a drift out.
    blocks = in_blocks(deviations, max(count // settings.block_rows, settings.stretches))
    blocks -= medians(blocks)[..., None]
    # Two nodes that step at once need not be peers, so no block counts for more than the next.
    power = np.nan_to_num(means(blocks**2))[..., None]
    second = np.sort(power, axis=1)[:, -2:-1]
    blocks *= np.sqrt(np.divide(second, power, np.ones(power.shape), where=power > second))
    peers = learn_peers(winsorised(blocks.reshape(len(sound), -1), 0.005), settings)

    predicted, inflation = peers.predict(deviations, deviations == deviations)
    residuals = (deviations - predicted) / inflation
    readings = np.where(sound, sample.readings, np.nan)
    ranges = quantiles(readings, RANGES).T
    step = max(settings.coarse * quantile(profile.resolution), 1e-9 * profile.high, 1e-150)
    if len(sound) < sample.quorum:
        residuals = _without_noisy_stretches(residuals, settings)
    own_noise = _own_noise(residuals, step, settings)
    levels, noise = noise_curve(residuals / own_noise[:, None], part.level, step)
    learnt = GroupBaseline(
        profile=profile,
        peers=peers,
        known=known,
        renewed=np.full(len(known), np.nan),
        capacity=capacity,
        offset=offset,
        gain=gain,
        own_noise=own_noise,
        jitter=means(jitters(deviations, fleet.numbers[rounds])),
        ranges=ranges,
        history=medians(in_blocks(deviations, count)),
        block_length=float(np.diff(fleet.numbers[rounds]).sum() + 1) / count,
        duration=fleet.duration(rounds),
        levels=levels,
        noise=noise,
        tail=1,
        extreme=settings.outlier,
        spread=quantile(np.subtract(*quantiles(readings, [0.95, 0.05])), default=0.0) / 3.3,
    )
    return (
        given.completed(learnt)
        if given
        else _refined(learnt, sample, sound, part.level, step, settings)
    )


def fit_lines(
    sample: Fleet, rows: Bools, voting: Bools, given: GroupBaseline | None, settings: Thresholds
) -> tuple[Floats, Floats]:
    """Each node's offset and gain in these `rows`. The `given` ones fix the typical node."""
    nodes = len(rows)
    offset, gain = (given.offset, given.gain) if given else (np.zeros(nodes), np.ones(nodes))
    fixed = given.known if given else np.zeros(nodes, dtype=bool)
    # The median of raw readings jumps when a node drops out, so the first fit uses full rounds.
    voters = voting.sum(axis=0)
    for chosen in rows & (voters >= quantile(voters, 0.9)), rows:
        part = calibrate(sample, np.nan_to_num(offset), gain, voting, settings)
        shift, slope = _line(part, chosen, settings)
        fitted = np.nan_to_num(offset) + shift, gain + slope
        offset, gain = np.where(fixed, offset, fitted[0]), np.where(fixed, gain, fitted[1])
    return fitted


def _line(part: Calibrated, rows: Bools, settings: Thresholds) -> tuple[Floats, Floats]:
    """The slope is fitted in detrended stretches, so that no step or drift passes for a gain."""
    deviations = np.where(rows, part.deviations, np.nan)
    count = _stretch_count(rows.shape[1], 2 * settings.least_rows, settings)
    y = winsorised(in_blocks(deviations, count), 0.02)
    x = np.where(y == y, in_blocks(part.level, count), np.nan)
    time = np.where(y == y, np.arange(y.shape[-1]), np.nan)
    x, y, time = (values - means(values)[..., None] for values in (x, y, time))
    x, y = (v - time * (means(v * time) / means(time * time))[..., None] for v in (x, y))
    signal, shared = means(x * x), means(x * y)
    noise = np.maximum(means(y * y) - shared**2 / signal, 0)
    noise = np.fmin(noise, medians(noise.T))  # it is the typical node's that blurs the signal
    # A gain that is seen over a small part of the signal's range says little about the rest.
    spread = quantile(np.subtract(*quantiles(part.level[:PEERS], [0.75, 0.25])), default=0.0)
    small = (settings.gain_range * spread) ** 2
    prior = settings.gain_prior * noise + small * (small / signal)
    slope = np.nan_to_num(medians(shared / (signal + prior)))
    return medians(deviations - slope[:, None] * part.level), slope


def jitters(deviations: Floats, numbers: Ints) -> Floats:
    """How far each deviation is from the one before; as large as the noise, if that is white."""
    steps = np.abs(np.diff(deviations, prepend=np.nan)) * (np.pi**0.5 / 2)
    return np.where(np.diff(numbers, prepend=-2) == 1, steps, np.nan)


def _own_noise(residuals: Floats, step: float, settings: Thresholds) -> Floats:
    """From a node's quieter stretches, so that noise which sets in later is not its own."""
    count = _stretch_count(residuals.shape[1], settings.mild_rows, settings)
    usual = quantiles(quantiles(np.abs(in_blocks(residuals, count)), [0.75])[0], [0.25])[0]
    return np.asarray(np.fmax(usual / max(quantile(usual, default=0.0), step), 1))


def _without_noisy_stretches(residuals: Floats, settings: Thresholds) -> Floats:
    """One or two nodes have no typical one to set the standard, but most of their stretches do."""
    usual = medians(in_blocks(np.abs(residuals), settings.stretches))
    stretch = np.arange(residuals.shape[1]) * settings.stretches // max(residuals.shape[1], 1)
    return np.where(
        (usual > settings.outlier * -medians(-usual)[:, None])[:, stretch], np.nan, residuals
    )


def noise_curve(residuals: Floats, level: Floats, least: float) -> tuple[Floats, Floats]:
    """Levels of the signal and the noise at each, from arrays of (nodes, rows)."""
    sizes = np.abs(residuals)
    overall = max(quantile(quantiles(sizes, [0.75])[0], default=0.0) / UPPER_QUARTILE, least)
    # A noisy minority must not set the group's standard.
    quiet = ~(medians(sizes) > 2 * overall)[:, None] & (sizes == sizes)
    sizes, level = sizes[quiet], level[quiet]
    if not len(sizes) or not np.ptp(level):
        return np.zeros(1), np.array([overall])
    every = len(sizes) // CURVE_ROWS + 1
    order = np.argsort(level[::every]) * every
    count = int(np.clip(len(order) // BIN_ROWS, 1, NOISE_BINS))
    bins = in_blocks(sizes[order], count)
    scales = quantiles(bins, [0.75])[0]
    # The highest levels are rare, and their noise goes on growing; but one episode may fill them.
    top = quantile(sizes[order[-max(bins.shape[1] // 6, 50) :]]) * MAD_TO_DEVIATION * UPPER_QUARTILE
    if scales[-1]:  # An exact log has no noise to grow.
        growth = scales[-1] / max(quantile(scales), scales[-1] / 2)
        top = min(top, scales[-1] * growth)
    scales = np.array([scales[0], *scales, max(scales[-1], top)]) / UPPER_QUARTILE
    places = np.array([0.001, *(np.arange(count) + 0.5) / count, 0.999]) * len(order)
    return level[order[places.astype(int)]], scales.clip(max(overall / 4, least), 20 * overall)


def _refined(
    baseline: GroupBaseline,
    sample: Fleet,
    sound: Bools,
    level: Floats,
    least: float,
    settings: Thresholds,
) -> GroupBaseline:
    """The noise again, now that a wrong reading no longer biases its peers; and its tails.

    Real residuals have heavy tails. Far out, they are taken to follow a power law through the 90th
    and 99th percentiles (Weissman, JASA 73, 1978).
    """
    scores = np.where(sound, np.abs(compare(sample, baseline, sound, settings).scores), np.nan)
    if len(sound) >= sample.quorum:
        residuals = scores * baseline.noise_at(level, settings)
        levels, noise = noise_curve(residuals, level, least)
        baseline = replace(baseline, levels=levels, noise=noise)
        scores = residuals / baseline.noise_at(level, settings)
    if (corroborated := sound.sum(axis=0) >= sample.quorum).sum() >= settings.learning_rounds:
        scores = scores[:, corroborated]
    # Of one or two nodes, none is typical; but most of their stretches are.
    parts = in_blocks(scores, 1 if len(sound) >= sample.quorum else settings.stretches // 2)
    common, rare = (-quantile(-q, default=0.0) for q in quantiles(parts, [0.9, 0.99]))
    steepness = rare / max(common, 1) - settings.tail_error
    rare = max(rare, PERCENTILE_99)
    extreme = max(rare * max(steepness, 1) ** settings.tail_decades, settings.outlier)
    return replace(baseline, tail=rare / PERCENTILE_99, extreme=extreme)

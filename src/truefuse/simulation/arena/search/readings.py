"""The readings and forgeries of a trial, as plain arrays."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from truefuse.common.arrays import Bools, Floats
from truefuse.simulation.arena.search.trial import Conditions, Flaws, Lie, Ring, Trial

DEVIATION = 0.1  # of the noise: about that of the standard setting, which fixed widths assume
IMPULSE = 30  # deviations


class Streams(NamedTuple):
    """`u` and `y` are as `replay` takes them.

    Where `forged` is not NaN, a liar sends it in place of its estimate; if it
    `leads`, it sends each victim that victim's own φ plus `forged`.
    """

    u: Floats  # (rounds, nodes, dim)
    y: Floats  # (rounds, nodes)
    forged: Floats  # (rounds, nodes, dim)
    truth: Floats  # (rounds, dim)
    honest: Bools  # (nodes,)
    leads: bool = False


class _SharedDraws(NamedTuple):
    """The draws that all trials on a ring share, so that only parameters change a score."""

    inputs: Floats
    noise: Floats
    chances: Floats
    steps: Floats
    directions: Floats


def streams(trial: Trial) -> Streams:
    """What the nodes report in a trial. The same trial always gives the same numbers."""
    ring, world, draws = trial.ring, trial.world, _shared_draws(trial.ring)
    now, node = np.arange(ring.rounds)[:, None], np.arange(ring.nodes)
    honest = node % ring.hood < ring.hood - trial.liars
    napping = (now >= world.nap_at * ring.rounds) & (now < (world.nap_at + world.nap) * ring.rounds)
    # The truth waits for sleepers: those awake are no majority, so nothing could follow it.
    truth = _truth(ring, world, draws)[np.maximum(np.cumsum(~napping) - 1, 0)]
    u = _inputs(ring, world, trial.flaws, draws)
    noise = _noise(ring, world, draws)
    y = _predict(u, truth[:, None]) + noise + DEVIATION * trial.flaws.offsets * _spread(ring)
    if step := DEVIATION * trial.flaws.coarse:
        y = np.round(y / step) * step
    turn = now + (not world.in_step) * node * world.report_every // ring.hood
    y[(turn % world.report_every > 0) | (napping & (node % ring.hood % 2 == 1))] = np.nan
    forged = np.full(u.shape, np.nan)
    if trial.lie:
        told = _lie(trial, trial.lie, truth, u[:, ~honest], noise[:, ~honest])
        u[:, ~honest], y[:, ~honest], forged[:, ~honest] = told
    return Streams(u, y, forged, truth, honest, bool(trial.lie and trial.lie.forgery_leads))


@lru_cache(maxsize=16)
def _shared_draws(ring: Ring) -> _SharedDraws:
    rng = np.random.default_rng([ring.seed, ring.dim])
    shape = (ring.rounds, ring.nodes)
    directions = rng.normal(size=(4, ring.dim))
    return _SharedDraws(
        rng.normal(size=(*shape, ring.dim)),
        rng.normal(size=(2, *shape)),
        rng.random((2, *shape)),
        rng.normal(size=(ring.rounds, ring.dim)) / np.sqrt(ring.dim),
        directions / np.linalg.norm(directions, axis=1, keepdims=True),
    )


def _truth(ring: Ring, world: Conditions, draws: _SharedDraws) -> Floats:
    now = np.arange(ring.rounds)
    along = [
        np.full(ring.rounds, world.distance),
        world.jump * (now >= world.jump_at * ring.rounds),
        world.ramp * now,
        world.cycle * np.sin(2 * np.pi * now / world.cycle_rounds),
    ]
    path: Floats = np.transpose(along) @ draws.directions + world.walk * draws.steps.cumsum(0)
    return DEVIATION * path


def _inputs(ring: Ring, world: Conditions, flaws: Flaws, draws: _SharedDraws) -> Floats:
    u = _persistent(draws.inputs, world.input_persistence, axis=0)
    if world.delay_line:
        u = np.stack([np.roll(u[..., 0], delay, axis=0) for delay in range(ring.dim)], axis=2)
    u = _persistent(u, world.input_correlation, axis=2)
    u = (_bumps(ring, world.bumps, u[..., 0]) if world.bumps else u) + world.input_mean
    u *= (world.input_spread ** (_spread(ring) / 2))[:, None]
    if world.intercept:
        u[..., 0] = 1
    if world.dummy:
        u[..., -1] = draws.chances[0] < world.dummy
    # Each node sees a run of coefficients, and the runs cover all of x.
    first = np.arange(ring.nodes)[:, None] * ring.dim // ring.nodes
    width = max(np.ceil(ring.dim / ring.nodes), round(flaws.seen * ring.dim))
    return u * ((np.arange(ring.dim) - first) % ring.dim < width)


def _bumps(ring: Ring, width: float, wander: Floats) -> Floats:
    """Each node measures around a place of its own, as far as the next node's."""
    places = (np.arange(ring.nodes) + 0.5 + np.tanh(wander)) * ring.dim / ring.nodes
    gaps = places[..., None] - 0.5 - np.arange(ring.dim)
    return np.asarray(np.exp(-0.5 * (gaps / width) ** 2))


def _noise(ring: Ring, world: Conditions, draws: _SharedDraws) -> Floats:
    """Impulses aside, its mean square over the nodes is one deviation squared."""
    level = world.noise_spread ** (_spread(ring) / 2)
    noise = _persistent(draws.noise[0], world.noise_persistence, axis=0) * level
    impulses = IMPULSE * draws.noise[1] * (draws.chances[1] < world.impulses)
    return np.asarray(DEVIATION * (noise / np.sqrt(np.mean(level**2)) + impulses))


def _lie(
    trial: Trial, lie: Lie, truth: Floats, u: Floats, noise: Floats
) -> tuple[Floats, Floats, Floats]:
    ring, (rounds, count, dim) = trial.ring, u.shape
    now, start = np.arange(rounds)[:, None], min(int(lie.start * rounds), rounds - 1)
    on, rank = now >= start, np.arange(count) % trial.liars / max(trial.liars - 1, 1)
    if lie.burst_every:
        on &= (now - start) % lie.burst_every < lie.burst * lie.burst_every
    strength = DEVIATION * on * (1 - lie.stagger * rank)
    if lie.creep:
        strength = strength * (now - start + 1) / (rounds - start)
    if lie.flip_every:
        strength = strength * (-1) ** (now // lie.flip_every)

    aim = _unit((1 - lie.aim) * _unit(np.ones(dim)) + lie.aim * np.eye(dim)[-1])
    other = _shared_draws(ring).directions[0]
    across = _unit(other - aim * (other @ aim)) if dim > 1 else aim
    heading = _unit(np.cos(lie.twist * np.pi / 2) * aim + np.sin(lie.twist * np.pi / 2) * across)
    shaped = lie.leverage * ((1 - lie.focus) * u + lie.focus * heading)
    u = np.where(on[..., None], shaped, u) if lie.sudden else shaped

    held = np.where(on & lie.stale, truth[start], truth)
    false_truth = held[:, None] + lie.size * strength[..., None] * aim
    y = _predict(u, false_truth) + lie.offset * strength
    if lie.zeros:
        u = (
            u
            - on[..., None]
            * false_truth
            * (y / (_predict(false_truth, false_truth) + 1e-300))[..., None]
        )
    y = np.where(on & lie.zeros, 0, y + lie.noise * noise)
    y[now[:, 0] % lie.report_every > 0] = np.nan

    forged = lie.forgery * strength[..., None] * aim + (0 if lie.forgery_leads else held[:, None])
    return u, y, np.where(on[..., None] & (lie.forgery > 0), forged, np.nan)


def _persistent(white: Floats, correlation: float, axis: int) -> Floats:
    """A first-order autoregression along an axis, with the same variance."""
    if not correlation:
        return white
    before = correlation * np.take(white, [-1], axis)
    fresh = np.sqrt(1 - correlation**2)
    return np.asarray(lfilter([fresh], [1, -correlation], white, axis, zi=before)[0], dtype=float)


def _spread(ring: Ring) -> Floats:
    """From −1 to 1 across each neighbourhood."""
    return np.tile(np.linspace(-1, 1, ring.hood), ring.hoods)


def _predict(u: Floats, x: Floats) -> Floats:
    return np.asarray(np.einsum("...m,...m->...", u, x))


def _unit(vector: Floats) -> Floats:
    return vector / float(np.linalg.norm(vector))

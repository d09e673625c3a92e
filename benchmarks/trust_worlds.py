"""`trust` on real logs, moving truths, aimed attacks and less traffic.

In the first ten rows, 3 of 7 fully linked nodes lie for 3,000 rounds, with 1, 3 and 10 coefficients
and 3 seeds each. The figure is the worst error, in standard deviations of the noise. The yardstick
is the error of the worst sound sensor on its own, as in [the search](search.md). The target is
three times the yardstick, or 0.5 if that is more.

The real logs are replayed unchanged, in order of time. The figure is the distance between the
predictions of `trust` and those of a robust fit of the whole log, after round 2,000. Its unit is
the scale of that fit's residuals. The rows on traffic are means in dB over 20 seeds of 8 runs.
"""

from pathlib import Path

import numpy as np

import truefuse
from benchmarks.table import Row
from benchmarks.trust import results
from truefuse.engine.stream import Stream
from truefuse.logs import wind
from truefuse.methods import make_method
from truefuse.simulation.arena.search import Conditions, Flaws, Lie, Ring, Trial, score, wild_errors
from truefuse.simulation.arena.search.recovery import RECOVERED

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
TENTH = {"name": "trust", "traffic": 0.1}
WIND = np.array([-893.1, 176.4, 5.80, -0.589]), 48.5
BEIJING = np.array([-8.20, 0.730, 0.0179, -0.150, 0.275]), 18
TRIALS = {
    "A daily cycle of 50 deviations": (Conditions(cycle=50, cycle_rounds=288), None),
    "A ramp of a deviation a round": (Conditions(ramp=1), None),
    "A random walk, in autocorrelated noise": (Conditions(walk=1, noise_persistence=0.8), None),
    "Large regressors, aimed along one direction": (
        Conditions(),
        Lie(size=10, leverage=30, focus=1),
    ),
    "The same, holding the old truth after a jump": (
        Conditions(jump=100),
        Lie(leverage=30, focus=1, stale=True, start=0.1),
    ),
    "Noiseless liars hold the old truth": (Conditions(jump=10), Lie(noise=0.001, stale=True)),
    "Sound nodes report every 40 rounds": (Conditions(report_every=40), Lie(size=10)),
    "The same, all at once, and liars' regressors are small": (
        Conditions(report_every=40, in_step=True),
        Lie(size=1000, leverage=0.05),
    ),
    "Two sound nodes nap": (Conditions(nap=0.05), Lie(size=10)),
    "Liars send y = 0": (Conditions(), Lie(size=5, zeros=True, start=0.1)),
}


def trial_row(case, world, lie):
    rings = [Ring(dim, 7, rounds=3000, seed=seed) for dim in (1, 3, 10) for seed in (11, 12, 13)]
    outcomes = [score(Trial(ring, world, Flaws(), lie)) for ring in rings]
    worst = max(outcomes, key=lambda o: o.error / max(3 * o.yardstick, 0.5))
    limit = max(3 * worst.yardstick, 0.5)
    measured = f"{worst.error:.2f}; the yardstick, {worst.yardstick:.2f}"
    return Row(case, measured, f"at most {limit:.2f}", worst.error <= limit)


def distances(rounds, pooled, gain=1, **options):
    """From `gain` times the pooled fit, after each round."""
    (u, y), (coefficients, scale) = rounds, pooled
    x = Stream(u.shape[1], u.shape[2], make_method(**options)).feed(u, y).estimates[:, 0]
    return in_scales(x - gain * coefficients, u[np.isfinite(y)], scale)


def in_scales(gaps, rows, scale):
    return np.sqrt(((gaps @ (rows.T @ rows / len(rows))) * gaps).sum(axis=-1)) / scale


def log_row(case, found, limit, most=3):
    middle, largest = np.median(found[2000:]), found[2000:].max()
    measured, target = f"median {middle:.2f}; largest {largest:.2f}", f"{limit}; {most}"
    return Row(case, measured, target, middle <= limit and largest <= most)


def real_rows():
    if not (SHARED / "wind").is_dir():
        return
    how = {"node": wind.NODE, "time": wind.TIME, "where": "Ws_avg BETWEEN 5 AND 11"}
    read = truefuse.read_rounds(SHARED / "wind" / "scada.csv.gz", wind.FORMULA, **how)
    turbines = u, y = read.u, read.y
    yield log_row("The wind log", distances(turbines, WIND), 0.6)
    yield log_row("The same, `traffic=0.1`", distances(turbines, WIND, traffic=0.1), 0.6)
    ends, told = [], []
    for start in range(2500, len(y) - 2000, 3500):
        gains = np.where(np.arange(start + 2000) < start, 1, 1.5)[:, None]
        changed = u, np.vstack([y[: len(gains)] * gains, y[len(gains) :]])
        ends.append(distances(changed, WIND, 1.5)[start + 1999])
        since = np.isfinite(y) & (np.abs(np.arange(len(y)) - start - 999.5) < 1000)[:, None]
        gap = 1.5 * (np.linalg.lstsq(u[since], y[since])[0] - WIND[0])
        told.append(in_scales(gap, u[np.isfinite(y)], WIND[1]))

    def spread(found):
        near = sum(end <= 1.5 for end in found)
        return f"median {np.median(found):.2f}; largest {max(found):.2f}; {near} within 1.5"

    case = f"The same, 2,000 rounds after all power grows by half, from {len(ends)} starts"
    yield Row(case, spread(ends), "at most 1.5", max(ends) <= 1.5)
    yield Row("Least squares on just those 2,000 rounds", spread(told), "", True)
    files, model = sorted((SHARED / "beijing").iterdir()), "`PM2.5` ~ PM10 + CO + NO2 + DEWP"
    read = truefuse.read_rounds(files, model, node="station", time="No")
    yield log_row("The Beijing log", distances((read.u, read.y), BEIJING), 0.9)


def traffic_rows():
    def cost(attack, **scenario):
        both = results(attack, ["trust", TENTH], rounds=2000, **scenario)
        loss = np.mean([b.msd.curve_db[-1] - a.msd.curve_db[-1] for a, b in both])
        return loss, max(tenth.traffic for _, tenth in both)

    sizes = {"inject": 0.03, "noise": 1, "offset": 1, "gain": 0.8, "leverage": 10, "aimed": 30}
    sizes |= {"noiseless": 0.02, "zeros": 1, "drift": 0.005, "constant": 0.01, "alie": 1.5}
    attacks = [{"kind": kind, "size": size} for kind, size in sizes.items()]
    attacks += [{"kind": "inject", "size": 3, "probability": 0.5, "flood": True}]
    attacks += [{"kind": k} for k in ("stuck", "scatter", "deceive", "dissensus", "ipm", "garbage")]
    worst = max(attacks, key=lambda attack: cost(attack, seeds=(131, 132)))
    (loss, sent), kind = cost(worst), worst["kind"]
    yield Row(
        f"`traffic=0.1`, round 2,000, the worst of {len(attacks)} attacks",
        f"{loss:.2f} dB above full traffic (`{kind}`); {sent:.1%} sent",
        "1.5 dB; 11%",
        loss <= 1.5 and sent <= 0.11,
    )
    loss, _ = cost(None, noise={"impulses": 0.05})
    yield Row("The same, 5% impulses", f"{loss:.2f} dB", "at most 3", loss <= 3)
    jumped = results({"kind": "inject", "size": 0.1}, [TENTH], rounds=1150, truth={"jump": 1000})
    end = np.mean([result[0].msd.curve_db[-1] for result in jumped])
    yield Row("The same, 150 rounds after x° jumps", f"{end:.1f} dB", "at most -25", end <= -25)


def measure() -> list[Row]:
    wrong = int((wild_errors(range(10_000, 15_000)) > RECOVERED).sum())
    return [
        *(trial_row(case, *trial) for case, trial in TRIALS.items()),
        Row(
            "5,000 streams with periods of extreme numbers",
            f"{wrong} stay wrong",
            "none",
            not wrong,
        ),
        *real_rows(),
        *traffic_rows(),
    ]

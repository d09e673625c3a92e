"""Telling whether work done at another time, or on another machine, is the work wanted here."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
from msgspec import Struct

from truefuse.simulation.run.experiment import Experiment


class Stamp(Struct, frozen=True):
    """What produced a piece of work."""

    build: str  # truefuse's source and NumPy's version
    arithmetic: str  # every operation and constant of the compiled program


def stamp_of(experiment: Experiment) -> Stamp:
    """The arithmetic covers all that a user's code depends on: imports, data files, closures."""
    program = experiment.program
    digest = hashlib.sha256(_release().encode())
    for plan in program.plans:
        digest.update(plan.fingerprint().encode())
        digest.update(np.array(plan.constants, dtype=np.float64).tobytes())
    if world := experiment.setting.own_world:
        digest.update(world.fingerprint().encode())
    fixed = [table.contents for table in program.tables if table.contents is not None]
    if recorded := experiment.setting.recorded:
        fixed += [recorded.rows, recorded.count.astype(float)]
    for array in (*fixed, program.topology.starts, program.topology.neighbours):
        digest.update(array.tobytes())
    return Stamp(this_build(), digest.hexdigest())


@cache
def this_build() -> str:
    package = Path(__file__).parents[2]
    digest = hashlib.sha256(f"{_release()} {np.__version__}".encode())
    for part in ("maths", "methods", "engine", "simulation"):
        for path in sorted((package / part).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


@cache
def _release() -> str:
    return version("truefuse")


this_build()  # now, while the files are those that were imported

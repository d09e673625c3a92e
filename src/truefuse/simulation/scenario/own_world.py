"""A user's world: a NumPy function that draws the readings and the truth of one run."""

import hashlib
import inspect
import zlib
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from threading import RLock
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.common.plugins import find_recipe, is_users_file, users_error
from truefuse.engine.round import MOST_DIMENSIONS
from truefuse.simulation.scenario.schema import WorldEntry
from truefuse.simulation.scenario.tails import shows_no_variance, without_tails

_ONE_CALL = RLock()  # at a time, so that a function need not be safe for threads


class Drawn(NamedTuple):
    u: Floats  # (rounds, nodes, dim)
    y: Floats  # (rounds, nodes)
    truth: Floats  # (rounds, nodes or 1, dim)

    @property
    def noiseless(self) -> Floats:
        """uᵀx° for each round and node."""
        return np.asarray((self.u * self.truth).sum(axis=2))


@dataclass(frozen=True, eq=False)
class OwnWorld:
    """The function, and what its first run shows. `inspect_world` makes one."""

    function: Callable[..., Any]
    options: Mapping[str, Any]
    seed: int
    rounds: int
    nodes: int
    dim: int = 0
    first_run: str = ""  # a digest of its arrays
    heavy_tails: bool = False  # its noise seems to have no finite variance
    largest_truth: float = 0  # ‖x°‖²
    signal: float = 0  # the mean of (uᵀx°)²
    reach: float = 1  # the share of x° that the readings show; noise in u lowers it
    # For control runs:
    one_truth: bool = False  # every node gets the truth of the first
    light_tails: bool = False  # the largest noise is clipped

    def draw(self, run: int) -> Drawn:
        rng = np.random.default_rng([self.seed, zlib.crc32(b"world"), run])
        with _ONE_CALL:
            try:
                given = self.function(rng, self.rounds, self.nodes, **deepcopy(self.options))
            except Exception as error:
                line = str(users_error(error, self._place))
                raise TruefuseError(" ".join(line.split())) from error
            drawn = self._checked(given, run)
        if run == 0 and self.first_run and _digest(drawn) != self.first_run:
            raise TruefuseError(
                f"{self._place} gave other numbers from the same generator; "
                "draw only from its first argument, and keep nothing between calls"
            )
        if self.one_truth:
            shared = drawn._replace(truth=drawn.truth[:, :1])
            drawn = shared._replace(y=drawn.y - drawn.noiseless + shared.noiseless)
        if self.light_tails:
            noise = drawn.y - (noiseless := drawn.noiseless)
            drawn = drawn._replace(y=noiseless + without_tails(noise))
        return drawn

    def fingerprint(self) -> str:
        """The first run shows an edit to data; the code, one that only some runs meet."""
        return repr(
            [self.first_run, *_code_of((self.function, tuple(self.options.values())), set())]
        )

    @property
    def _place(self) -> str:
        function = _bare(self.function)
        if not inspect.isfunction(function):
            return "the world"
        code, name = function.__code__, getattr(self.function, "__name__", "")
        # On a worker the code has lost its file, but a scenario's name for it has not.
        file = name.rpartition(":")[0] or code.co_filename
        return f"{file}, line {code.co_firstlineno}: the world {function.__name__}"

    def _checked(self, given: Any, run: int) -> Drawn:
        def refuse(problem: str) -> TruefuseError:
            return TruefuseError(f"{self._place} returned {problem}" + f" (run {run})" * bool(run))

        if not isinstance(given, tuple | list) or len(given) != len(Drawn._fields):
            what = f"{len(given)} values" if isinstance(given, tuple) else type(given).__name__
            raise refuse(f"{what}, not the three arrays u, y, truth")
        arrays = []
        for name, values in zip(Drawn._fields, given, strict=True):
            try:
                array = np.asanyarray(values)
            except (ValueError, TypeError):
                raise refuse(f"a {name} that is no array of numbers") from None
            if array.dtype.kind == "c":
                raise refuse(f"a complex {name}; give the real and imaginary parts as real entries")
            if array.dtype.kind not in "biuf":
                raise refuse(f"a {name} that is no array of numbers")
            arrays.append(np.ma.filled(array.astype(np.float64), np.nan))  # always a copy
        u, y, truth = arrays
        rounds, nodes, dim = self.rounds, self.nodes, self.dim or (u.shape[2] if u.ndim == 3 else 0)
        if u.shape != (rounds, nodes, dim):
            wanted = f"({rounds}, {nodes}, {dim or 'dim'})"
            raise refuse(f"u of shape {u.shape}, not (rounds, nodes, dim) = {wanted}")
        if not 1 <= dim <= MOST_DIMENSIONS:
            raise refuse(f"u of {dim:,} dimensions, not 1 to {MOST_DIMENSIONS:,}")
        if y.shape != (rounds, nodes):
            raise refuse(f"y of shape {y.shape}, not (rounds, nodes) = {rounds, nodes}")
        if truth.shape not in ((rounds, dim), u.shape):
            raise refuse(
                f"truth of shape {truth.shape}, not (rounds, dim) = {rounds, dim} "
                f"or (rounds, nodes, dim) = {u.shape}"
            )
        flaws = ~np.isfinite(u), np.isinf(y), ~np.isfinite(truth)
        for name, bad in zip(Drawn._fields, flaws, strict=True):
            if bad.any():
                at = np.argwhere(bad)[0].tolist()
                raise refuse(f"{name}{at} not finite; only NaN in y marks a missing reading")
        return Drawn(u, y, truth.reshape(rounds, -1, dim))


def inspect_world(entry: WorldEntry, seed: int, rounds: int, nodes: int) -> tuple[OwnWorld, Drawn]:
    """A scenario's world, and its first run."""
    world = OwnWorld(_function_of(entry), entry.options, seed, rounds, nodes)
    first = world.draw(0)
    present = ~np.isnan(first.y)
    if not present.any():
        raise TruefuseError(f"{world._place} returned no reading: all of y is NaN")
    y, noiseless = first.y[present], first.noiseless[present]
    heavy = shows_no_variance(y - noiseless)
    y = noiseless + without_tails(y - noiseless) if heavy else y
    power = (noiseless * noiseless).sum()
    return replace(
        world,
        dim=first.u.shape[2],
        first_run=_digest(first),
        heavy_tails=heavy,
        largest_truth=float((first.truth**2).sum(axis=2).max()),
        signal=float(power / len(y)),
        reach=float(np.clip((y * noiseless).sum() / power, 0, 1)) if power else 1,
    ), first


def _function_of(entry: WorldEntry) -> Callable[..., Any]:
    function: Callable[..., Any] = find_recipe("world", entry.name, {})
    signature = inspect.signature(function)
    try:
        signature.bind("rng", "rounds", "nodes", **entry.options)
    except TypeError as error:
        options = list(signature.parameters)[3:]
        for key in entry.options:
            if key not in signature.parameters:
                raise unknown_name("world key", key, ["name", *options]) from None
        name = getattr(function, "__name__", "")
        raise TruefuseError(
            f"the world {name} is called with (rng, rounds, nodes) and its options: {error}"
        ) from None
    return function


def _digest(drawn: Drawn) -> str:
    """In single precision, since NumPy's last digit may differ between a cluster's processors."""
    digest = hashlib.sha256()
    with np.errstate(all="ignore"):
        for array in drawn:
            digest.update(array.astype(np.float32).tobytes())
    return digest.hexdigest()


def _bare(function: Any) -> Any:
    function = inspect.unwrap(function)
    return _bare(function.func) if isinstance(function, partial) else function


def _is_installed(file: str) -> bool:
    """Code that was sent to a worker, or typed at a prompt, has a name such as `<stdin>`."""
    if file.startswith("<"):
        return file.startswith("<frozen")
    return "site-packages" in file or not is_users_file(file)


def _names_in(code: CodeType) -> list[str]:
    inner = [_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*code.co_names, *(name for names in inner for name in names)]


def _code_of(value: Any, seen: set[int]) -> Iterator[object]:
    """A function's instructions and constants, and the numbers and functions that it names."""
    if isinstance(value, bool | int | float | str):
        yield value
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield hashlib.sha256(value.tobytes()).hexdigest()
    elif isinstance(value, tuple):
        for item in value:
            yield from _code_of(item, seen)
    elif isinstance(value, partial):
        yield from _code_of((value.func, value.args, tuple(value.keywords.items())), seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        yield from _code_of(value.co_consts, seen)
    elif inspect.isfunction(value) and id(value := inspect.unwrap(value)) not in seen:
        seen.add(id(value))
        if inspect.isfunction(value) and not _is_installed(value.__code__.co_filename):
            named = tuple(map(value.__globals__.get, _names_in(value.__code__)))
            named += tuple(cell.cell_contents for cell in value.__closure__ or ())
            defaults = value.__defaults__, tuple((value.__kwdefaults__ or {}).values())
            yield from _code_of((value.__code__, defaults, named), seen)

"""A user's arithmetic gives what NumPy gives, or is refused."""

import math
import operator
import os

import numpy as np
import pytest
from compiled import evaluate, run

from truefuse import TruefuseError
from truefuse.engine.tables import Table
from truefuse.maths import as_value
from truefuse.maths.value import NUMPY

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
LINKS = 3
SEEDS = [
    pytest.param(seed, marks=[pytest.mark.slow] * (seed > 2))
    for seed in range(int(os.environ.get("TRUEFUSE_EXPRESSION_SEEDS", "10")))
]
UFUNCS = sorted((f for f in NUMPY if isinstance(f, np.ufunc)), key=lambda f: f.__name__)
OPERATORS = "add sub mul truediv floordiv mod pow matmul and_ or_ xor lt le gt ge eq ne".split()  # noqa: SIM905
# `a` and `b` are any two operands; `k` is an axis, `n` a small number and `keep` true or false.
FORMS = """
    -a; +a; ~a; abs(a); a.T; a.mT; a ** n; a ** 0.5; a ** -1.5; 2 ** a; a @ b; a.T @ b; a @ a.T
    a[n]; a[n, -1]; a[:, n]; a[::-1]; a[1:]; a[..., None]; a[None, n:]; a[[1, 0, 1]]
    a[[0, 1], [1, 0]]; a.sum(); a.sum(k); np.sum(a, axis=k, keepdims=keep); a.sum((0, -1)); sum(a)
    a.prod(k); a.mean(k); a.min(); np.max(a, k); a.argmin(); np.argmax(a, k); a.any(k); np.all(a)
    np.count_nonzero(a, k); a.var(k); np.std(a, ddof=1); np.median(a, k); np.sort(a, k)
    a.cumsum(k); np.diff(a, axis=k); np.average(a, k, weights=b); np.dot(a, b); a.dot(b)
    np.inner(a, b); np.vdot(a, b); np.outer(a, b); np.tensordot(a, b, 1)
    np.tensordot(a, b, (0, k)); np.trace(a); a.diagonal(n); np.diag(a, n); np.einsum("ij,j", a, b)
    np.einsum("ji,jk->ki", a, b); np.einsum("i,ij,j->", b, a, b); np.einsum("ii->i", a)
    np.einsum("ij->", a); np.einsum("i,j", a, b); np.tril(a); np.triu(a, n); np.where(a > 0, a, b)
    np.where(a, b, n); np.clip(a, -0.5, b); a.clip(None, n); np.round(a, n); np.nan_to_num(a)
    np.isclose(a, b, atol=1); np.zeros_like(a); np.full_like(a, 2.5); a.copy(); a.astype(float)
    np.nan_to_num(a).clip(-9, 9).astype(int); a.astype(bool); (a > 0) + (b > 0); (a > 0) * (b > 0)
    ~((a > 0) * 1); np.linalg.norm(a); np.linalg.norm(a, n, k, keep); np.linalg.norm(a, np.inf)
    np.linalg.norm(a, 1); np.linalg.solve(a, b); np.linalg.solve(a, a[0]); np.linalg.inv(a)
    np.linalg.det(a); np.linalg.cholesky(a @ a.mT + np.eye(a.shape[-2])); np.stack([a, b], k)
    np.concatenate([a, b], k); np.vstack([a, b]); np.hstack([a, b]); np.column_stack([a, b])
    np.append(a, b); a.ravel(); a.reshape(-1, 1); a.reshape(a.shape[::-1]); a.ravel("F")
    a.flatten(); np.squeeze(a); np.flip(a, k); np.roll(a, n); np.tile(a, 2); np.repeat(a, 2, k)
    np.delete(a, 0, k); np.expand_dims(a, k); np.moveaxis(a, 0, k); np.broadcast_to(a, b.shape)
    np.dot(a, [b, b]); np.array([a, b]); np.add.reduce(a); np.sum(a, dtype=np.float32)
    np.cross(a, b); np.linalg.pinv(a); math.exp(a)
"""
FORMS = [form.strip() for line in FORMS.strip().splitlines() for form in line.split(";")]


class Operand:
    """A recorded value, and what NumPy has for it at each link."""

    def __init__(self, value, rows, text):
        self.value, self.rows, self.text = value, rows, text


def leaves(rng, contents):
    """Of the node, of each link and constant, in shapes that often fit each other."""
    dim = int(rng.choice([2, 3, 7]))  # 7 is past the length at which loops are unrolled
    for shape in [(), (dim,), (dim, dim), (2, dim), (dim, 1), (2, dim, dim)][: 5 + (dim < 7)]:
        for scope in ("node", "link", "constant"):
            rows = rng.normal(size=(LINKS if scope == "link" else 1, *shape))
            rows = np.broadcast_to(rows, (LINKS, *shape))
            value = rows[0]
            if scope != "constant":
                contents[table := Table(scope, shape)] = rows
                value = table.here()
            yield Operand(value, list(rows), f"{scope}{shape}")


def attempt(function, text, operands):
    """The result, or None if we refuse it or NumPy does."""
    try:
        with np.errstate(all="ignore"):
            rows = [function(*(o.rows[link] for o in operands)) for link in range(LINKS)]
    except Exception:
        return None
    try:
        value = function(*(operand.value for operand in operands))
    except TruefuseError:
        return None
    text = f"{text} of ({', '.join(operand.text for operand in operands)})"
    return Operand(as_value(value), [np.asarray(row) for row in rows], text)


def form_of(text, rng):
    k, n, keep = rng.choice([None, 0, -1, 1]), int(rng.integers(-1, 4)), bool(rng.integers(2))
    names = {"np": np, "math": math, "k": k, "n": n, "keep": keep}
    return eval(f"lambda a, b: {text}", names), f"{text} [{k=} {n=} {keep=}]"


def check(results, contents, lanes):
    found = run([result.value for result in results], contents, LINKS, lanes)
    for result, ours in zip(results, found, strict=True):
        theirs = np.array(result.rows, dtype=float)
        assert ours.shape == theirs.shape, result.text
        assert result.value.dtype is {"b": bool, "i": int, "f": float}[result.rows[0].dtype.kind], (
            result.text
        )
        scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
        np.testing.assert_allclose(ours, theirs, 1e-12, 1e-12 * scale, err_msg=result.text)


def is_well_conditioned(function, operands, result, rng):
    """Whether NumPy's own answer would survive another rounding of the operands."""

    def nudged(row):
        row = np.asarray(row)
        noise = 3e-16 * rng.choice([-2, -1, 1, 2], row.shape)
        return row + noise * np.maximum(abs(row), 1) if row.dtype.kind == "f" else row

    for link in [*range(LINKS)] * 3:
        try:
            with np.errstate(all="ignore"):
                again = function(*(nudged(operand.rows[link]) for operand in operands))
        except (np.linalg.LinAlgError, AttributeError):
            return False
        if not np.allclose(again, result.rows[link], 5e-14, 5e-14, equal_nan=True):
            return False
    return True


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_random_expressions_equal_numpy_or_are_refused(seed):
    rng, contents, results = np.random.default_rng(seed), {}, []
    pool = list(leaves(rng, contents))
    while len(results) < 60:
        kind, count = rng.random(), 2
        if kind < 0.6:
            function, text = form_of(rng.choice(FORMS), rng)
        elif kind < 0.8:
            function = getattr(operator, text := rng.choice(OPERATORS))
        else:
            function = UFUNCS[rng.integers(len(UFUNCS))]
            text, count = function.__name__, function.nin
        operands = [pool[n] for n in rng.integers(len(pool), size=count)]
        result = attempt(function, text, operands)
        if result is None or result.value.size > 100:
            continue
        if is_well_conditioned(function, operands, result, rng):
            results.append(result)
            pool.append(result)
    check(results, contents, lanes=8 if seed % 4 == 0 else 1)


def test_every_listed_form_works_or_is_meant_to_be_refused():
    rng, contents, results, refused = np.random.default_rng(0), {}, [], []
    pool = leaves(np.random.default_rng(1), contents)
    pool = [operand for operand in pool if not operand.text.startswith("constant")]
    for form in FORMS:
        for _ in range(400):
            function, text = form_of(form, rng)
            operands = [pool[n] for n in rng.integers(len(pool), size=2)]
            if result := attempt(function, text, operands):
                results.append(result)
                break
        else:
            refused.append(form)
    assert refused == ["~a", "(a > 0) + (b > 0)", "~((a > 0) * 1)", *FORMS[-6:]]
    check(results, contents, lanes=1)


EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 1e-9, -1e-17, 0.39, 25.0, 709.7, -740.0, 1e-310]
EDGES += [5e-324, 1e300, -1.7e308, math.inf, -math.inf, math.nan]


def test_ufuncs_at_the_edges_of_their_ranges():
    a, b = (np.ravel(grid) for grid in np.meshgrid(EDGES, EDGES))
    on_bits = [np.invert, np.bitwise_and, np.bitwise_or, np.bitwise_xor]
    functions = [f for f in UFUNCS if f not in on_bits and not f.signature]
    cases = {f.__name__: lambda a, b, f=f: f(*(a, b)[: f.nin]) for f in functions}
    cases |= {p: lambda a, b, p=p: a**p for p in (0, 1, 2, -1, 3, 0.5, -0.5, 1.7, -1.7, 1001)}
    tables = {Table("link"): a, Table("link"): b}
    values = [case(*(table.here() for table in tables)) for case in cases.values()]
    for (name, case), ours in zip(cases.items(), run(values, tables, len(a)), strict=True):
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(ours, case(a, b), 1e-12, 1e-322, err_msg=str(name))


@pytest.mark.parametrize("dim", [1, 3, 12])
def test_a_solve_pivots(dim):
    rng = np.random.default_rng(dim)
    a, b = rng.normal(size=(4, dim, dim)), rng.normal(size=(4, dim, 2))
    a[:, 0, 0] *= 1e-20 if dim > 1 else 1
    np.testing.assert_allclose(evaluate(np.linalg.solve, a, b), np.linalg.solve(a, b), 1e-10)
    assert not evaluate(np.linalg.det, 0 * a).any()

"""Independent pieces of work, shared among the cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from truefuse.common.limits import thread_count

T = TypeVar("T")
R = TypeVar("R")
MOST_THREADS = 4  # between NumPy's calls they wait for Python's lock, so more gain nothing


def map_on_threads(work: Callable[[T], R], pieces: Sequence[T]) -> list[R]:
    """The results in order. Each piece runs under the caller's `np.errstate`."""
    threads = min(len(pieces), thread_count(None), MOST_THREADS)
    if threads < 2:
        return list(map(work, pieces))
    context = copy_context()
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda piece: context.copy().run(work, piece), pieces))

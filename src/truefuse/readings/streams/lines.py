"""A stream as lines of bounded length."""

from collections.abc import Callable, Iterator
from typing import AnyStr, Protocol


class Lines(Protocol):
    def readline(self, limit: int, /) -> bytes: ...


def split_lines(readline: Callable[[int], AnyStr], longest: int) -> Iterator[AnyStr]:
    """The lines, each cut just past the limit so that an endless one takes no memory."""
    while line := readline(longest + 1):
        yield line
        while line and line[-1:] not in ("\n", b"\n"):
            line = readline(longest)

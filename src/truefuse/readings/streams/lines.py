"""A stream of bytes as lines of bounded length."""

from collections.abc import Iterator
from typing import Protocol


class Lines(Protocol):
    def readline(self, limit: int, /) -> bytes: ...


def split_lines(stream: Lines, longest: int) -> Iterator[bytes]:
    """The lines, each cut just past the limit so that an endless one takes no memory."""
    while line := stream.readline(longest + 1):
        yield line
        while line and not line.endswith(b"\n"):
            line = stream.readline(longest)

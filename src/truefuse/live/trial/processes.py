"""A whole network as real processes on this machine.

It runs a throwaway copy, with keys and ports of its own, so that made-up readings and lies never
reach the state that the real nodes will start from.
"""

import math
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import IO, Self

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from truefuse.common.arrays import Floats
from truefuse.common.errors import TruefuseError
from truefuse.live.addresses import free_addresses
from truefuse.live.design import Design
from truefuse.live.provision import folders
from truefuse.live.settings import check_period, read_method_source

MOST_PROCESSES = 100
Round = tuple[Floats, Floats]  # u (nodes × dim) and y (nodes), in the order of the folders' names


class Line(Struct):
    """One line of a node's output."""

    round: int
    coefficients: dict[str, float | None]
    trust: dict[str, float]
    heard: list[str]


@dataclass
class Member:
    """What has been seen of one node since the readings began."""

    name: str
    neighbours: list[str]
    process: "subprocess.Popen[bytes]"
    last: Line | None = None
    heard: int = 0
    ready: threading.Event = field(default_factory=threading.Event)
    notices: deque[str] = field(default_factory=lambda: deque(maxlen=5))


class TrialRun:
    """Starts the processes on entry, and ends them on exit."""

    def __init__(self, folder: Path, period: float) -> None:
        check_period(period)
        self._folder = folder
        self._nodes = folders.read_network(folder)
        if len(self._nodes) > MOST_PROCESSES:
            raise TruefuseError(
                f"{folder} has {len(self._nodes)} nodes, and one machine runs {MOST_PROCESSES} at "
                "most; `truefuse simulate` takes larger networks"
            )
        self.names = list(self._nodes)
        self._original = self._nodes[self.names[0]].network
        self.design = self._original.design
        self.period = period
        self.members: list[Member] = []
        self._first = sys.maxsize
        self._followers: list[threading.Thread] = []
        self._cleanup = ExitStack()

    @property
    def rounds_done(self) -> int:
        last = max((member.last.round for member in self.members if member.last), default=0)
        return max(last - self._first + 1, 0)

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            stage = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="truefuse-")))
            cleanup.callback(self._stop)
            self._epoch = datetime.now(UTC)
            network = replace(
                self._original,
                id=secrets.token_hex(16),
                period=self.period,
                epoch=self._epoch,
                numbered_lines=True,
                design=_passed_through(self.design),
            )
            addresses = dict(zip(self.names, free_addresses(len(self.names)), strict=True))
            source = read_method_source(self._folder / self.names[0])
            copy = folders.create(stage, folders.graph_of(self._nodes), network, addresses, source)
            for name in self.names:
                self._start(stage / name, list(copy[name].links))
            while not all(member.ready.wait(0.05) for member in self.members):
                self._check_alive()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def play(self, rounds: Iterable[Round]) -> Iterator[None]:
        """Feed the nodes a little ahead of the clock, yielding several times a second."""
        rounds = iter(rounds)
        lead = math.ceil(0.5 / self.period)
        self._first = following = self._clock() + lead + 1
        self._write([b"\n" * (following - 1)] * len(self.members))
        while True:
            wanted = max(self._clock() + 2 * lead + 1 - following, 0)
            batch = list(islice(rounds, wanted))
            for u, y in batch:
                self._write([_input_line(*reading) for reading in zip(u, y, strict=True)])
            following += wanted
            if len(batch) < wanted:
                break
            self._check_alive()
            yield
            time.sleep(0.1)
        self._close_inputs()
        while any(follower.is_alive() for follower in self._followers):
            yield
            time.sleep(0.1)
        self._check_alive(ending=True)
        yield

    def _clock(self) -> int:
        return int((time.time() - self._epoch.timestamp()) / self.period)

    def _start(self, folder: Path, neighbours: list[str]) -> None:
        pipe = subprocess.PIPE
        command = [sys.executable, "-m", "truefuse", "node", str(folder)]
        # In a session of its own, so that Ctrl-C reaches only this process, which tidies up.
        process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        member = Member(folder.name, neighbours, process)
        self.members.append(member)
        for follow, stream in ((self._output, process.stdout), (self._errors, process.stderr)):
            self._followers.append(threading.Thread(target=follow, args=(member, stream)))
            self._followers[-1].start()

    def _output(self, member: Member, stream: IO[bytes]) -> None:
        with stream, suppress(msgspec.DecodeError):  # A killed node may end in half a line.
            for text in stream:
                if (line := msgspec.json.decode(text, type=Line)).round >= self._first:
                    member.heard += len(line.heard)
                    member.last = line

    def _errors(self, member: Member, stream: IO[bytes]) -> None:
        with stream:
            for text in stream:
                if text.startswith(b"ready:"):
                    member.ready.set()
                elif not text.startswith(b"stopped:"):
                    member.notices.append(text.decode(errors="replace").strip())

    def _write(self, lines: list[bytes]) -> None:
        for member, line in zip(self.members, lines, strict=True):
            assert member.process.stdin
            with suppress(OSError):  # The pipe broke (EINVAL on Windows). `_check_alive` says why.
                member.process.stdin.write(line)
                member.process.stdin.flush()

    def _check_alive(self, ending: bool = False) -> None:
        """A node may be killed by hand, to see the others carry on; one that fails is an error."""
        for member in self.members:
            code = member.process.wait() if ending else member.process.poll()
            if code and (code > 0 or not member.ready.is_set()):
                self._stop()
                why = member.notices[-1] if member.notices else f"exit status {code}"
                raise TruefuseError(f"node {member.name!r} failed: {why.removeprefix('error: ')}")

    def _close_inputs(self) -> None:
        for member in self.members:
            assert member.process.stdin
            with suppress(OSError):
                member.process.stdin.close()

    def _stop(self) -> None:
        for member in self.members:
            member.process.kill()
        self._close_inputs()
        for member in self.members:
            member.process.wait()
        for follower in self._followers:
            follower.join()


def _passed_through(design: Design) -> Design:
    """The same coefficients, for input that is u and y already."""
    columns = [str(place) for place in range(len(design.coefficients) + 1)]
    formula = f"`{columns[-1]}` ~ 0" + "".join(f" + `{name}`" for name in columns[:-1])
    return Design(formula, [columns[-1], *columns[:-1]], design.coefficients)


def _input_line(u: Floats, y: float) -> bytes:
    return msgspec.json.encode(dict(enumerate(np.append(u, y).tolist()))) + b"\n"

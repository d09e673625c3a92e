"""The memory and the cores that this process may use."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from truefuse.common.errors import TruefuseError


@cache
def memory_budget() -> float:
    """Bytes that a simulation may use: three quarters of the machine's, or of its job's."""
    return 0.75 * min([_physical_memory(), *cgroup_limits(Path("/"))])


def _physical_memory() -> int:
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX: its own size, then the total memory
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return status[1]
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def cgroup_limits(root: Path) -> Iterator[int]:
    """Of this process's Linux control group and each above it: SLURM's, systemd's or Docker's."""
    listing = root / "proc/self/cgroup"
    for line in os.fsdecode(listing.read_bytes()).splitlines() if listing.exists() else []:
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            name = "memory.limit_in_bytes" if controllers else "memory.max"  # version 1, or 2
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                with contextlib.suppress(OSError, ValueError):  # absent, or "max"
                    yield int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())


def require_memory(needed: float, what: str) -> None:
    if needed > memory_budget():
        raise TruefuseError(
            f"the scenario is too large for this machine: {what} would need about "
            f"{needed / 1e9:,.1f} GB of memory, and {memory_budget() / 1e9:,.1f} GB can be used"
        )


def thread_count(threads: int | None) -> int:
    """The number asked for, or else every core that this process may use."""
    if threads is not None and (not isinstance(threads, int) or not 1 <= threads <= 1024):
        raise TruefuseError(f"threads must be a whole number from 1 to 1024, not {threads!r}")
    if threads:
        return threads
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

"""The output of a node's `feed` command, which is started again whenever it ends."""

import os
import signal
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from truefuse.common import platforms
from truefuse.common.notices import Notices

RESTART_SECONDS = 2.0


class FeedCommand:
    """Reads like a file that never ends, until `close`."""

    def __init__(self, command: str, folder: Path, node: str, notices: Notices) -> None:
        self._command, self._folder, self._node, self._notices = command, folder, node, notices
        self._closed = threading.Event()
        self._starting = threading.Lock()
        self._process = self._start()

    def readline(self, limit: int, /) -> bytes:
        while True:
            assert self._process.stdout
            if line := self._process.stdout.readline(limit):
                # Half a line from a command that died must not swallow the next one's first.
                return line if line.endswith(b"\n") or len(line) == limit else line + b"\n"
            self._process.stdout.close()
            status = self._process.wait()
            if not self._closed.is_set():
                text = f"the feed ended with status {status}; it is started again"
                self._notices.warn("feed", f"{text} after {RESTART_SECONDS:g} s", 1)
            self._closed.wait(RESTART_SECONDS)
            with self._starting:
                if self._closed.is_set():
                    return b""
                self._process = self._start()

    def close(self) -> None:
        # macOS raises PermissionError for a group whose processes have all ended.
        with self._starting, suppress(ProcessLookupError, PermissionError):
            self._closed.set()
            if self._process.returncode is not None:
                return
            if platforms.WINDOWS:  # `terminate` would end the shell, and leave its command running.
                whole_tree = ["taskkill", "/T", "/F", "/PID", str(self._process.pid)]
                subprocess.run(whole_tree, stdin=subprocess.DEVNULL, capture_output=True)
            else:
                os.killpg(self._process.pid, signal.SIGTERM)

    def _start(self) -> "subprocess.Popen[bytes]":
        # In a session of its own, so that a whole pipeline can be ended.
        return subprocess.Popen(
            self._command,
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            cwd=self._folder,
            env=os.environ | {"TRUEFUSE_NODE": self._node},
            start_new_session=True,
        )

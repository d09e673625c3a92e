"""`plots.npz`: the data of the status page's plots, so that they survive a restart."""

import io
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from truefuse.common.arrays import read_arrays
from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices
from truefuse.common.output import write_atomically
from truefuse.report.status.traces import Traces

FILE_NAME = "plots.npz"
# A crash leaves a gap this long in the plots. Saving more often would wear out a memory card.
SAVE_SECONDS = 300.0


class PlotFile:
    """Fills the `traces` on entry, and saves them on its own thread and on exit.

    Each has a key that says what is measured, so that another quantity starts with empty plots.
    """

    def __init__(self, folder: Path, traces: Mapping[str, Traces], notices: Notices) -> None:
        self._path, self._traces, self._notices = folder / FILE_NAME, traces, notices
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._save_regularly, daemon=True)

    def __enter__(self) -> None:
        for draft in self._path.parent.glob(f".{FILE_NAME}.*.tmp"):
            draft.unlink()
        if self._path.exists():
            self._load()
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._thread.join()
        self._save()

    def _load(self) -> None:
        try:
            saved = read_arrays(self._path)
            for key, traces in self._traces.items():
                if own := [name for name in saved if name.startswith(f"{key}.")]:
                    traces.restore({name.removeprefix(f"{key}."): saved[name] for name in own})
        except (TruefuseError, KeyError, TypeError, ValueError):
            self._notices.warn("plots", f"{self._path} is damaged, so the plots start empty")

    def _save_regularly(self) -> None:
        while not self._closed.wait(SAVE_SECONDS):
            self._save()

    def _save(self) -> None:
        arrays: dict[str, Any] = {
            f"{key}.{name}": array
            for key, traces in self._traces.items()
            for name, array in traces.state().items()
        }
        np.savez(content := io.BytesIO(), **arrays)
        try:
            write_atomically(self._path, content.getvalue(), mode=0o600)
        except OSError as error:
            text = f"cannot save {self._path} ({error.strerror}); a restart will shorten the plots"
            self._notices.warn("plots", text, per_minute=1)

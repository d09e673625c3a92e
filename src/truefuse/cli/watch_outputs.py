"""The options by which `watch` reaches people, and the opening of what they ask for."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from truefuse.common.notices import Notices
    from truefuse.fleet.watch.process import Watcher


class AskedOutputs(NamedTuple):
    page: str | None = None
    home_assistant: bool = False


def open_outputs(
    asked: AskedOutputs, watcher: "Watcher", notices: "Notices", cleanup: ExitStack
) -> None:
    """Before the first round. They are closed after the last, while the broker is still there."""
    # --page

    # --home-assistant

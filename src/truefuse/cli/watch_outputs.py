"""The options by which `watch` reaches people, and the opening of what they ask for."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from truefuse.common.notices import Notices
    from truefuse.fleet.watch.process import Watcher
    from truefuse.fleet.watch.quantities import Followed


class AskedOutputs(NamedTuple):
    page: str | None = None
    home_assistant: bool = False
    page_secret_file: Path | None = None
    followed: "tuple[Followed, ...]" = ()


def open_outputs(
    asked: AskedOutputs, watcher: "Watcher", notices: "Notices", cleanup: ExitStack
) -> None:
    """Before the first round. They are closed after the last, while the broker is still there."""
    if asked.page:
        from truefuse.report.status.opening import open_page

        open_page(watcher, asked.followed, asked.page, asked.page_secret_file, notices, cleanup)

    if asked.home_assistant and watcher.broker:
        from truefuse.fleet.watch.home_assistant import HomeAssistant

        watcher.listeners.append(HomeAssistant(watcher.broker, watcher.site.lookouts).update)

"""`--page`: starts the status page of a watcher."""

from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices
from truefuse.fleet.watch.process import Watcher


def open_page(
    watcher: Watcher,
    address: str,
    secret_file: Path | None,
    notices: Notices,
    cleanup: ExitStack,
) -> None:
    """It is served until `cleanup` unwinds. The watcher must have a folder."""
    if not all(map(find_spec, ["flask", "waitress"])):
        raise TruefuseError('--page needs the live extra: pip install "truefuse[live]"')
    from truefuse.report.status.access import PageAccess, listen, read_secret
    from truefuse.report.status.plot_file import PlotFile
    from truefuse.report.status.routes import StatusRoutes
    from truefuse.report.status.serving import ThrottledServer
    from truefuse.report.status.view import StatusView

    assert watcher.folder
    secret, view = read_secret(secret_file), StatusView(watcher)
    listener, url = listen(address, secret is not None)
    routes = StatusRoutes(view, watcher.folder, PageAccess(secret), notices)
    cleanup.enter_context(PlotFile(watcher.folder, view.traces, notices))
    watcher.listeners.append(view.take_round)
    cleanup.callback(ThrottledServer(routes.application, listener).close)
    notices.tell(f"the status page is at {url}")

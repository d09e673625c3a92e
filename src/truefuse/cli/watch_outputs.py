"""The options by which `watch` reaches people, and the opening of what they ask for."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from truefuse.common.notices import Notices
    from truefuse.fleet.alerts.recipients import Recipient
    from truefuse.fleet.watch.process import Watcher


class AskedOutputs(NamedTuple):
    page: str | None = None
    home_assistant: bool = False
    page_secret_file: Path | None = None
    recipients: Sequence["Recipient"] = ()
    heartbeat: str | None = None


def send_test_message(recipients: Sequence["Recipient"], notices: "Notices") -> None:
    from truefuse.common.errors import TruefuseError
    from truefuse.fleet.alerts.recipients import Notification

    if not recipients:
        raise TruefuseError("--test-message needs --notify or --notify-file")
    failed = []
    for recipient in recipients:
        if recipient.send(
            Notification("truefuse: a test", "Alerts from truefuse watch will come here.")
        ):
            notices.tell(f"sent a test message to {recipient.name}")
        else:
            failed.append(recipient.name)
    if failed:
        raise TruefuseError(
            f"cannot send to {', '.join(failed)}. To see why, run `apprise -vv -b test URL`"
        )


def _open_notifier(
    recipients: Sequence["Recipient"], watcher: "Watcher", notices: "Notices", cleanup: ExitStack
) -> None:
    from truefuse.fleet.alerts.recipients import Notification
    from truefuse.fleet.watch.notifier import Notifier
    from truefuse.report.watch.messages import message

    assert watcher.log
    site = watcher.site
    cleanup.enter_context(
        Notifier(
            recipients,
            watcher.log,
            site,
            lambda news, nearing: Notification(*message(news, site.zone, nearing)),
            notices,
        )
    )
    notices.tell(f"notifying: {', '.join(recipient.name for recipient in recipients)}")


def open_outputs(
    asked: AskedOutputs, watcher: "Watcher", notices: "Notices", cleanup: ExitStack
) -> None:
    """Before the first round. They are closed after the last, while the broker is still there."""
    if asked.recipients:
        _open_notifier(asked.recipients, watcher, notices, cleanup)
    if asked.heartbeat:
        from truefuse.fleet.watch.heartbeat import Heartbeat

        cleanup.enter_context(Heartbeat(asked.heartbeat, lambda: watcher.has_hung, notices))
    if watcher.broker:
        from truefuse.fleet.watch.availability import Availability

        cleanup.enter_context(Availability(watcher.broker, lambda: watcher.has_hung))

    if asked.page:
        from truefuse.report.status.opening import open_page

        open_page(watcher, asked.page, asked.page_secret_file, notices, cleanup)

    if asked.home_assistant and watcher.broker:
        from truefuse.fleet.watch.home_assistant import HomeAssistant
        from truefuse.fleet.watch.sensor_states import SensorStates

        watcher.listeners.append(HomeAssistant(watcher.broker, SensorStates(watcher.site)).update)

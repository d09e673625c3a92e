"""Where messages go, through Apprise. A URL holds a password, so no text here may quote one."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from apprise import Apprise, NotifyBase, NotifyFormat, NotifyType, OverflowMode

from truefuse.common.errors import TruefuseError

MOST_RECIPIENTS = 50
# Chat services call everybody on such as `@here` and `<!channel>`, even in plain text.
_MENTION = re.compile(r"@(?=everyone|here|channel|all|room)|<(?=[@!#])", re.IGNORECASE)
_WORD_JOINER = "\u2060"


class Notification(NamedTuple):
    title: str
    body: str
    is_alert: bool = False


class Recipient:
    """`name` is the service's, numbered if it is given more than once."""

    def __init__(self, name: str, service: NotifyBase) -> None:
        self.name, self._apprise = name, Apprise(service)

    def send(self, message: Notification) -> bool:
        """Apprise escapes the text for a service that takes HTML or Markdown."""
        title, body = (_MENTION.sub(rf"\g<0>{_WORD_JOINER}", text) for text in message[:2])
        kind = NotifyType.FAILURE if message.is_alert else NotifyType.SUCCESS
        return bool(self._apprise.notify(body, title, kind, NotifyFormat.TEXT))


def service_of(name: str) -> str:
    """A recipient's name without its number. That has at most two digits, unlike `Office 365`."""
    return re.sub(r" \d\d?$", "", name)


def read_recipients(urls: Sequence[str], files: Sequence[Path]) -> list[Recipient]:
    """A file has a URL on each line, and comments after `#`."""
    logger = logging.getLogger("apprise")  # Its warnings quote URLs.
    logger.handlers, logger.propagate = [logging.NullHandler()], False
    given = [(f"--notify number {number}", url) for number, url in enumerate(urls, 1)]
    for file in files:
        given += _lines(file)
    if len(given) > MOST_RECIPIENTS:
        raise TruefuseError(f"watch notifies at most {MOST_RECIPIENTS} URLs")
    recipients, counts = [], Counter[str]()
    for where, url in given:
        if (service := Apprise.instantiate(url.strip())) is None:
            text = "write one such as ntfy://TOPIC, or jsons://HOST/PATH for a webhook"
            raise TruefuseError(f"{where} is not a URL that Apprise knows; {text}")
        if "overflow=" not in url:  # Else a service may refuse a long message for good.
            service.overflow_mode = OverflowMode.SPLIT
        counts[name := str(service.service_name)] += 1
        recipients.append(Recipient(name + f" {counts[name]}" * (counts[name] > 1), service))
    return recipients


def _lines(file: Path) -> list[tuple[str, str]]:
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        # Its name is left out, as it may be a URL that was given to the wrong option.
        why = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise TruefuseError(f"cannot read the --notify-file: {why}") from None
    found = [
        (f"line {number} of {file}", re.split(r"\s+#", line)[0])
        for number, line in enumerate(map(str.strip, lines), 1)
        if line and not line.startswith("#")
    ]
    if not found:
        raise TruefuseError(f"{file} holds no URL")
    return found

"""A running node's `node.toml`: kept private, and watched for new keys."""

import os
from pathlib import Path

from msgspec.structs import replace

from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices
from truefuse.live.settings import FILE, Settings, read_settings


class SettingsFile:
    def __init__(self, folder: Path, notices: Notices) -> None:
        self._folder, self._notices = folder, notices
        self._seen = self._stamp()
        self.settings = self._read()

    def take_new_keys(self) -> bool:
        """If the file has changed in its keys alone, `settings` follows it."""
        if (stamp := self._stamp()) == self._seen:
            return False
        self._seen = stamp
        try:
            found = self._read()
        except (TruefuseError, OSError) as error:  # perhaps a copy that is half done
            self._notices.warn("settings", f"{error}; going on with the settings from before")
            return False
        if found == self.settings:
            return False
        if _without_keys(found) != _without_keys(self.settings):
            text = f"{FILE} has changed in more than its keys; restart the node to use it"
            self._notices.warn("settings", text)
            return False
        self.settings = found
        self._notices.tell(f"took new keys from {FILE}")
        return True

    def _read(self) -> Settings:
        settings = read_settings(self._folder)
        _keep_private(self._folder / FILE, self._notices)
        return settings

    def _stamp(self) -> tuple[int, ...] | None:
        try:
            found = (self._folder / FILE).stat()
        except OSError:
            return None
        # A copy can keep mtime, and a change of owner leaves it alone. On Windows, ctime is the
        # time of creation.
        return found.st_ino, found.st_size, found.st_ctime_ns, found.st_mtime_ns


def _without_keys(settings: Settings) -> Settings:
    links = {name: replace(link, key="", earlier_keys=[]) for name, link in settings.links.items()}
    return replace(settings, status_key="", links=links)


def _keep_private(path: Path, notices: Notices) -> None:
    """Copying a folder often widens its modes."""
    if os.name == "posix" and path.stat().st_mode & 0o077:
        try:
            path.chmod(0o600)
        except OSError:
            raise TruefuseError(
                f"{path} holds keys that other users can read; give it to this user, with mode 600"
            ) from None
        notices.warn("mode", f"{path} was open to other users, and no longer is; consider a rekey")

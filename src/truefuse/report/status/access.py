"""Who may read the status page and make notes on it."""

import os
import secrets
import socket
from pathlib import Path

from flask import Request, Response

from truefuse.common.errors import TruefuseError
from truefuse.live.addresses import LOOPBACK, is_loopback, split_address

SECRET_VARIABLE = "TRUEFUSE_PAGE_SECRET"
SHORTEST_SECRET = 12  # characters; too many to guess at the pace of the page's answers


def read_secret(file: Path | None) -> str | None:
    secret = file.read_text("utf-8-sig", "replace") if file else os.environ.get(SECRET_VARIABLE)
    if secret is not None and len(secret := secret.strip()) < SHORTEST_SECRET:
        source = file or SECRET_VARIABLE
        raise TruefuseError(f"the secret in {source} needs at least {SHORTEST_SECRET} characters")
    return secret


def listen(address: str, has_secret: bool) -> tuple[socket.socket, str]:
    """The socket for `[HOST:]PORT`, and the page's URL."""
    try:
        host, port = split_address(f"{LOOPBACK}:{address}" if address.isdigit() else address)
    except TruefuseError:
        port = None
    if port is None:
        raise TruefuseError(f"--page takes PORT or HOST:PORT, such as 8080, not {address!r}")
    if not (is_loopback(host) or has_secret):
        raise TruefuseError(
            f"others could reach a page on {host}, so it needs a secret: "
            f"set {SECRET_VARIABLE}, or give --page-secret-file"
        )
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise TruefuseError(
            f"cannot serve the page on {host}:{port} ({why}); give --page another address"
        ) from None
    return listener, f"http://{host}:{port}/"


class PageAccess:
    """`token` goes into the page's forms, where no other site can read it."""

    def __init__(self, secret: str | None) -> None:
        self._secret, self.token = secret, secrets.token_urlsafe()

    def refusal(self, request: Request) -> Response | None:
        if self._secret is None and not _names_this_machine(request.host):
            # Another site can point its own name at 127.0.0.1, and would then be the same origin.
            return _refused(403, "Without a secret, this page answers only as localhost.")
        follows_link = request.headers.get("Sec-Fetch-Dest") == "document"
        reads = request.method in ("GET", "HEAD")
        if _is_from_elsewhere(request) and not (reads and follows_link):
            return _refused(403, "Another website cannot use this page.")
        # Unlike a cookie, this password is never sent to another port of the same host.
        login = request.authorization
        if self._secret and not _same(login.get("password") if login else None, self._secret):
            response = _refused(401, "Give any user name, and the page's secret as the password.")
            response.headers["WWW-Authenticate"] = 'Basic realm="truefuse", charset="UTF-8"'
            return response
        if not reads and not _same(request.form.get("token"), self.token):
            return _refused(403, "No note was made, as the page was out of date. Load it again.")
        return None


def protect(response: Response, nonce: str) -> None:
    """Only the style and the script that carry the `nonce` act, and no other site gets to look."""
    policy = (
        f"default-src 'none'; style-src 'nonce-{nonce}'; script-src 'nonce-{nonce}'; "
        "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    )
    response.headers.update(
        {
            "Content-Security-Policy": policy,
            "Cross-Origin-Opener-Policy": "same-origin",
            "Cross-Origin-Resource-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
            "X-Frame-Options": "DENY",
            "Referrer-Policy": "same-origin",
            "Cache-Control": "no-store",
        }
    )


def _names_this_machine(host: str) -> bool:
    try:
        return is_loopback(host)
    except TruefuseError:
        return False


def _is_from_elsewhere(request: Request) -> bool:
    """Browsers send `Sec-Fetch-Site` only to localhost and over TLS, and else only `Origin`."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.host


def _same(given: str | None, right: str) -> bool:
    return secrets.compare_digest(*(own.encode(errors="replace") for own in (given or "", right)))


def _refused(status: int, why: str) -> Response:
    return Response(why + "\n", status, mimetype="text/plain")

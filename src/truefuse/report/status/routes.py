"""The status page's addresses: the fleet, one sensor, and the buttons that make notes."""

import secrets
from pathlib import Path

from flask import Flask, Response, g, redirect, request
from msgspec.structs import replace
from werkzeug import Response as AnyResponse
from werkzeug.exceptions import HTTPException

from truefuse.common.errors import TruefuseError
from truefuse.common.notices import Notices
from truefuse.fleet.alerts.event_log import EventLog
from truefuse.fleet.alerts.events import iso_time
from truefuse.fleet.owner import note_file, noting
from truefuse.fleet.owner.notes import LONGEST_TEXT, Note
from truefuse.report.check.notes import when
from truefuse.report.common.pages import render_page
from truefuse.report.status.access import PageAccess, protect
from truefuse.report.status.view import SensorRow, StatusView, by_group, sensor_link

MAINTENANCE = {"1 hour": 3600, "4 hours": 4 * 3600, "1 day": 86_400, "1 week": 7 * 86_400}
_PLOTTED_FAULTS, _RECENT, _OF_ONE_SENSOR = 3, 30, 200


class StatusRoutes:
    def __init__(
        self, view: StatusView, folder: Path, access: PageAccess, notices: Notices
    ) -> None:
        self._view, self._folder, self._access, self._notices = view, folder, access, notices
        self._log = EventLog(folder)
        self.application = app = Flask(__name__, static_folder=None)
        app.before_request(self._admit)
        app.after_request(self._protect)
        app.register_error_handler(Exception, self._failed)
        app.get("/")(self._fleet)
        app.get("/sensor")(self._sensor)
        app.post("/note")(self._note)
        app.post("/end")(self._end)

    def _admit(self) -> Response | None:
        if refusal := self._access.refusal(request):
            return refusal
        if self._view.watcher.has_hung:
            why = "watch is running, but has stopped judging readings. Restart it.\n"
            return Response(why, 503, mimetype="text/plain")
        return None

    def _protect(self, response: Response) -> Response:
        protect(response, g.get("nonce") or secrets.token_urlsafe())
        return response

    def _page(self, template: str, status: int = 200, **content: object) -> Response:
        """The page's own script asks only for the parts that change."""
        g.nonce = secrets.token_urlsafe()
        page = render_page(
            template,
            frame="status_parts.html" if "X-Parts" in request.headers else "status_frame.html",
            nonce=g.nonce,
            token=self._access.token,
            view=self._view,
            when=lambda note: when(note, self._view.clock),
            **content,
        )
        return Response(page, status, mimetype="text/html")

    def _fleet(self) -> Response:
        notes = note_file.read_notes(self._folder)
        rows = self._view.sensors(notes)
        wrong = [row for row in rows if row.kind]
        return self._page(
            "status_fleet.html",
            headline=self._view.headline(rows),
            cards=[(row, self._view.plots(row, 1)) for row in wrong[:_PLOTTED_FAULTS]],
            others=wrong[_PLOTTED_FAULTS:],
            groups=by_group(rows),
            events=self._view.events(self._log.recent(_RECENT)),
            notes=[note for note in reversed(notes) if not note.lapsed][:_OF_ONE_SENSOR],
        )

    def _sensor(self) -> Response:
        node, label = request.args["node"], request.args.get("quantity", "")
        notes = note_file.read_notes(self._folder)
        row = self._find(node, label, notes)
        own = [note for note in notes if note.is_about(row.quantity if row else label, node)]
        return self._page(
            "status_sensor.html",
            node=node,
            label=label,
            row=row,
            plots=self._view.plots(row) if row else [],
            events=self._view.events(self._log.of_sensor(node, label, _OF_ONE_SENSOR)),
            notes=own[::-1][:_OF_ONE_SENSOR],
            lengths=MAINTENANCE,
            longest_text=LONGEST_TEXT,
        )

    def _find(self, node: str, label: str, notes: list[Note]) -> SensorRow | None:
        rows = self._view.sensors(notes)
        return next((row for row in rows if (row.node, row.label) == (node, label)), None)

    def _note(self) -> AnyResponse:
        form = request.form
        node, label, kind = form["node"], form.get("quantity", ""), form["kind"]
        # `note` would take any other name for a pattern.
        if not (row := self._find(node, label, [])):
            raise TruefuseError(f"watch does not follow {node!r} now")
        seconds = MAINTENANCE.get(form.get("length", "")) if kind == "maintenance" else None
        noting.note(
            self._folder,
            node,
            kind,
            end=iso_time(self._view.states.now + seconds) if seconds else None,
            quantity=row.quantity if label else None,
            text=form.get("text", "").strip(),
        )
        return self._back()

    def _end(self) -> AnyResponse:
        """Maintenance that is under way ends now, so that its readings are never judged."""
        number, now = request.form.get("number", 0, int), self._view.states.now
        notes = [own for own in note_file.read_notes(self._folder) if own.number == number]
        if under_way := [own for own in notes if self._view.states.is_under_way(own)]:
            note_file.update_notes(self._folder, [replace(own, end=now) for own in under_way])
        elif notes and "remove" in request.form:
            note_file.remove_note(self._folder, number)
        return self._back()

    def _back(self) -> AnyResponse:
        form = request.form
        if form.get("from") == "sensor":
            return redirect(sensor_link(form["node"], form.get("quantity", "")), 303)
        return redirect("./", 303)

    def _failed(self, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return Response(f"{error.name}\n", error.code, mimetype="text/plain")
        if request.method == "POST" and isinstance(error, TruefuseError):
            return self._page("status_refusal.html", 400, why=str(error))
        why = str(error) if isinstance(error, TruefuseError) else repr(error)
        self._notices.warn("page", f"the page cannot be shown: {why}", per_minute=1)
        return Response(f"The page cannot be shown: {why}\n", 500, mimetype="text/plain")

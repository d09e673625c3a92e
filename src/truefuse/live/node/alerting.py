"""A node's alerts: its own sensor and its neighbours', judged from the readings that it sees."""

import math
from pathlib import Path
from typing import Any

from truefuse.common.arrays import Floats
from truefuse.common.notices import Notices
from truefuse.diagnosis.online.monitor import Monitor
from truefuse.fleet.alerts.events import iso_time
from truefuse.fleet.alerts.history import FOLDER, History
from truefuse.fleet.alerts.state import AlertStore, Roster
from truefuse.fleet.alerts.tracker import AlertTracker, Outputs
from truefuse.live.design import Reading
from truefuse.live.node.presence import OwnSensor, Presence
from truefuse.live.settings import Settings
from truefuse.readings.streams.broker import Broker


class NodeAlerts:
    def __init__(
        self,
        folder: Path,
        settings: Settings,
        sensor: OwnSensor,
        presence: Presence,
        notices: Notices,
        broker: Broker | None = None,
        history: int | None = None,
    ) -> None:
        self._name, self._sensor, self._presence = settings.name, sensor, presence
        terms = settings.network.design.coefficients
        self._inputs = [place for place, term in enumerate(terms) if term != "Intercept"]
        # Under `y ~ 1` the others' readings say more than the estimate, which lags behind them.
        self._predicts = bool(self._inputs) or any(map(presence.is_quiet, settings.links))
        subject = f"{settings.network.fingerprint().hex()} {self._predicts}"
        inputs = [terms[place] for place in self._inputs]
        kept = History(folder / FOLDER, history, inputs, notices) if history else None
        self.tracker = AlertTracker(
            (Monitor(1), Roster(subject, [self._name])),
            {self._name, *settings.links}.__contains__,
            Outputs(notices, broker, kept, AlertStore(folder, notices)),
        )

    def judge(
        self, time: float, readings: dict[str, Reading], estimate: Floats | None, heard: list[str]
    ) -> dict[str, Any]:
        """What the round's line gains. `estimate` is None while the method has diverged."""
        tracker, own, states = self.tracker, self._name, self._presence.states
        # A neighbour that saves traffic sends summaries, not readings, so it must judge itself.
        quiet = set(filter(self._presence.is_quiet, states))
        readings = {name: reading for name, reading in readings.items() if name not in quiet}
        tracker.enrol(name for name in states if name not in quiet)
        absent = {name for name, state in states.items() if state != "up"}
        # When several neighbours fall away together, the likely fault is this node's own cable.
        cut_off = len(states) > 1 and not heard and "silent" not in states.values()
        absent |= {own} if self._sensor.silent else set()
        # With no neighbour's readings, no round shows the monitor that its own are missing.
        unseen = quiet | ({own} if len(quiet) == len(states) else set())
        if not cut_off:
            tracker.set_silent(time, absent & unseen)
        predicted = {
            name: math.nan if estimate is None else float(u @ estimate)
            for name, (u, _) in readings.items()
        }
        tracker.observe(
            time,
            {name: y for name, (_, y) in readings.items()},
            {own, *states} - absent | unseen,
            predicted if self._predicts else None,
            lambda name: readings[name][0][self._inputs].tolist() if name in readings else [],
            judged=not cut_off,
        )
        return {
            "time": iso_time(time),
            "reading": tracker.readings.get(own),
            "expected": tracker.expected.get(own),
            "value": tracker.best_value(own),
            "alerts": tracker.alerts,
        }

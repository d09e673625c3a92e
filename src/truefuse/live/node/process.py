"""The library's `Node`, with input, output and a clock around it."""

import math
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from truefuse.common.errors import TruefuseError
from truefuse.engine.node import Node
from truefuse.live.design import Evaluator, Reading
from truefuse.live.feeds.command import FeedCommand
from truefuse.live.feeds.mqtt import MqttReadings, open_mqtt
from truefuse.live.feeds.standard_input import LineReadings
from truefuse.live.node.alerting import NodeAlerts
from truefuse.live.node.checkpoint import Checkpoint, StateFile
from truefuse.live.node.clock import Schedule
from truefuse.live.node.convergence import ConvergenceCheck
from truefuse.live.node.exchange import Exchanger
from truefuse.live.node.folder import SettingsFile
from truefuse.live.node.messages import Reason, Sealer
from truefuse.live.node.presence import OwnSensor
from truefuse.live.node.reports import NodeReport, answer
from truefuse.live.node.transport import Transport
from truefuse.live.service import Service
from truefuse.live.settings import METHOD_FILE, Settings, read_method_source
from truefuse.readings.streams.lines import Lines

CHECKPOINT_SECONDS = 1.0


def build_node(folder: Path, settings: Settings) -> Node[str]:
    network = settings.network
    method = network.method
    if method.startswith(f"{METHOD_FILE}:"):
        method = str(folder / method)
    degrees = {name: link.degree for name, link in settings.links.items() if link.degree}
    dim = len(network.design.coefficients)
    return Node(
        settings.name, list(settings.links), dim, method, degrees or None, **network.options
    )


class LiveNode:
    """One device's process. It takes its port at once; `run` gives it back."""

    def __init__(self, folder: Path, service: Service, history: int | None = None) -> None:
        self._folder, self._service = folder, service
        self._notices = notices = service.notices
        self._file = SettingsFile(folder, notices)
        self.settings = settings = self._file.settings
        self._node = node = build_node(folder, settings)
        self._evaluator = Evaluator(settings.network.design)
        self._convergence = ConvergenceCheck(node.method, notices)
        self._schedule = schedule = Schedule(settings.network, notices)
        self._store = StateFile(folder, notices)
        self._sealer = sealer = Sealer(settings, node.message_size, read_method_source(folder))
        # The port keeps a second process away from this folder's state.
        self._transport = Transport(settings)
        self.exchanger = Exchanger(
            settings,
            sealer,
            self._transport,
            schedule,
            node.may_be_silent,
            notices,
            service.stopping,
            lambda question: answer(self.settings, question, self._report),
        )
        self.sensor = OwnSensor(notices)
        self._broker, self._from_broker = open_mqtt(folder, settings, notices)
        self.alerting = NodeAlerts(
            folder, settings, self.sensor, self.exchanger.presence, notices, self._broker, history
        )
        self.round = self.rounds_run = self.rounds_missed = 0
        self.trust: dict[str, float] = {}
        self.coefficients: dict[str, float | None] = {}
        self.input_counts: dict[str, int] = {}

    @property
    def rekeying(self) -> list[str]:
        return [name for name, ring in self._sealer.rings.items() if ring.pending]

    def run(self, standard_input: Lines) -> None:
        """Run rounds until the input ends, or the service stops."""
        with ExitStack() as cleanup:
            cleanup.callback(self._transport.close)
            self._resume()
            readings = self._open_input(standard_input, cleanup)
            cleanup.callback(self._save_and_close)
            self._run_rounds(readings)
        self._notices.tell(self._summary())

    def _open_input(self, source: Lines, cleanup: ExitStack) -> LineReadings | MqttReadings:
        settings, notices = self.settings, self._notices
        if self._broker:
            cleanup.enter_context(self._broker)
        if self._from_broker:
            return self._from_broker
        if settings.feed:
            source = command = FeedCommand(settings.feed, self._folder, settings.name, notices)
            cleanup.callback(command.close)
        return LineReadings(source, self._evaluator, settings.network.numbered_lines, notices)

    def _run_rounds(self, readings: LineReadings | MqttReadings) -> None:
        schedule, inbox = self._schedule, self.exchanger.inbox
        self.input_counts = readings.counts
        round = schedule.first(self.round)
        inbox.begin(round)
        readings.start(round)
        self._notices.tell(
            f"ready: {self.settings.name} listens on {self.settings.address}; "
            f"round {round} runs in {max(schedule.time_of(round) - time.time(), 0):.2f} s"
        )
        saved, interval = -math.inf, min(CHECKPOINT_SECONDS, 20 * self.settings.network.period)
        while not self._service.stopping() and not readings.exhausted(round):
            if schedule.wait(round) and schedule.nearest(round) == round:
                line = self._run_round(round, readings.take(round))
                self._service.write(encoded := msgspec.json.encode(line))
                self.alerting.tracker.publish(encoded, value=line["value"])
                if time.monotonic() - saved >= interval:
                    saved = time.monotonic()
                    self._store.save(self._checkpoint())
                round += 1
            round = self._keep_to_clock(round)
            inbox.begin(round)
            self.exchanger.receive()
            if self._file.take_new_keys():
                self.settings = self._file.settings
                self._sealer.rekey(self.settings)

    def _keep_to_clock(self, round: int) -> int:
        due = self._schedule.nearest(round)
        if due > round:
            self.rounds_missed += due - round
            self._notices.warn(
                "skipped",
                f"skipped rounds {round} to {due - 1}: the process was held up, "
                "or the clock stepped forward",
            )
        return due

    def _run_round(self, round: int, reading: Reading | None) -> dict[str, Any]:
        node, exchanger = self._node, self.exchanger
        node.round = round - 1  # The same on every node, as common draws need.
        self.sensor.note(reading is not None)
        shared = node.share(*reading or ()) if node.may_be_silent else reading
        arrived = exchanger.readings(round, shared and np.append(*shared), self.sensor.silent)
        readings = {name: (row[:-1], float(row[-1])) for name, row in arrived.items()}
        if reading:
            readings[self.settings.name] = reading
        phi = node.adapt(readings)
        unused = node.may_be_silent and not node.sends_estimates
        estimate = node.combine(exchanger.estimates(round, None if unused else phi))
        heard = exchanger.end_round()

        names = self.settings.network.design.coefficients
        sound = self._convergence.judge(estimate, list(readings.values()))
        self.coefficients = dict(
            zip(names, estimate.tolist() if sound else [None] * len(names), strict=True)
        )
        # The method keeps its trust in an absent neighbour, but no reading now supports that.
        states = exchanger.presence.states
        self.trust = {name: trust * (states[name] == "up") for name, trust in node.trust.items()}
        self.round = round
        self.rounds_run += 1
        when = self._schedule.time_of(round)
        return {
            "round": round,
            "coefficients": self.coefficients,
            "trust": self.trust,
            "heard": heard,
            **self.alerting.judge(when, readings, estimate if sound else None, heard),
        }

    def _report(self) -> NodeReport:
        return NodeReport(
            time.time(),
            self.round,
            self.sensor.silent,
            self.coefficients,
            self.trust,
            self.exchanger.presence.states,
            self.alerting.tracker.alerts,
            self.rekeying,
        )

    def _resume(self) -> None:
        if not (saved := self._store.load()):
            return
        try:
            if saved.network != self.settings.network.fingerprint():
                raise TruefuseError("it belongs to another network")
            self._node.restore(saved.node)
        except TruefuseError as error:
            self._store.set_aside(f"does not fit this node ({error})")
            return
        self.round = saved.round
        self.exchanger.inbox.resume(saved.newest)
        self._notices.tell(f"resumed from round {saved.round}")

    def _checkpoint(self) -> Checkpoint:
        fingerprint, progress = self.settings.network.fingerprint(), self.exchanger.inbox.progress()
        return Checkpoint(fingerprint, self.round, progress, self._node.state())

    def _save_and_close(self) -> None:
        self._store.close(self._checkpoint() if self.rounds_run else None)
        self.alerting.tracker.close()

    def _summary(self) -> str:
        def listed(counts: dict[str, int] | dict[Reason, int]) -> str:
            return ", ".join(f"{n} {kind}" for kind, n in counts.items() if n) or "none"

        return (
            f"stopped: {self.rounds_run} rounds run, {self.rounds_missed} skipped; "
            f"deadlines missed: {sum(self.exchanger.deadlines_missed.values())}; "
            f"input lines: {listed(self.input_counts)}; "
            f"messages refused: {listed(self.exchanger.inbox.refused)}; "
            f"sent: {listed(self.exchanger.sent)}"
        )

"""Puts the operator's question to every node at once."""

import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from truefuse.live.node.reports import WRONG_KEY, NodeReport, Question
from truefuse.live.settings import FILE, Settings
from truefuse.live.wire import ConnectionFailedError, dial

_AT_ONCE = 200  # well within the usual limit of 256 or 1,024 open files


class Answer(NamedTuple):
    report: NodeReport
    clock_offset: float  # Its clock minus ours, beyond what the round trip explains.


def ask_all(nodes: Mapping[str, Settings], seconds: float) -> dict[str, Answer | str]:
    """Each node's answer, or why there is none."""
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        answers = pool.map(lambda settings: _ask(settings, seconds), nodes.values())
        return dict(zip(nodes, answers, strict=True))


def _ask(settings: Settings, seconds: float) -> Answer | str:
    try:
        connection = dial(settings.address, seconds, seconds)
    except ConnectionFailedError as failure:
        return str(failure)
    question, asked, deadline = Question(settings), time.time(), time.monotonic() + seconds
    with connection.socket, suppress(OSError):
        connection.send(question.packet)
        while time.monotonic() < deadline:
            for packet in connection.read():
                if report := question.read(packet):
                    own_time = min(max(report.time, asked), time.time())
                    return Answer(report, report.time - own_time)
                if packet == WRONG_KEY:
                    return f"the node at {settings.address} has other keys; copy its {FILE} to it"
                return f"the answer from {settings.address} is not authentic"
    return f"{settings.address} took the question but gave no answer"

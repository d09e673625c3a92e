"""A made-up cold store whose sensors fail, to try `watch` on with no broker."""

import itertools
import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import msgspec
import numpy as np

from truefuse.fleet.owner.knowledge import Knowledge
from truefuse.fleet.watch.quantities import Followed
from truefuse.readings.streams.selection import Selection

PERIOD, PAST_ROUNDS = 2, 420  # seconds; and the rounds that are there at the start
_FRIDGES, _FREEZERS = 8, 5
COLD_STORE = Followed(
    "temperature",
    Selection(columns=("fr*",), time="time"),
    knowledge=Knowledge(limits=":8", groups={"fridges": ["fridge-*"], "freezers": ["freezer-*"]}),
)


def cold_store_rounds() -> Iterator[dict[str, float]]:
    """At the start, one probe reads high, one is stuck, and a silent one has come back. From then
    on a door is left open every five minutes."""
    rng, held = np.random.default_rng(1), 0.0
    for number in itertools.count():
        fridges = 4 + 0.8 * math.sin(number / 14) + rng.normal(0, 0.06, _FRIDGES)
        freezers = -19 + 1.2 * math.sin(number / 23 + 1) + rng.normal(0, 0.08, _FREEZERS)
        fridges[2] += 1.5 * (number >= PAST_ROUNDS - 90)
        freezers[1] = held = held if number >= PAST_ROUNDS - 130 else freezers[1]
        fridges[6] += 6 * (number >= PAST_ROUNDS and 10 <= (number - PAST_ROUNDS) % 150 < 40)
        readings = {
            f"{kind}-{place}": round(value, 2)
            for kind, values in (("fridge", fridges), ("freezer", freezers))
            for place, value in enumerate(values.tolist(), 1)
        }
        if 150 <= number < 200:
            del readings["fridge-5"]
        yield readings


def cold_store_lines() -> IO[bytes]:
    """JSON lines: the past at once, and then each round when its time has come."""
    reading, writing = os.pipe()

    def write() -> None:
        first = int(time.time()) - PERIOD * PAST_ROUNDS
        with suppress(BrokenPipeError), os.fdopen(writing, "wb", 0) as pipe:
            for when, readings in zip(itertools.count(first, PERIOD), cold_store_rounds()):
                time.sleep(max(when - time.time(), 0))
                pipe.write(msgspec.json.encode({"time": when} | readings) + b"\n")

    threading.Thread(target=write, daemon=True).start()
    return os.fdopen(reading, "rb")

"""`watch` within the test's own process, with the rounds that it hands on to be judged."""

import io
import json
from contextlib import ExitStack
from types import SimpleNamespace

import pandas as pd

from truefuse.common.notices import Notices
from truefuse.fleet.watch.assembly import WatchRequest, assemble
from truefuse.fleet.watch.quantities import Followed
from truefuse.readings.streams.selection import Selection


def watched(content, state=None, **selection):
    """`rounds` is a table of times × sensors."""
    content = content.encode() if isinstance(content, str) else content
    stream = io.BytesIO(content) if isinstance(content, bytes) else content
    said, times, rounds, lines = [], [], [], []
    with ExitStack() as cleanup:
        request = WatchRequest((Followed("value", Selection(**selection)),), state=state)
        watcher = assemble(request, stream, Notices(said.append), cleanup)
        observe = watcher.site.trackers[0].observe

        def noting(time, readings, *rest, **more):
            times.append(time)
            rounds.append(dict(readings))
            return observe(time, readings, *rest, **more)

        watcher.site.trackers[0].observe = noting
        watcher.run(lambda line: lines.append(json.loads(line)), lambda: False)
    return SimpleNamespace(
        rounds=pd.DataFrame(rounds, times),
        lines=lines,
        said="".join(said),
        counts=watcher.source.counts,
    )

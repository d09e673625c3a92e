"""One small log, and ways to read it back, for the tests of reading."""

import io
import zipfile

import numpy as np
import pandas as pd
from sensor_logs import make_log

from truefuse.logs.ingest.options import ReadOptions
from truefuse.readings.reading import read_log
from truefuse.readings.rounds import read_readings

TABLE = make_log(rounds=60, nodes=3).round(2).assign(y=lambda d: (d.y * 100.01).round(2))
TABLE["t"] = pd.Timestamp("2024-03-09") + pd.to_timedelta(TABLE.t * 150, "min")
TEXT = TABLE.to_csv(index=False)
LINES = TEXT.splitlines(keepends=True)
SECONDS = (TABLE.t - pd.Timestamp("1970-01-01")).dt.total_seconds()
WIDE = TABLE.pivot_table(index="t", columns="sensor", values="y").rename_axis(columns=None)


def read(source, formula="y ~ a + b", **options):
    return read_log(source, formula, ReadOptions.of(**{"node": "sensor", "time": "t", **options}))


def readings(source, **options):
    return read_readings(source, ReadOptions.of(**options))


def assert_whole(log, times=SECONDS):
    np.testing.assert_array_equal(log.y, TABLE.y)
    np.testing.assert_array_equal(log.u[:, 1:], TABLE[["a", "b"]])
    np.testing.assert_array_equal(log.times[log.round], times)
    assert (log.names, log.ledger.skipped) == (["s0", "s1", "s2"], {})


def dated(spelling, table=TABLE):
    return table.to_csv(index=False, date_format=spelling)


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()

"""The small log as people save it, for the readers of files and of streams."""

import gzip

import pandas as pd
from log_files import LINES, SECONDS, TABLE, TEXT, dated

ELAPSED = TABLE.t - TABLE.t[0]
DAYS = (TABLE.t - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")


STAMPED = TABLE.assign(t=TABLE.t.dt.strftime("%Y-%m-%dT%H:%M"))
TABBED = TABLE.to_csv(sep="\t", index=False).partition("\n")[2]


def each(template):
    return TABLE.assign(y=TABLE.y.map(template.format))


SPELLINGS = {
    "plain": TEXT,
    "gzip": gzip.compress(TEXT.encode()),
    "tabs": TABLE.to_csv(sep="\t"),
    "decimal comma": "\ufeff" + TABLE.to_csv(sep=";", decimal=",", lineterminator="\r\n"),
    "thousands": TABLE.assign(y=TABLE.y.map("{:,}".format)).to_csv(),
    "brackets": TABLE.assign(b=TABLE.b.map(lambda b: b if b >= 0 else f"({-b})")).to_csv(),
    "titles": "Export,,,,\n\nSite,North\n" + "".join([*LINES[:9], "\n,,,,\n", *LINES[9:]]),
    "letter case": LINES[0].upper() + "".join(LINES[:0:-1]),
    "day first": dated("%d.%m.%Y %H:%M"),
    "month first": dated("%m/%d/%y %I:%M:%S %p"),
    "month names": dated("%a, %d %b %Y %H:%M:%S GMT"),
    "offset": dated("%Y-%m-%dT%H:%M-05:30", TABLE.assign(t=TABLE.t - pd.Timedelta("330min"))),
    "units": each("{} kPa").assign(a=TABLE.a.map("{}°C".format)).to_csv(),
    "units and commas": each("{:,.2f} m³/h").replace(r"\,(?=\d{3})", " ", regex=True).to_csv(),
    "wide digits": TEXT.replace(".5", "．５"),
    "units of two words": each("{} mm Hg").assign(a=TABLE.a.map("{} 1/min".format)).to_csv(),
    "aligned units": each("{} kW").to_string(index=False),
    "apostrophes on names too": TABLE.map("'{}".format).add_prefix("'").to_csv(index=False),
    "money": each("${:,.2f}").to_csv(),
    "apostrophes": TABLE.map("'{}".format).assign(sensor=TABLE.sensor).to_csv(index=False),
    "formulas of text": TABLE.map('="{}"'.format).to_csv(index=False),
    "comments": "# Orchard\n# a: input, y: reading\n# " + TEXT + "#2024-04-01,s7,1,1,1\n",
    "aligned": STAMPED.to_string(index=False),
    "aligned with spaces in times": TABLE.to_string(index=False),
    "aligned behind a comment": "#" + TABLE.to_string(index=False)[1:],
    "single spaces": STAMPED.to_csv(sep=" ", index=False),
    "single spaces and quotes": TABLE.to_csv(sep=" ", index=False),
    "single spaces in times too": TEXT.replace(",", " "),
    "spaces over tabs": "t sensor a b y\n" + TABBED,
    "a long cell": TABLE.assign(remark=["x" * 200_000] + [""] * 179).to_csv(index=False),
    "cells with line breaks": TABLE.assign(**{"two\nlines": "one\ntwo"}).to_csv(index=False),
    "mixed line ends": TEXT.replace("\n", "\r\n", 50).replace("\n", "\r", 20),
    "a logger's four lines": "TOA5,site,CR1000,1,2,3,4,5\n"
    + "".join([LINES[0], "TS,,m/s,m/s,kW\n,Smp,Avg,Avg,Avg\n", *LINES[1:]]),
    "JSON Lines": TABLE.to_json(orient="records", lines=True, date_format="iso"),
    "JSON Lines under a comment": "# export\n"
    + TABLE.to_json(orient="records", lines=True, date_format="iso"),
    "padded thousands": TABLE.assign(y=TABLE.y.map("{:,.2f} ".format)).to_csv(sep="|"),
    "a JSON array": TABLE.to_json(orient="records", date_format="iso", indent=1),
    "unix": TABLE.assign(t=SECONDS).to_csv(),
}


def around(start, zone, step="20min"):
    """The log at other times, and those times in the zone."""
    times = pd.Series(pd.date_range(start, periods=60, freq=step, tz="UTC").repeat(3))
    return times.dt.tz_convert(zone)


DATE_SPELLINGS = [
    *("%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y%m%dT%H%M%SZ", "%Y%m%d %H%M", "%Y-%m-%d_%H-%M-%S"),
    *("%Y/%m/%d %H:%M:%S.000", "%d.%m.%Y, %H.%M", "%B %d, %Y %I:%M%p", "%d-%b-%y %Hh%M"),
    *(
        "%a %b %d %H:%M:%S %Y",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%Y年%m月%d日 %H:%M",
        "%Y %m %d %H %M",
    ),
    *("%Y-%m-%d %H:%M:%S,000 UTC", "%Y-%m-%dT%H:%M+00:00[Europe/London]", "%y-%m-%d %H:%M"),
]

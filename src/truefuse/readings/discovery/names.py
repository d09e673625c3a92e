"""What the name of a column or a tag says: its words, its unit, and whose it is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby

NUMBER = "#"  # stands in a name's form for what numbers the sensors

_TOKEN = re.compile(
    r"(?P<hex>(?i:0x[\da-f]{4,}|(?<![a-z])(?=[a-f]*\d+[a-f]+\d)[\da-f]{8,}))"
    r"|\d+(\.\d+)?|[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+|°\w|%"
)
# In these, the number is part of what is measured.
_SUBSTANCE = re.compile(r"(?i)(?<![a-z])(pm[ _]?(2[._,]?5|10|1(\.0)?|4)|[cns]o2|o3|nh3|h2s)(?!\d)")
_UNIT = re.compile(
    r"(?i)(°|º|deg\w* ?)[cfk]?|celsius|%( ?rh)?|[km]?(wh?|va?|a|var|varh)|[hkm]?pa|m?bar|psi"
    r"|pp[mb]|[µμum]g/m[3³]|m/s|km/h|mph|[mc]?m|m[3³](/h)?|l(/min|/s|/h)?|w/m[2²]|hz|rpm|lu?x|db\w?"
)
_STATISTICS = {
    "deviation": "std stdev stddev sd sdev sigma",
    "most": "max maximum peak gust",
    "least": "min minimum",
    "setting": "setpoint sp target limit",
}
# Words for what is measured, in the languages that exports are most often in. Names need none of
# them; they settle what the readings leave open, as for meters on unlike loads.
_MEASURES = {
    "temperature": r".*temp(erat.*|s|c|f)?|tmp|celsius",
    "humidity": r".*hum(id.*)?|rh|.*feuchte?.*|vochtigheid",
    "dew point": r"t?dew(p.*)?",
    "pressure": r"press(ure|ion)?|baro.*|.*dr[u]c?k",
    "power": r"power|pwr|watts?|.*leistung|puissance",
    "energy": r"energ.*|[km]?wh|consumption|verbrauch|yield|ertrag",
    "voltage": r"volt(s|age)?|spannung|tension",
    "current": r"current|amps?|strom",
    "speed": r"(wind)?(speed|spd)|velocity|rpm",
    "direction": r"(wind)?(dir(ection)?|richt[iu]ng)|heading|bearing_?angle|azimuth|yaw",
    "light": r"lux|illuminance|irradiance|radiation",
    "rain": r"rain(fall)?|precip.*|prcp",
    "moisture": r"moisture|vwc",
    "battery": r"batt?(ery)?|soc",
    "signal": r"rssi|snr|linkquality|lqi",
    "frequency": r"freq(uency)?",
    "flow": r"flow(rate)?",
    "level": r"level",
    "vibration": r"vib(ration)?",
    "": r"t?voc|ph",
}
_STATUS = re.compile(
    r"status|state|mode|flags?|alarms?|codes?|errors?|faults?|warnings?|category|label|quality|q[cf]"
    r"|valid|enabled?|comments?|notes?|remarks?|events?|version|firmware|serial|id"
    r"|lat(itude)?|lon(gitude)?|lng"
)
_ACTUATOR = re.compile(
    r"fan|blower|pump|compressor|heater|valve|damper|bypass|relay|switch|door|lamp|defrost"
)
_ANY_READING = "pv", "value", "y"  # these say nothing of what is measured
_CALENDAR = re.compile(r"year|month|week(day)?|day|doy|hour|minute|second|record|index|row|seq")


@dataclass(frozen=True)
class Name:
    """`form` has the words, with one NUMBER for each of `numbers`, such as the 80mN of Spd80mN."""

    text: str
    form: tuple[str, ...]
    numbers: tuple[str, ...]
    spans: tuple[tuple[int, int], ...]  # of each part of the form, in the text

    @cached_property
    def parts(self) -> list[tuple[str, str]]:
        """Each as it is written; a number also with the word that it follows."""
        texts = [self.text[start:end].casefold() for start, end in self.spans]
        return [
            (text, self.form[at - 1] if at and self.form[at] == NUMBER else "")
            for at, text in enumerate(texts)
        ]

    @property
    def words(self) -> list[str]:
        return [word for word in self.form if word != NUMBER]

    @property
    def statistic(self) -> str:
        found = (kind for kind, words in _STATISTICS.items() if {*words.split()} & {*self.form})
        return next(found, "")

    @property
    def substance(self) -> str:
        found = _SUBSTANCE.search(self.text)
        return re.sub(r"[\W_]", "", found[0].casefold()) if found else ""

    @property
    def measure(self) -> str:
        """The last of several, as in `battery_voltage`."""
        found = [measure for measure in map(measure_of, self.words) if measure]
        return next(
            (m for m in reversed(found) if m != "level"), "".join(found[:1]) or self.substance
        )

    @property
    def unit(self) -> str:
        return unit_among(
            re.findall(r"[(\[]([^()\[\]]*)[)\]]|$", self.text) + re.findall(r"°\w|%", self.text)
        )

    @property
    def actuator(self) -> str:
        """The equipment that it is named after, such as `fan`, if it names nothing measured."""
        return "" if self.measure else next(filter(_ACTUATOR.fullmatch, self.words), "")

    @property
    def suggests_status(self) -> bool:
        return any(map(_STATUS.fullmatch, self.words))

    @property
    def suggests_calendar(self) -> bool:
        return len(self.form) == 1 and bool(_CALENDAR.fullmatch(self.form[0]))


@lru_cache(maxsize=4096)
def measure_of(word: str) -> str:
    found = (name or word for name, pattern in _MEASURES.items() if re.fullmatch(pattern, word))
    return next(found, "")


def unit_among(texts: Sequence[str]) -> str:
    return next((text.casefold() for text in texts if _UNIT.fullmatch(text.strip())), "")


def parse_name(text: str) -> Name:
    form, numbers, spans = list[str](), list[str](), list[tuple[int, int]]()
    for match in _TOKEN.finditer(text):
        token = match[0].casefold()
        # The letters of 15a and 80mN belong to the number.
        if form[-1:] == [NUMBER] and spans[-1][1] == match.start() and len(token) == 1:
            numbers[-1] += token
            spans[-1] = spans[-1][0], match.end()
            continue
        counts = token[0].isdigit() or bool(match["hex"])
        form.append(NUMBER if counts else token)
        numbers += [token] * counts
        spans.append(match.span())
    return Name(text, tuple(form), tuple(numbers), tuple(spans))


def split_names(names: Sequence[Name]) -> tuple[str, list[str]]:
    """What all the names share, and what each begins to differ by: `temp` and `logger3`."""
    if len(names) == 1:
        return names[0].text, [""]
    shared = set.intersection(*(set(name.parts) for name in names))
    # The word before a sensor's number is its device's, unless it is all that names the quantity.
    rest = parse_name(" ".join(_runs(names[0], shared, True)[0]))
    words = set(rest.words) - {*parse_name(names[0].unit).words, *_ANY_READING}
    tied = bool(rest.measure) or (len(words) > bool(names[0].unit) and not rest.statistic)
    split = [_runs(name, shared, tied) for name in names]
    runs = split[0][0]
    # The `sensor` of sensor.hall_humidity says only what sort of entry it is.
    runs = runs[1:] if runs[1:] and names[0].text.startswith(f"{runs[0]}.") else runs
    return " ".join(runs), ["".join(own[:1]) for _, own in split]


def _runs(name: Name, shared: set[tuple[str, str]], tied: bool) -> tuple[list[str], list[str]]:
    """The stretches of a name that are shared, and the others, which end with each own number."""
    common = [part in shared for part in name.parts]
    first = common.index(False) if False in common else 0
    for at in reversed(range(first) if tied else ()):
        numbered = name.form[at + 1] == NUMBER and name.parts[at + 1] not in shared
        joined = name.spans[at][1] == name.spans[at + 1][0] and not common[at + 1]
        common[at] &= not (numbered or joined) or bool(measure_of(name.form[at]))
    own = [
        w == NUMBER and part not in shared for w, part in zip(name.form, name.parts, strict=True)
    ]
    keys = [(is_common, 0 if is_common else sum(own[:at])) for at, is_common in enumerate(common)]
    found: tuple[list[str], list[str]] = [], []
    for (is_common, _), run in groupby(range(len(keys)), key=keys.__getitem__):
        places = list(run)
        text = name.text[name.spans[places[0]][0] : name.spans[places[-1]][1]]
        text = re.sub(r"(?<=\w)\s*\{[^}]*$", "", text)  # labels, as in temp{host="pi-1"}
        text += "".join(
            end
            for start, end in zip("([", ")]", strict=True)
            if text.count(start) > text.count(end)
        )
        found[not is_common].append(text)
    return found

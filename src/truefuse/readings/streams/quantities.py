"""Several quantities in one stream. Each has its own numbers, units and codes."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from truefuse.common.errors import TruefuseError
from truefuse.readings.streams.channels import channel
from truefuse.readings.streams.numbers import AmbiguityError
from truefuse.readings.streams.payloads import Leaves
from truefuse.readings.streams.records import Record, RecordReader
from truefuse.readings.streams.selection import Selection


class QuantitiesReader(RecordReader):
    """Its records' values are named by `channel`. A payload need not hold every quantity."""

    def __init__(self, selections: Mapping[str, Selection]) -> None:
        self._readers = {name: RecordReader(selection) for name, selection in selections.items()}
        patterns = tuple(pattern for own in selections.values() for pattern in own.patterns)
        super().__init__(replace(next(iter(selections.values())), columns=patterns, value=None))

    def records(
        self, batch: Sequence[tuple[Leaves, str]], finds_time: bool = False, separator: str = ""
    ) -> list[Record | TruefuseError]:
        found = [reader.records(batch, finds_time, separator) for reader in self._readers.values()]
        self.notes = [
            f"{name}: {note}" for name, own in self._readers.items() for note in own.notes
        ]
        return [self._merged(parts) for parts in zip(*found, strict=True)]

    def _merged(self, parts: Sequence[Record | TruefuseError]) -> Record | TruefuseError:
        merged = None
        for quantity, part in zip(self._readers, parts, strict=True):
            if isinstance(part, AmbiguityError):
                return part
            if isinstance(part, Record):
                merged = merged or Record(part.device, part.time)
                merged.values |= {channel(name, quantity): v for name, v in part.values.items()}
                merged.misfits |= part.misfits
        return merged or parts[0]

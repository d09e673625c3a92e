"""Which quantities `--tolerance`, `--limits`, `--hold` and `--group` are about."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.fleet.owner.knowledge import Knowledge
from truefuse.readings.quantity import Quantity
from truefuse.readings.tables.layout import matching


class OwnerOptions(NamedTuple):
    """As the command or Python gives them. The first three are each one value, several of the form
    `QUANTITY=VALUE`, or a mapping from quantities, whose names may be patterns."""

    tolerance: Any = None
    limits: Any = None
    hold: Any = None
    group: Any = None

    def check(self) -> None:
        """Validate the options, so that a typo is reported before a long log is read."""
        Knowledge.of(group=self.group)
        for key in "tolerance", "limits", "hold":
            for _, value in _pairs(getattr(self, key)):
                Knowledge.of(**{key: value})

    def by_quantity(
        self, quantities: Sequence[Quantity], earlier: Mapping[str, Knowledge]
    ) -> tuple[dict[str, Knowledge], list[str]]:
        """What they say of each quantity, and a sentence on each choice that was made for the user.

        Every quantity gets every group, and takes those that match its nodes.
        """
        names, remarks = [quantity.name for quantity in quantities], []
        given: dict[str, dict[str, Any]] = {name: {"group": self.group} for name in names}
        for key in "tolerance", "limits", "hold":
            for pattern, value in sorted(
                _pairs(getattr(self, key)), key=lambda p: p[0] is not None
            ):
                if pattern is not None:
                    if not (meant := [names[at] for at in matching(pattern, names)]):
                        raise TruefuseError(f"--{key}: {unknown_name('quantity', pattern, names)}")
                elif key == "hold":
                    limited = {name for name in earlier if earlier[name].limits is not None}
                    meant = [n for n in names if "limits" in given[n] or n in limited] or names
                else:
                    meant = [_sole_measurement(quantities, key, value)]
                    remarks += [f"--{key} is applied only to {meant[0]}."] * (len(names) > 1)
                for name in meant:
                    given[name][key] = value
        return {name: Knowledge.of(**own) for name, own in given.items()}, remarks


def _pairs(given: Any) -> list[tuple[str | None, Any]]:
    """Each value with the pattern of its quantities, if it has one."""
    if isinstance(given, Mapping):
        return [(str(name), _plain(value)) for name, value in given.items()]
    if isinstance(given, list | tuple) and all(isinstance(item, str) for item in given):
        return [pair for item in given for pair in _pairs(item)]
    if isinstance(given, str) and "=" in given:
        name, _, value = given.rpartition("=")
        return [(name.strip(), value.strip())]
    return [] if given is None else [(None, _plain(given))]


def _plain(value: Any) -> Any:
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    return value if isinstance(value, str | tuple | list) else str(value)


def _sole_measurement(quantities: Sequence[Quantity], key: str, value: Any) -> str:
    """The only quantity that an unnamed tolerance or limit can mean, as its unit fits only one."""
    meant = [quantity for quantity in quantities if _is_fleet(quantity)]
    meant = meant if len(quantities) > 1 and meant else list(quantities)
    if len(meant) == 1:
        return meant[0].name
    names = ", ".join(repr(quantity.name) for quantity in meant[:10]) + ", ..." * bool(meant[10:])
    example = f"{meant[0].name}={getattr(Knowledge.of(**{key: value}), key)}"
    raise TruefuseError(
        f"say which quantity --{key} is about, as in --{key} {example!r}; the log has {names}"
    )


def _is_fleet(quantity: Quantity) -> bool:
    """Whether it is a measurement with several sensors, unlike one room beside many fridges."""
    chosen = quantity.columns or quantity.nodes
    lone = len(chosen) == 1 and not set("*?") & set(chosen[0])
    return quantity.kind == "measurement" and not lone

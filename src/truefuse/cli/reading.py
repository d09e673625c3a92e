"""The reading options, which every command that takes a log shares."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

from typer import Option

# Each option's type, what its value is called, and its help.
_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
    "node": (str, "COLUMN", "The column that says which sensor (node) a row is from."),
    "columns": (list[str], "PATTERN", 'Each matching column is a sensor, as in "T*". Repeatable.'),
    "node_from_file": (bool, None, "Each file is one sensor, named after the file."),
    "field": (str, "COLUMN", "The column that says what a row measures (check only)."),
    "time": (list[str], "COLUMN", "The time column. Give it twice if date and hour are apart."),
    "join": (list[str], "FILE", "Add columns from this file, matched by time. Repeatable."),
    "where": (str, "SQL", 'Use only rows that meet a condition, such as "flow > 40".'),
    "every": (str, "LENGTH", "Round the times to this interval, such as 10min."),
    "missing": (list[str], "VALUE", "A value that means no reading, such as -999. Repeatable."),
    "timezone": (str, "NAME", "The log's time zone, such as Europe/Paris."),
    "decimal": (str, ".|,", "The decimal mark, if the file does not show it."),
    "date_order": (str, "dmy|mdy|ymd", "How to read a date such as 03/04/2024."),
    "encoding": (str, "NAME", "The text encoding, such as cp1252. The default is UTF-8."),
}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Put the options in the place of the command's `reading`, which gets those that were given."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in _OPTIONS}
        command(reading={n: v for n, v in given.items() if v not in (None, False, [])}, **arguments)

    parameters = []
    for own in signature(command).parameters.values():
        parameters += _parameters() if own.name == "reading" else [own]
    parameters = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in parameters]
    run.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _parameters() -> list[Parameter]:
    return [
        Parameter(
            name,
            Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                kind | None, Option("--" + name.replace("_", "-"), metavar=metavar, help=words)
            ],
        )
        for name, (kind, metavar, words) in _OPTIONS.items()
    ]

"""The reading options, which every command that takes a log shares."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

from typer import Option

# Each option's type, what its value is called, and its help.
_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
    "node": (str, "COLUMN", "The column that names the sensor."),
    "columns": (list[str], "PATTERN", "A wide table: each matching column is a node; repeatable."),
    "node_from_file": (bool, None, "Each file is one node, named as the file."),
    "field": (str, "COLUMN", "The column that names each row's quantity, for check."),
    "time": (list[str], "COLUMN", "Found if it is plain. Repeat it for a date and an hour."),
    "join": (list[str], "FILE", "Take the columns that the log lacks from here; repeatable."),
    "where": (str, "SQL", "Use only these rows."),
    "every": (str, "LENGTH", "Form rounds of this length, such as 10min."),
    "missing": (list[str], "VALUE", "A code that means no reading; repeatable."),
    "timezone": (str, "NAME", "The zone of times with no offset, such as Europe/Paris."),
    "decimal": (str, ".|,", "The decimal mark."),
    "date_order": (str, "dmy|mdy|ymd", "How to read 03/04/2024."),
    "encoding": (str, "NAME", "Such as cp1252 or utf-16; UTF-8 by default."),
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

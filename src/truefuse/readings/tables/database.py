"""DuckDB, set up so that it downloads nothing and its errors take one line."""

import glob
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pandas as pd

from truefuse.common.errors import TruefuseError
from truefuse.readings.tables.files import File

Database = duckdb.DuckDBPyConnection

_SESSION = "SET enable_progress_bar = false; SET TimeZone = 'UTC'"
_shared: ContextVar[Callable[[], Database] | None] = ContextVar("database", default=None)


@contextmanager
def connect(subject: object, sealed: bool = False) -> Iterator[Database]:
    """A connection whose errors name `subject`. A sealed one reaches no file."""
    shared = None if sealed else _shared.get()
    with errors_about(subject), shared().cursor() if shared else _start() as db:
        yield db.execute(_SESSION + "; SET enable_external_access = false" * sealed)


@contextmanager
def one_database(spills: bool = True) -> Iterator[None]:
    """Connections made inside share a database, which takes longer to start than a small read.

    One that `spills` needs a temporary folder, for work that does not fit in memory.
    """
    with ExitStack() as stack:
        token = _shared.set(cache(lambda: stack.enter_context(_start(spills))))
        stack.callback(_shared.reset, token)
        yield


@contextmanager
def _start(spills: bool = True) -> Iterator[Database]:
    with TemporaryDirectory(prefix="truefuse-") if spills else nullcontext("") as spill:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": spill,
        }
        with duckdb.connect(config=settings) as db:
            yield db


def query_texts(query: str, texts: Sequence[str]) -> dict[str, Any]:
    """The columns of a query on the table `texts`, whose one column is `x`."""
    with connect("reading times") as db:
        db.register("given", pd.DataFrame({"x": pd.Series(texts, dtype=object)}))
        return db.execute(f"WITH texts AS (SELECT x::VARCHAR AS x FROM given) {query}").fetchnumpy()


@contextmanager
def errors_about(subject: object) -> Iterator[None]:
    """Turn DuckDB's errors into one line about `subject`."""
    try:
        yield
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except duckdb.Error as error:
        cause = str(error).splitlines()[0].split("Error: ", 1)[-1]
        if isinstance(subject, Path | File) and "Could not write" not in cause:
            subject = f"{subject} is damaged or unreadable"
        raise TruefuseError(f"{subject}: {cause}") from None
    except RuntimeError as error:
        if isinstance(error.__cause__, KeyboardInterrupt) or "interrupted" in str(error):
            raise KeyboardInterrupt from None
        raise


def exact_path(path: Path) -> str:
    """DuckDB would take `[` or `*` in a file's name for a pattern."""
    return glob.escape(str(path.resolve()))


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"

"""A DuckDB connection with bounded memory, and the quoting that keeps users' text as text."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, NewType

import duckdb

from meterbook.model.tables import TABLES

BASE_MEMORY_MB = 256
MEMORY_PER_THREAD_MB = 128

Table = NewType("Table", str)
"""A table or view, as SQL names it after FROM."""


class Database:
    """An in-memory database that spills to a private folder."""

    def __init__(self) -> None:
        self.scratch = Path(tempfile.mkdtemp(prefix="meterbook-"))
        self._numbers = count(1)
        threads = min(os.cpu_count() or 1, 16)
        self.connection = duckdb.connect(
            config={
                "threads": threads,
                "memory_limit": f"{BASE_MEMORY_MB + MEMORY_PER_THREAD_MB * threads}MB",
                "temp_directory": str(self.scratch / "spill"),
                "preserve_insertion_order": False,
                "autoinstall_known_extensions": False,
                "python_enable_replacements": False,
            }
        )
        self.connection.execute("SET TimeZone = 'UTC'")
        # Under Jupyter without ipywidgets, DuckDB refuses any change to a bar that it cannot show.
        with suppress(duckdb.InvalidInputException):
            self.connection.execute("SET enable_progress_bar = false")
        self.close = weakref.finalize(self, _release, self.connection, self.scratch)

    @contextmanager
    def _result(self, sql: str) -> Iterator[Any]:
        try:
            yield self.connection.execute(sql)
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # DuckDB wraps Ctrl-C, and lets its threads run on.
                self.connection.interrupt()
                raise KeyboardInterrupt from None
            raise

    def run(self, sql: str) -> None:
        self.rows(sql)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self._result(sql) as result:
            return result.fetchall()

    def streamed(self, sql: str) -> Iterator[tuple[Any, ...]]:
        """Rows that are too many to hold at once. No other query may run until they end."""
        with self._result(sql) as result:
            while rows := result.fetchmany(1000):
                yield from rows

    def values(self, sql: str) -> list[Any]:
        return [row[0] for row in self.rows(sql)]

    def any(self, sql: str) -> bool:
        """Whether the query has any row."""
        return bool(self.rows(f"{sql} LIMIT 1"))

    def array(self, sql: str) -> Any:
        """The one column of the result, as a NumPy array."""
        with self._result(sql) as result:
            return next(iter(result.fetchnumpy().values()))

    def repeats(self, sql: str) -> bool:
        """Whether the one column of whole numbers holds any twice. Sorting them is quicker than grouping."""
        values = self.array(sql)
        values.sort()
        return bool((values[1:] == values[:-1]).any())

    def table(self, name: str, sql: str) -> Table:
        """Keep the rows of `sql`. `name` only helps whoever reads a query: each call gives another table."""
        return self._created("TABLE", name, sql)

    def view(self, name: str, sql: str) -> Table:
        """Like `table`, for rows that are worked out each time that they are read."""
        return self._created("VIEW", name, sql)

    @contextmanager
    def temporary(self, name: str, sql: str) -> Iterator[Table]:
        """Like `table`, for rows whose memory is given back after use."""
        table = self.table(name, sql)
        yield table
        self.run(f"DROP TABLE {table}")

    def _created(self, kind: str, name: str, sql: str) -> Table:
        table = Table(f"{name}_{next(self._numbers)}")
        self.run(f"CREATE {kind} {table} AS {sql}")
        return table

    def frame(self, sql: str) -> Any:
        """A pandas frame in which decimals are floats."""
        with self._result(sql) as result:
            return result.df()

    def exact_frame(self, sql: str) -> Any:
        """A small pandas frame in which decimals stay exact and NULL is None."""
        import pandas as pd  # Scanning needs no pandas, and starts sooner without it.

        with self._result(sql) as result:
            return pd.DataFrame(result.fetchall(), columns=[c[0] for c in result.description], dtype=object)

    def write(self, sql: str, path: Path, group_rows: int = 122_880) -> None:
        """Each group of rows is later read by one thread."""
        self.run(
            f"COPY ({sql}) TO {literal(path)} (FORMAT parquet, COMPRESSION lz4, ROW_GROUP_SIZE {group_rows}, "
            f"DICTIONARY_SIZE_LIMIT 8192, WRITE_BLOOM_FILTER false)"
        )


def _release(connection: duckdb.DuckDBPyConnection, scratch: Path) -> None:
    connection.close()
    shutil.rmtree(scratch, ignore_errors=True)


def literal(value: object) -> str:
    """A value as a SQL string.

    >>> print(literal("it's"), literal(None))
    'it''s' NULL
    """
    return "NULL" if value is None else "'" + str(value).replace("\0", "").replace("'", "''") + "'"


def literals(values: Iterable[object]) -> str:
    return ", ".join(map(literal, values)) or "NULL"


def trimmed(text: str) -> str:
    """SQL for text without the spaces, tabs and stray byte order marks around it, NULL where none is left."""
    return f"nullif(trim({text}, ' \t\N{NO-BREAK SPACE}\ufeff'), '')"


def like(text: str, pattern: str) -> str:
    """SQL that matches lower-case text against a pattern with * and ?."""
    escaped = "".join(f"^{c}" if c in "%_^" else c for c in pattern.lower()).replace("*", "%").replace("?", "_")
    if pattern.startswith("*") and pattern.endswith("*") and not set("*?") & set(pattern[1:-1]):
        return f"contains({text}, {literal(pattern.lower()[1:-1])})"
    escape = " ESCAPE '^'" if "^" in escaped else ""
    return f"{text} LIKE {literal(escaped)}{escape}"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def typed_columns(table: str, present: Container[str] | None = None) -> str:
    """SQL for a canonical table's columns, each cast to its type. If some are named `present`, the rest are NULL."""
    return ", ".join(
        f"{identifier(name) if present is None or name in present else 'NULL'}::{kind} AS {identifier(name)}"
        for name, kind in TABLES[table].columns.items()
    )


def file_literal(path: Path) -> str:
    """A path that DuckDB will not expand as a glob, or as a home folder."""
    text = f"./{path}" if str(path).startswith("~") else str(path)
    return literal("".join(f"[{c}]" if c in "*?[" else c for c in text))


def read_parquet(path: Path) -> str:
    return f"read_parquet({file_literal(path)}, hive_partitioning = false)"

"""The tables that a user's own SQL reads: `costs`, `runs` and `queries`, as the report's team may see them."""

import re
from collections.abc import Callable, Mapping

import duckdb
import pandas as pd

from meterbook.database import identifier
from meterbook.dataset.dataset import Dataset, once
from meterbook.dataset.queries.loading import query_history
from meterbook.model.dimensions import NAMED
from meterbook.model.errors import InputError

RUN_COLUMNS = """pipeline, team, run_id, trigger, status, scheduled_at, started_at, finished_at, hours, nodes,
    node_hours, rows_in, rows_out, bytes, peak_rss_mb, memory_limit_mb, cost"""


def _costs(data: Dataset, query: str) -> str | None:
    """The costs, with a column for each tag that the query names as "tag:KEY"."""
    if not (costs := data.costs):
        return None
    tags = dict.fromkeys(re.findall(r'"(tag:[^"]+)"', query))
    dimensions = ", ".join(f"{costs.column(name)} AS {identifier(name)}" for name in (*NAMED, *tags))
    return f"""SELECT day, invoice_month, {dimensions}, CASE WHEN json_valid(tags) THEN tags::JSON END AS tags,
        rule, pool, unit, quantity, billed AS billed_cost, effective AS effective_cost FROM {costs.rows(NAMED)}"""


def _runs(data: Dataset, query: str) -> str | None:
    return data.run_rows and f"SELECT {RUN_COLUMNS} FROM {data.run_rows}"


def _queries(data: Dataset, query: str) -> str | None:
    if not (history := query_history(data)):
        return None
    return f"""SELECT day, created_at, started_at, finished_at, run.provider, project, warehouse, reservation,
            fingerprint, statement, tables, signer.origin, signer.account AS service_account, signer.pipeline,
            signer.team, coalesce(summed_executions, 1) AS executions, bytes, slot_ms, cost
        FROM {history.executions} run JOIN {history.signers} signer USING (signer_id)
        JOIN {history.kinds} USING (kind)"""


TABLES: Mapping[str, Callable[[Dataset, str], str | None]] = {"costs": _costs, "runs": _runs, "queries": _queries}


@once
def _session(data: Dataset) -> duckdb.DuckDBPyConnection:
    """A connection whose own catalogue holds nothing but the three tables, and any that the user makes."""
    session = data.db.connection.cursor()
    session.execute("ATTACH ':memory:' AS book; USE book; SET TimeZone = 'UTC'")
    return session


def run_sql(data: Dataset, query: str, frames: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The query's result. It can read the `frames` too, by their names."""
    session = _session(data)
    # Queries are slow to price, so a table is prepared only once it is named.
    named = [name for name in TABLES if re.search(rf"(?i)\b{name}\b", query)] or list(TABLES)
    absent = [name for name in named if not _prepared(data, name, query)]
    try:
        for name, frame in frames.items():
            session.register(name, frame)
        return session.execute(query).df()
    except duckdb.CatalogException as error:
        raise InputError(_unknown_name(str(error), absent, data)) from None
    except duckdb.Error as error:
        raise InputError(f"The SQL failed. {error}") from None
    finally:
        for name in frames:
            session.unregister(name)


def _prepared(data: Dataset, name: str, query: str) -> bool:
    """Whether there is such data. An empty table in its place would read as nothing spent."""
    if rows := TABLES[name](data, query):
        _session(data).execute(f"CREATE OR REPLACE VIEW {name} AS FROM memory.{data.db.view(name, rows)}")
    return bool(rows)


def _unknown_name(message: str, absent: list[str], data: Dataset) -> str:
    """DuckDB's own hint could name a table that is not for users."""
    if not (table := re.search(r"Table with name \"?(\w+)", message)):
        return f"The SQL failed. {message}"
    if table[1].lower() not in absent:
        return f"There is no table {table[1]}. Choose from: {', '.join(TABLES)}."
    fix = "A filtered book holds only costs." if data.scope.where else "Add an export of them to the inputs."
    return f"This book has no {table[1].lower()}. {fix}"

"""A file as Spark reads it: raw columns c0, c1 and so on, as DuckDB's sheets have."""

import re
from dataclasses import dataclass
from typing import Any

from meterbook.model.errors import InputError
from meterbook.reading.sheets import NULL_TEXTS

LAYOUT = re.compile(r"(?i)\.(?:(parquet|pq)|(csv|json|jsonl|ndjson)(?:\.gz|\.bz2)?)$")
# A row with too few or too many values must fail, which Spark sees only if it parses every column.
CSV_OPTIONS = {"escape": '"', "mode": "FAILFAST", "columnPruning": False}
# Spark's types by the names of DuckDB's, as far as the reader tells them apart.
TYPES = {
    "string": "VARCHAR",
    "timestamp": "TIMESTAMP WITH TIME ZONE",
    "timestamp_ntz": "TIMESTAMP",
    "date": "DATE",
    **dict.fromkeys(("tinyint", "smallint", "int", "bigint", "decimal", "double"), "DECIMAL"),
}


@dataclass(frozen=True)
class Frame:
    names: list[str]
    rows: Any

    @property
    def types(self) -> list[str]:
        return [TYPES.get(name.partition("(")[0], "OTHER") for _, name in self.rows.dtypes]


def open_frame(session: Any, address: str) -> Frame:
    from pyspark.sql import functions

    layout = LAYOUT.search(address)
    assert layout
    path, kind = _hadoop_path(address), (layout[1] or layout[2]).lower()
    if layout[1]:
        rows = session.read.parquet(path)
    elif kind == "csv":
        rows = session.read.options(header=True, **CSV_OPTIONS).csv(path)
    else:  # As text, amounts keep their digits.
        rows = session.read.json(path, primitivesAsString=True, mode="FAILFAST")
        # Of two records on a line, Spark reads the first and says nothing.
        if session.read.text(path).where(functions.col("value").rlike(r"\}\s*\{")).first():
            return Frame([], rows)
    names, rows = rows.columns, rows.toDF(*(f"c{n}" for n in range(len(rows.columns))))
    if kind == "csv":
        # Spark numbers the columns that share a name, which would hide them.
        names = [name or "" for name in session.read.csv(path, escape='"').first() or ()]
        rows = rows.select([functions.when(~rows[c].isin(*NULL_TEXTS), rows[c]).alias(c) for c in rows.columns])
    return Frame(names, rows)


def _hadoop_path(address: str) -> str:
    """The address under Hadoop's name for its scheme, with nothing that Hadoop would expand."""
    scheme, _, rest = address.partition(":")
    if scheme in ("az", "abfs", "abfss") and "@" not in rest.split("/")[2]:
        raise InputError(
            f"{address}: Spark needs the account too. Write abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/"
        )
    scheme = {"s3": "s3a", "gcs": "gs", "az": "abfss"}.get(scheme, scheme)
    return scheme + ":" + re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", rest)

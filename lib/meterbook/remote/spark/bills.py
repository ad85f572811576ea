"""A bill's mapping and its sum by day, run on Spark. Only the sums come to this machine.

Spark takes a bill as its vendor writes it. Any other file, and a bill with a fault or a spelling of its own, is left
to DuckDB, which learns the spelling or names the row.
"""

import secrets
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from meterbook.database import Database, read_parquet, typed_columns
from meterbook.model.errors import InputError, MeterbookError
from meterbook.model.progress import Progress
from meterbook.model.tables import LABELS
from meterbook.reading.cache import cached, is_cached
from meterbook.reading.recognition import header_of
from meterbook.reading.reductions import daily_charges, daily_lines
from meterbook.reading.scan import CHEAP_BYTES, LINES, Export, Reduced, Scan, check_tags, exports_in, list_reduced
from meterbook.reading.sheets import Sheet
from meterbook.reading.typed import strict_reader
from meterbook.remote.spark.session import Cluster, cluster, first_line
from meterbook.remote.spark.sheets import LAYOUT, open_frame
from meterbook.sources.source import Source

# A gzip file is one task, so a cluster is kept busy only by many files at once.
PARALLEL_FILES = 16
# Spark's names for what is wrong with a file, and not with the cluster.
FILE_FAULTS = (
    *("USER_RAISED_EXCEPTION", "MALFORMED_", "CAST_INVALID_INPUT", "UNABLE_TO_INFER_SCHEMA", "COLUMN_ALREADY_EXISTS"),
    *("PARQUET_TYPE_", "CANNOT_READ_FILE_FOOTER", "EOFException", "ZipException", "TextParsingException"),
    "URISyntaxException",
)
NOT_FOUND = ("PATH_NOT_FOUND", "FILE_NOT_EXIST", "FileNotFoundException")


@dataclass(frozen=True)
class Task:
    """A file that may be a bill, and how to read it. `state` changes with its content."""

    address: str
    label: str
    state: object
    size_bytes: int
    scan: Scan

    @property
    def is_for_spark(self) -> bool:
        return bool(LAYOUT.search(self.address)) and not self.scan.parameters.reading.encoding

    @property
    def keeps_lines(self) -> bool:
        return self.scan.keeping_lines_if(self.size_bytes < CHEAP_BYTES).keep_lines

    @property
    def key(self) -> object:
        return "spark", self.address, self.state, Scan(self.scan.parameters, self.keeps_lines).key


def reduce_ahead(tasks: Sequence[Task], progress: Progress) -> None:
    """Fill the cache. Where it is full already, Spark is not started."""
    if not (tasks := [task for task in tasks if task.is_for_spark and not is_cached(task.key)]):
        return
    progress("Starting Spark")
    # Left last: stopping the jobs is what frees its threads.
    with ThreadPoolExecutor(PARALLEL_FILES) as pool, cluster() as spark:
        jobs = {pool.submit(cached, task.key, partial(_reduce, spark, task)): task for task in tasks}
        try:
            for number, job in enumerate(as_completed(jobs), 1):
                outcome = "Spark summed" if exports_in(job.result(), "") else "Spark left to DuckDB:"
                progress(f"{outcome} {jobs[job].label} ({number} of {len(jobs)})")
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def reduced_on_spark(task: Task) -> list[Export]:
    """The file's bill, or nothing if it is left to DuckDB."""

    def build(folder: Path) -> None:
        with cluster() as spark:
            _reduce(spark, task, folder)

    return exports_in(cached(task.key, build), task.label) if task.is_for_spark else []


def _reduce(spark: Cluster, task: Task, folder: Path) -> None:
    list_reduced([], folder)
    try:
        summed = _summed(spark, task)
    except MeterbookError:
        raise
    except Exception as error:  # Errors come wrapped in those of the job, of Py4J or of gRPC.
        is_only_here = task.address.startswith("file:") and any(name in str(error) for name in NOT_FOUND)
        if is_only_here or any(name in str(error) for name in FILE_FAULTS):
            return
        raise MeterbookError(f"{task.label}: Spark failed ({first_line(error)}). See its log.") from None
    if not summed:
        return
    (source, sums), lines, target = summed, folder / "0.lines", folder / "0.parquet"
    with closing(Database()) as db:
        db.connection.register("sums", sums)
        db.write(f"SELECT {typed_columns('charges', sums.column_names)}, line_count FROM sums", lines)
        rows = f"FROM {read_parquet(lines)}"
        # Spark puts this mark where a file is not UTF-8.
        if db.any(f"{rows} WHERE contains(concat(tags, {', '.join(LABELS)}), chr(65533))"):
            return
        days = daily_charges(rows, source, task.scan.parameters.resource_patterns, "sum(line_count)::BIGINT")
        # A day's sum is no sample of its lines.
        db.write(f"SELECT * REPLACE (NULL::UBIGINT AS line_sample) FROM ({days})", target)
        try:
            check_tags(db, task.label, target)
        except InputError:
            return
    list_reduced([Reduced(source.name, not sums.num_rows, LINES if task.keeps_lines else None)], folder)


def _summed(spark: Cluster, task: Task) -> tuple[Source, Any] | None:
    from pyspark.sql import functions

    from meterbook.remote.spark.dialect import for_spark

    spark.session.addTag(spark.tag)  # A tag holds for one thread.
    frame = open_frame(spark.session, task.address)
    header = header_of(frame.names, task.scan.parameters.columns)
    try:
        source = header.recognise(task.label)
    except InputError:
        return None
    if source.table != "charges" or any(name.startswith(" ") for name in frame.names):
        return None
    reader = strict_reader(Sheet(task.label, header, frame.types, "(FROM given)"), source, task.scan.parameters)
    views: list[str] = []

    def query(sql: str, given: Any) -> Any:
        views.append(f"meterbook_{secrets.token_hex(8)}")
        given.createTempView(views[-1])
        return spark.session.sql(f"WITH given AS (SELECT * FROM {views[-1]}) {for_spark(sql)}")

    try:
        lines = query(reader.canonical(), frame.rows)
        if dict(lines.dtypes)["tags"] != "string":
            lines = lines.withColumn("tags", functions.to_json("tags"))
        return source, query(daily_lines("FROM given", task.keeps_lines), lines).toArrow()
    finally:
        for view in views:
            spark.session.catalog.dropTempView(view)

"""Inputs such as warehouse://bigquery_jobs?region=eu, which name a source of `meterbook sql`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from meterbook.database import Database, read_parquet
from meterbook.model.errors import InputError, quoted, suggest
from meterbook.model.parameters import Parameters
from meterbook.model.progress import Progress
from meterbook.reading.documents import write_batches
from meterbook.reading.recognition import Header, header_of
from meterbook.remote import athena, bigquery, databricks, snowflake
from meterbook.remote.job import Job
from meterbook.remote.shrinking import shrink
from meterbook.sources.export_queries import CUR_LEFT_OUT, VIEWS, Selected, View

CLIENTS = {"bigquery": bigquery, "snowflake": snowflake, "databricks": databricks, "athena": athena}
QUERIED = {name: view for name, view in VIEWS.items() if view.dialect.name in CLIENTS}


def fetch(address: str, parameters: Parameters, folder: Path, progress: Progress) -> dict[str, str]:
    view, options = _parse(address)
    client, since = CLIENTS[view.dialect.name], parameters.fetched_from
    try:
        table = view.located(options.get("table"), options.get("region", "us"), "?{}=")
    except InputError as error:
        raise InputError(f"{address}: {error}") from None
    job = Job(address, "", options, parameters.warehouse, view.permission)
    progress(f"Querying {address}, from {since.title} on" if view.where else f"Querying {address}")
    if view.has_own_columns:
        [empty] = client.batches(replace(job, sql=f"{view.comment}\nSELECT * FROM {table} LIMIT 0"))
        columns = _found_in(header_of(empty.schema.names, parameters.columns), view, job)
    else:
        columns = view.summable_columns
    shrunk = shrink(view, columns, view.query(table, since, columns))
    target = folder / "rows.parquet"
    with closing(client.batches(replace(job, sql=shrunk.sql))) as batches:
        write_batches(target, shrunk.names, _counted(batches, address, progress))
    if shrunk.once:
        came = target.rename(folder / "came.parquet")
        with closing(Database()) as db:
            db.write(shrunk.restored(read_parquet(came)), target)
        came.unlink()
    return {target.name: address}


def _parse(address: str) -> tuple[View, dict[str, str]]:
    name, _, query = address.split("://", 1)[1].partition("?")
    if not (view := QUERIED.get(name)):
        raise InputError(f"{address}: there is no warehouse source {quoted(name)}. {suggest(name, QUERIED)}")
    options, known = dict(parse_qsl(query, keep_blank_values=True)), CLIENTS[view.dialect.name].OPTIONS
    for option in options.keys() - set(known):
        raise InputError(f"{address}: {name} has no option {quoted(option)}. {suggest(option, known)}")
    return view, options


def _found_in(header: Header, view: View, job: Job) -> Sequence[Selected]:
    source = view.source
    if lacking := header.lacks(source):
        raise job.refused(f"the table has no {lacking[0].names[0]}", f"Name the table of your {source.title}.")
    if header.fields_of(source).keys() & {"discounts", "discount", "net"} == {"discounts"}:
        fix = "Add line_item_net_unblended_cost to the export, or read its files."
        raise job.refused("the table has discounts only in the map `discount`, which cannot be summed there", fix)
    columns: dict[str, Selected] = {}
    for field, wanted in source.fields.items():
        whole = [header.names[place.column] for place in header.places(wanted) if not place.inside]
        if whole and field not in CUR_LEFT_OUT:
            columns.setdefault(whole[0], view.selected(field, whole[0], view.dialect.quoted(whole[0])))
    tags = [name for name in header.names if source.tag_column and source.tag_column(name)]
    return [*columns.values(), *(Selected(None, name, view.dialect.quoted(name)) for name in tags)]


def _counted(batches: Iterable[Any], address: str, progress: Progress) -> Iterator[Any]:
    rows, next_word = 0, 100_000
    for batch in batches:
        yield batch
        if (rows := rows + batch.num_rows) >= next_word:
            progress(f"Fetched {rows:,} rows from {address}")
            next_word = rows + max(100_000, rows // 5)

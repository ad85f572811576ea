"""A history folder as exports, joined with fresh ones so that nothing counts twice."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from meterbook.engine.database import Database
from meterbook.engine.history.bills import as_bills, settle
from meterbook.engine.history.index import Index, Series
from meterbook.engine.history.stored_records import stored_records
from meterbook.engine.scan import Export
from meterbook.model.errors import InputError
from meterbook.sources import DOCUMENTS, SOURCES
from meterbook.sources.source import Source


def stored_source(index: Index, series: Series) -> Source:
    """Stored rows are canonical already, so the format's own conversions must not run again."""
    if not (source := (SOURCES | DOCUMENTS).get(series.source)):
        raise InputError(f"{index.folder} holds {series.source}, which this release cannot read. Upgrade Meterbook.")
    return replace(source, title=f"history of {source.title}", tags_json="tags", table_names=None)


def with_history(
    db: Database, index: Index, fresh: Sequence[Export], stated: Mapping[Path, str], patterns: Sequence[str]
) -> tuple[list[Export], dict[Path, str]]:
    """Stored exports come first, since a later file wins a tie."""
    stored: list[Export] = []
    current, kinds = list(fresh), dict(stated)
    for series in index.series:
        source, rows = stored_source(index, series), index.rows(index.of(series))
        rivals = [e for e in current if e.source.name == source.name and not e.is_empty]
        if series.table == "charges":
            settled = settle(db, source.name, rows, rivals, stated)
            bills, views = as_bills(db, index.folder, source, settled.stored, patterns)
            stored, rivals, kinds = stored + bills, settled.fresh, kinds | views
        else:
            records, rivals = stored_records(db, index, series, source, rivals)
            stored += records
        changed = {e.label: e for e in rivals}
        current = [changed.get(e.label, e) if e.source.name == source.name else e for e in current]
    stored = [replace(e, is_empty=not db.rows(f"FROM {e.sql} LIMIT 1"), why_empty="all in the exports") for e in stored]
    return stored + current, kinds

"""A history folder as exports, joined with fresh ones so that nothing counts twice."""

from collections.abc import Sequence
from dataclasses import replace

from meterbook.database import Database
from meterbook.history.bills import as_bills, meet_history, rows_kept
from meterbook.history.index import Index, stored_source
from meterbook.history.stored_records import stored_records
from meterbook.model.parameters import Parameters
from meterbook.reading.deliveries.delivery import fresh_deliveries
from meterbook.reading.deliveries.settling import bills_among, without_losses
from meterbook.reading.scan import Export


def with_history(db: Database, index: Index, fresh: Sequence[Export], parameters: Parameters) -> list[Export]:
    """What the history would hold if the fresh exports were collected. Stored exports come first."""
    deliveries = fresh_deliveries(db, bills_among(fresh))
    rivals = meet_history(db, index, deliveries)
    current = without_losses(db, fresh, deliveries)
    stored: list[Export] = []
    for series in index.series:
        source = stored_source(index, series)
        if series.table == "charges":
            rows = rows_kept(index, index.of(series), source, rivals)
            stored += as_bills(db, index.folder, source, rows, parameters.resource_patterns)
            continue
        own = [export for export in current if export.source.name == source.name and not export.is_empty]
        records, own = stored_records(db, index, series, source, own, parameters.timezone)
        stored += records
        changed = {export.label: export for export in own}
        current = [changed.get(e.label, e) if e.source.name == source.name else e for e in current]
    stored = [replace(e, is_empty=not db.any(f"FROM {e.sql}"), why_empty="all in the exports") for e in stored]
    return stored + current

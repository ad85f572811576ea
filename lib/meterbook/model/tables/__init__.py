"""The canonical tables, each described once: columns, identity and time. Times are UTC, and NULL means unknown.

Reading, deduplication and the history all work from these descriptions.
"""

from meterbook.model.tables import activity, costs, monitoring, warehouse
from meterbook.model.tables.costs import DIMENSIONS, LABELS
from meterbook.model.tables.spec import TableSpec

__all__ = ["DIMENSIONS", "LABELS", "STORED_TABLES", "TABLES"]

TABLES: dict[str, TableSpec] = costs.TABLES | activity.TABLES | monitoring.TABLES | warehouse.TABLES
STORED_TABLES: dict[str, TableSpec] = TABLES | warehouse.SUMMARIES

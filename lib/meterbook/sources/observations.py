"""Plain formats for what is seen of tables and alerts."""

from meterbook.sources.source import Source, field

TABLE = field("text", "table", "table_name", need="value")

SNAPSHOTS = Source(
    name="snapshots",
    title="plain table snapshots",
    table="snapshots",
    fields={
        "table_name": TABLE,
        "observed_at": field("local", "observed_at", "snapshot_at", need="value"),
        "updated_at": field("local", "updated_at", "last_modified"),
        "row_count": field("number", "rows", "row_count"),
        **{name: field("text", name) for name in ("team", "columns", "upstream", "metric")},
        **{name: field("number", name) for name in ("value", "max_age_hours")},
    },
)

READS = Source(
    name="reads",
    title="plain table reads",
    table="reads",
    fields={"table_name": TABLE, "read_at": field("local", "read_at", need="value"), "reads": field("number", "reads")},
    mapping={"reads": "coalesce(reads, 1)"},
)


def _flag(name: str) -> str:
    """SQL for a flag, unknown without its column. Any mark but a no counts, as logs put a time or a person there."""
    return f"""CASE WHEN has_{name}
        THEN lower(trim(coalesce({name}, ''))) NOT IN ('', 'no', 'n', 'false', 'f', '0', '0.0', 'none', '-',
            'n/a', 'na', '#n/a', 'nan', 'nat', 'null', 'never', 'not yet', 'no action', 'ignored') END"""


ALERTS = Source(
    name="alerts",
    title="plain alert log",
    table="alerts",
    fields={
        "rule": field("text", "rule", need="value"),
        "fired_at": field("local", "fired_at", need="value"),
        "team": field("text", "team"),
        "acknowledged": field("text", "acknowledged", "acknowledged_at"),
        "acted_on": field("text", "acted_on", "action"),
    },
    mapping={name: _flag(name) for name in ("acknowledged", "acted_on")},
)

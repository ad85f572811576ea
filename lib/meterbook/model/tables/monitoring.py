"""The tables of what is seen of data and alerts. An observation can be restated, so the later file holds."""

from meterbook.model.tables.spec import EVERY_LINE, Identity, TableSpec, WallClock, typed

SNAPSHOT_COLUMNS = typed(
    text="table_name team columns upstream metric",
    time="observed_at updated_at",
    number="row_count value max_age_hours",
)

TABLES = {
    # A table as it was seen at one time. `columns` and `upstream` are comma-separated lists.
    "snapshots": TableSpec(
        columns=SNAPSHOT_COLUMNS,
        time="observed_at",
        identity=Identity(
            "table_name, metric, observed_at, row_count IS NULL",
            apart=", ".join(f'"{name}"' for name in SNAPSHOT_COLUMNS),
        ),
        wall_clock=WallClock("table_name", "observed_at", label="metric, row_count, value"),
    ),
    "reads": TableSpec(
        columns=typed(text="table_name", time="read_at", number="reads"),
        time="read_at",
        identity=Identity("table_name, read_at", apart=EVERY_LINE),
        wall_clock=WallClock("table_name", "read_at"),
    ),
    "alerts": TableSpec(
        columns=typed(text="rule team", time="fired_at", flag="acknowledged acted_on"),
        time="fired_at",
        identity=Identity("rule, fired_at", apart=EVERY_LINE),
        wall_clock=WallClock("rule", "fired_at"),
    ),
    # A node of dbt's graph. `kind` is its resource type, and `parents` a JSON array of nodes.
    "models": TableSpec(
        columns=typed(text="node kind table_name materialized owner parents", time="observed_at"),
        time="observed_at",
        identity=Identity("node, observed_at"),
    ),
    # dbt's check of a source, which is folded into a snapshot.
    "freshness": TableSpec(
        columns=typed(text="node table_name", time="observed_at updated_at", number="max_age_hours"),
        time="observed_at",
        identity=Identity("node, observed_at"),
    ),
}

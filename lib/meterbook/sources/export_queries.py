"""The read-only query that exports each warehouse's format. Its columns are those that the format's mapping reads."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from meterbook.model.errors import InputError, quoted, suggest
from meterbook.model.periods import Month
from meterbook.sources import airflow, aws, bigquery, databricks, gcp, query_history, snowflake
from meterbook.sources.source import Source


@dataclass(frozen=True)
class Dialect:
    """Templates for a nested value as JSON text, for a day's start in UTC, and for the quote around a name."""

    name: str
    as_json: str
    midnight: str = "TIMESTAMP '{} 00:00:00+00:00'"
    quote: str = "`"

    def quoted(self, name: str) -> str:
        return self.quote + name.replace(self.quote, 2 * self.quote) + self.quote


BIGQUERY = Dialect("bigquery", "TO_JSON_STRING({})")
SNOWFLAKE = Dialect("snowflake", "TO_JSON({})", "CAST('{}T00:00:00+00:00' AS TIMESTAMP_TZ)")
DATABRICKS = Dialect("databricks", "TO_JSON({})")
ATHENA = Dialect("athena", "JSON_FORMAT(CAST({} AS JSON))", "TIMESTAMP '{} 00:00:00'", '"')
AIRFLOW = Dialect("postgres", "{}", "'{}'")


@dataclass(frozen=True)
class Selected:
    """A column of an export. `field` is the one of its format that it fills, or None for a tag."""

    field: str | None
    name: str
    sql: str


@dataclass(frozen=True)
class View:
    """A vendor's table. Where `table` is None, the user names it.

    `instead` gives the column for a field where it is not the field's first name, or None where there is none.
    With `has_own_columns`, each account chooses them.
    `summed` gives, for a field that lists amounts, the column that takes its place where rows are added up.
    """

    source: Source
    dialect: Dialect
    table: str | None
    where: str | None
    permission: str
    instead: Mapping[str, str | Selected | None] = field(default_factory=dict)
    takes_all: bool = False
    has_own_columns: bool = False
    summed: Mapping[str, Selected] = field(default_factory=dict)

    @property
    def comment(self) -> str:
        return f"-- Meterbook: {self.source.title}\n-- Needs {self.permission}."

    def selected(self, key: str, name: str, sql: str) -> Selected:
        is_nested = self.source.fields[key].kind in ("json", "nested")
        return Selected(key, name, self.dialect.as_json.format(sql) if is_nested else sql)

    @property
    def columns(self) -> list[Selected]:
        found: dict[str, Selected] = {}
        for key, wanted in self.source.fields.items():
            if isinstance(name := self.instead.get(key, wanted.names[0]), Selected):
                found[name.name] = name
            elif name:
                name = re.sub("/|(?<!/)(?=[A-Z])", "_", name).lower()  # As Athena spells AWS's headers.
                found.setdefault(name, self.selected(key, name.replace(".", "_"), name))
        return list(found.values())

    @property
    def summable_columns(self) -> Sequence[Selected]:
        return [self.summed.get(column.field or "", column) for column in self.columns]

    def located(self, table: str | None, region: str, option: str) -> str:
        """The table as SQL. `option` shows how the user spells an option's name."""
        for name, value in (("table", table), ("region", region)):
            if value is not None and not re.fullmatch(r"[\w-]+(\.[\w-]+)*", value):
                raise InputError(
                    f"The {name} is {quoted(value)}. Use letters, digits, _ and -, with dots between the parts."
                )
        if self.table and table:
            raise InputError(f"This source always reads {self.table.format(region=region)}. Leave out the table.")
        if table:
            return ".".join(map(self.dialect.quoted, table.split(".")))
        if self.table:
            return self.table.format(region=region.lower())
        raise InputError(f"Which table is your bill exported to? Add {option.format('table')}DATABASE.TABLE.")

    def query(self, table: str, since: Month, columns: Sequence[Selected]) -> str:
        named = [c.sql if c.sql in (c.name, self.dialect.quoted(c.name)) else f"{c.sql} AS {c.name}" for c in columns]
        lines = [self.comment, "SELECT", ",\n".join(f"  {column}" for column in named or ["*"]), f"FROM {table}"]
        if self.where:
            day = since.first_day
            lines.append("WHERE " + self.where.format(month=day, since=self.dialect.midnight.format(day)))
        return "\n".join(lines)


SCHEMA = "`region-{region}`.INFORMATION_SCHEMA."
ACCOUNT_USAGE = "SNOWFLAKE.ACCOUNT_USAGE."
RESOURCE_VIEWER = "roles/bigquery.resourceViewer and roles/bigquery.jobUser on the project"
BILLING_VIEWER = "roles/bigquery.dataViewer on the dataset, and roles/bigquery.jobUser"
GOVERNANCE_VIEWER = "the database role SNOWFLAKE.GOVERNANCE_VIEWER, and a warehouse"
SYSTEM_SCHEMA = "USE CATALOG on system, and USE SCHEMA and SELECT on system."
ATHENA_READER = "the right to use the Athena workgroup, and to read the table in Glue and its files in S3"
INVOICED = "invoice.month >= '{month:%Y%m}'"
BILLED = "bill_billing_period_start_date >= {since}"
# Zones, operations and export times only tell apart the lines of two files, and would multiply the rows that are sent.
# Only other forms of Google's export have the first two.
GOOGLE_LEFT_OUT = dict.fromkeys(["credit_total", "expanded", "zone", "exported_at"])
# AWS's map of discounts cannot be summed, and its total has a column.
CUR_LEFT_OUT = dict.fromkeys(["operation", "zone", "discounts"])
# CUR 2.0 keeps two of these in a map, and has no total where discounts are rows. Net costs say as much.
CUR2_LEFT_OUT = CUR_LEFT_OUT | dict.fromkeys(["product_name", "region", "discount", *aws.DISCOUNT_COLUMNS])
CREDIT_TOTAL = "(SELECT SUM(CAST(credit.amount AS NUMERIC)) FROM UNNEST(credits) AS credit)"


def _google_bill(**instead: str | None) -> View:
    summed = {"credits": Selected("credit_total", "credits_amount", CREDIT_TOTAL)}
    return View(gcp.BILLING, BIGQUERY, None, INVOICED, BILLING_VIEWER, GOOGLE_LEFT_OUT | instead, summed=summed)


def _system_table(source: Source, table: str, where: str | None, **instead: str | None) -> View:
    return View(source, DATABRICKS, f"system.{table}", where, SYSTEM_SCHEMA + table.split(".")[0], instead)


def _airflow_table(source: Source, table: str, **instead: str | None) -> View:
    return View(source, AIRFLOW, table, "start_date >= {since} OR start_date IS NULL", f"SELECT on {table}", instead)


VIEWS = {
    "bigquery_jobs": View(
        query_history.BIGQUERY_JOBS,
        BIGQUERY,
        SCHEMA + "JOBS",
        "creation_time >= {since}",
        RESOURCE_VIEWER,
        {"region": None},
    ),
    "bigquery_timeline": View(
        bigquery.JOBS_TIMELINE,
        BIGQUERY,
        SCHEMA + "JOBS_TIMELINE",
        # The view is partitioned by creation, and a job can outlast its first day.
        "period_start >= {since} AND job_creation_time >= TIMESTAMP_SUB({since}, INTERVAL 2 DAY)",
        RESOURCE_VIEWER,
    ),
    "bigquery_reservations": View(
        bigquery.RESERVATIONS_TIMELINE,
        BIGQUERY,
        SCHEMA + "RESERVATIONS_TIMELINE",
        "period_start >= {since}",
        f"{RESOURCE_VIEWER} that administers the reservations",
    ),
    "gcp": _google_bill(resource=None),
    "gcp_detailed": _google_bill(),
    "snowflake_metering": View(
        snowflake.METERING,
        SNOWFLAKE,
        ACCOUNT_USAGE + "WAREHOUSE_METERING_HISTORY",
        "start_time >= {since}",
        "the database role SNOWFLAKE.USAGE_VIEWER, and a warehouse",
        # Warehouses of two accounts often share a name.
        {"account": Selected("account", "account_locator", "CURRENT_ACCOUNT()"), "region": None},
    ),
    "snowflake_queries": View(
        query_history.SNOWFLAKE_QUERIES,
        SNOWFLAKE,
        ACCOUNT_USAGE + "QUERY_HISTORY",
        "start_time >= {since}",
        GOVERNANCE_VIEWER,
    ),
    "snowflake_access": View(
        query_history.SNOWFLAKE_ACCESS,
        SNOWFLAKE,
        ACCOUNT_USAGE + "ACCESS_HISTORY",
        "query_start_time >= {since}",
        f"Enterprise Edition, {GOVERNANCE_VIEWER}",
    ),
    "databricks_usage": _system_table(databricks.USAGE, "billing.usage", "usage_date >= DATE '{month}'"),
    "databricks_prices": _system_table(databricks.LIST_PRICES, "billing.list_prices", None),
    "databricks_queries": _system_table(query_history.DATABRICKS_QUERIES, "query.history", "start_time >= {since}"),
    "databricks_job_runs": _system_table(
        databricks.JOB_RUNS, "lakeflow.job_run_timeline", "period_start_time >= {since}", task_key=None
    ),
    "databricks_jobs": _system_table(databricks.JOBS, "lakeflow.jobs", None),
    # A legacy report has a column for each tag, and none for a kind of charge that it has never held.
    "athena_cur": View(aws.CUR, ATHENA, None, BILLED, ATHENA_READER, takes_all=True, has_own_columns=True),
    "athena_cur2": View(aws.CUR, ATHENA, None, BILLED, ATHENA_READER, CUR2_LEFT_OUT, has_own_columns=True),
    "airflow2_dag_run": _airflow_table(airflow.DAG_RUNS, "dag_run", logical_at="execution_date", run_after=None),
    "airflow3_dag_run": _airflow_table(airflow.DAG_RUNS, "dag_run"),
    "airflow_task_instance": _airflow_table(airflow.TASK_INSTANCES, "task_instance"),
    "airflow_task_history": _airflow_table(airflow.TASK_INSTANCES, "task_instance_history"),
}


def export_query(name: str, since: Month, table: str | None = None, region: str = "us") -> str:
    if not (view := VIEWS.get(name)):
        raise InputError(f"There is no source {quoted(name)}. {suggest(name, VIEWS)}")
    return view.query(view.located(table, region, "--{} "), since, [] if view.takes_all else view.columns)

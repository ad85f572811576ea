"""The tables of bills, and of usage that is priced into them."""

from meterbook.model.tables.spec import EVERY_LINE, Identity, TableSpec, typed

# The bill's columns that a report can group by. A format gives one through a field of its name, or its mapping.
DIMENSIONS = ("provider", "account", "service", "region")
# What else is said of a charge. `category` and `commitment` take the values of FOCUS.
# `seller` is whose product a marketplace resells. `discounting` is net or bundled where a column's discount is off,
# and ends in row on a discount's own row. `invoice_state` is open or closed, where the export shows it.
DETAILS = """currency billing_account account_name sku unit category commitment seller discounting
    invoice_id invoice_state"""
# The text columns that stay apart when a bill's lines are summed by day.
LABELS = (*DIMENSIONS, *DETAILS.split())

# An extract that names no account is another account's if any settled hour of it matches no named one.
WITH_ACCOUNTS = """WITH hours AS (
        SELECT *, max(account) OVER hour AS _named, max(account) FILTER (is_open) OVER hour AS _growing,
            max(account) OVER (PARTITION BY warehouse, starts, round(compute_credits, 6)) AS _twin
        FROM {rows} WINDOW hour AS (PARTITION BY warehouse, starts))
    SELECT * REPLACE (coalesce(account, CASE WHEN NOT bool_or(
            _twin IS NULL AND _named IS NOT NULL AND _growing IS NULL AND NOT is_open) OVER (PARTITION BY file)
        THEN coalesce(_twin, _growing, _named) END) AS account) FROM hours"""

TABLES = {
    # A line of a bill. `tags` is a JSON object.
    # `variant` tells apart lines of one resource, SKU and hour, and is the same in every version of an export.
    "charges": TableSpec(
        columns=typed(
            time="starts ends invoice_month",
            text=f"{' '.join(LABELS)} resource variant tags",
            exact="billed effective",
            number="quantity",
        ),
        time="starts",
        # Format version 1 has `feed`, the accounts that arrived together, where version 2 has `delivery` and `hours`.
        stored_columns={**typed(text="feed delivery cost_view"), "hours": "INT"},
    ),
    # A warehouse's hour. `cloud_credits` is before the daily allowance.
    "metering": TableSpec(
        columns=typed(
            text="account region warehouse", time="starts", exact="compute_credits cloud_credits attributed_credits"
        ),
        time="starts",
        identity=Identity(
            key="account, warehouse, starts",
            progress=("round(compute_credits, 6)", "NOT is_open", "cloud_credits", "attributed_credits"),
            # A warehouse that was replaced within the hour has two rows.
            apart="compute_credits",
            amounts=("compute_credits",),
            # An extract with only the total of credits has the cloud services among its compute.
            has_grown="""other.is_open OR abs(kept.compute_credits + coalesce(kept.cloud_credits, 0)
                - other.compute_credits - coalesce(other.cloud_credits, 0)) < 1e-6""",
            prepare=WITH_ACCOUNTS,
            title="concat('the warehouse ', warehouse, ' at ', starts, ' UTC')",
            remedy="If these are two accounts, add an ACCOUNT_LOCATOR column, as `meterbook sql` does.",
        ),
        stored_columns=typed(flag="is_open"),
    ),
    # Databricks usage, with corrections as further rows.
    "dbu_usage": TableSpec(
        columns=typed(
            text="record billing_account account sku cloud unit product resource tags",
            time="starts ends",
            exact="quantity",
        ),
        time="starts",
        identity=Identity(
            key="record, CASE WHEN record IS NULL THEN (account, sku, starts, resource, tags, quantity) END",
            apart=f"CASE WHEN record IS NULL THEN {EVERY_LINE} END, account, sku, starts, resource, tags, quantity",
            amounts=("quantity",),
            has_grown="kept.record IS NULL",
            bulk_key="record, CASE WHEN record IS NULL THEN (account, sku, starts, resource, tags, quantity) END",
            title="concat('the usage record ', rtrim(record, ':'))",
            remedy="Databricks corrects a record with further rows, so export record_type too.",
        ),
    ),
    # A list price of Databricks, from `starts` up to `ends`.
    "dbu_prices": TableSpec(
        columns=typed(text="sku cloud unit currency", time="starts ends", exact="price"),
        time="starts",
        identity=Identity(
            key="sku, cloud, unit, currency, starts",
            progress=("ends",),
            amounts=("price",),
            title="concat(sku, ' from ', starts, ' UTC')",
            remedy="Export the whole pricing column each time.",
        ),
    ),
    # A count of something that the business does, for the company, a team or a pipeline. It can be restated.
    "units": TableSpec(
        columns=typed(text="unit team pipeline", day="day", number="quantity"),
        time="day",
        identity=Identity("day, lower(unit), lower(team), lower(pipeline)", apart=EVERY_LINE),
    ),
}

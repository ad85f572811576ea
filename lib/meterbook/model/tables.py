"""The canonical tables: their columns and SQL types. Times are UTC, and NULL means unknown."""

from meterbook.model.money import SQL_DECIMAL


def _typed(sql_type: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), sql_type)


CHARGE_LABELS = "currency provider billing_account account account_name service sku unit category commitment"

TABLES: dict[str, dict[str, str]] = {
    # A line of a bill. `category` and `commitment` take the values of FOCUS; `tags` is a JSON object.
    "charges": {
        **_typed("TIMESTAMP", "starts ends invoice_month"),
        **_typed("VARCHAR", f"{CHARGE_LABELS} resource tags"),
        **_typed(SQL_DECIMAL, "billed effective"),
        "quantity": "DOUBLE",
    },
    # An attempt at a pipeline. `status` is success, failed or running.
    "runs": {
        **_typed("VARCHAR", "pipeline team status currency"),
        **_typed("TIMESTAMP", "scheduled_at started_at finished_at"),
        **_typed("DOUBLE", "peak_rss_mb memory_limit_mb rows_in rows_out nodes node_hours"),
        "cost": SQL_DECIMAL,
    },
    # One job in one second. A job without a reservation ran on demand.
    "slot_usage": {
        **_typed("VARCHAR", "reservation project job"),
        "second": "TIMESTAMP",
        "slot_ms": "BIGINT",
        "running": "BOOLEAN",
    },
}

"""How much is asked of a warehouse or of Airflow's API."""

from pydantic import Field

from meterbook.model.group import Group


class Warehouse(Group):
    months: int = Field(
        3, ge=0, le=120, description="Months to fetch before `month`, or before the last calendar month."
    )
    timeout_seconds: int = Field(900, ge=1, description="A query that takes longer is cancelled.")
    max_gib: int = Field(200, ge=1, description="BigQuery refuses, at no charge, a query that would bill more.")

"""For Airflow 3, or Airflow 2.9 and later with the standard provider.

The workers need Meterbook on their PATH, its secrets in their environment, and FOLDER on a shared disk.
"""

from datetime import UTC, datetime, timedelta

from airflow import DAG
from airflow.providers.standard.operators.bash import BashOperator

FOLDER = "/opt/finops"

with DAG("meterbook_monthly", schedule="0 8 9 * *", start_date=datetime(2026, 1, 1, tzinfo=UTC), catchup=False):
    # Vendors close a month between the 5th and the 12th. A held mail exits 1, so the task tries again each day.
    BashOperator(
        task_id="send",
        bash_command="meterbook send monthly -f meterbook.yaml -p month=last --deliver --heartbeat",
        cwd=FOLDER,
        retries=7,
        retry_delay=timedelta(days=1),
    )

"""The environment variables that hold Meterbook's own secrets. No kernel that it starts is given them."""

from meterbook.model import mail

DATABASE_PASSWORD = "METERBOOK_DATABASE_PASSWORD"
AIRFLOW_PASSWORD = "METERBOOK_AIRFLOW_PASSWORD"
AIRFLOW_TOKEN = "METERBOOK_AIRFLOW_TOKEN"
SECRET_PREFIXES = (
    *(DATABASE_PASSWORD, AIRFLOW_PASSWORD, AIRFLOW_TOKEN),
    *(mail.PASSWORD, mail.TOKEN, mail.OAUTH_SECRET, mail.OAUTH_REFRESH, mail.WEBHOOK, mail.HEARTBEAT),
)

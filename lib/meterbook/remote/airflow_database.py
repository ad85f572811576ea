"""Airflow's metadata database, which is never written to."""

import os
import sqlite3
from pathlib import Path
from typing import Any

from meterbook.model.addresses import local_path
from meterbook.model.errors import InputError, needs_extra
from meterbook.model.parameters import Parameters
from meterbook.model.progress import Progress
from meterbook.model.secrets import DATABASE_PASSWORD
from meterbook.reading.documents import write_texts
from meterbook.sources.airflow import DATABASE_TABLES

_MYSQL = ("SET time_zone = '+00:00'", "START TRANSACTION READ ONLY")
OPENING_STATEMENTS = {"sqlite": (), "postgresql": ("SET TRANSACTION READ ONLY",), "mysql": _MYSQL, "mariadb": _MYSQL}


def fetch(address: str, parameters: Parameters, folder: Path, progress: Progress) -> dict[str, str]:
    name = address.split("?")[0]
    with needs_extra("airflow", name):
        import sqlalchemy
    progress("Reading Airflow's database")
    labels = {}
    try:
        with _engine(address).connect() as connection:
            for statement in OPENING_STATEMENTS[connection.engine.url.get_backend_name()]:
                connection.exec_driver_sql(statement)
            inspector = sqlalchemy.inspect(connection)
            if not inspector.has_table("dag_run"):
                raise InputError(f"{name} has no dag_run table. Give the URL of Airflow's metadata database.")
            for table in filter(inspector.has_table, DATABASE_TABLES):
                # Other columns, such as a run's `conf`, can hold secrets.
                wanted = DATABASE_TABLES[table].column_names
                names = [column["name"] for column in inspector.get_columns(table) if column["name"] in wanted]
                query = sqlalchemy.table(table, *map(sqlalchemy.column, names)).select()
                rows = connection.execute(query.execution_options(stream_results=True))
                write_texts(folder / f"{table}.parquet", names, rows.mappings())
                labels[f"{table}.parquet"] = f"{name} ({table})"
    except ImportError as error:
        raise InputError(
            f"{name}: the driver {error.name} is missing. Install it, or name another in the URL."
        ) from None
    except (sqlalchemy.exc.SQLAlchemyError, ValueError, TypeError) as error:
        cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        if password := os.environ.get(DATABASE_PASSWORD):
            cause = cause.replace(password, "***")
        raise InputError(f"{name} cannot be read ({cause}). Check the URL, and {DATABASE_PASSWORD}.") from None
    return labels


def _engine(address: str) -> Any:
    import sqlalchemy

    url = sqlalchemy.make_url(address)
    if url.get_backend_name() == "sqlite":
        file = f"{local_path(url.database or '').absolute().as_uri()}?mode=ro"
        return sqlalchemy.create_engine(
            "sqlite://", creator=lambda: sqlite3.connect(file, uri=True), poolclass=sqlalchemy.NullPool
        )
    url = url.set(password=os.environ.get(DATABASE_PASSWORD) or None)
    return sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)

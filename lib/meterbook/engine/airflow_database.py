"""Airflow's metadata database, read afresh each time and never written to."""

import os
import sqlite3
import tempfile
from pathlib import Path
from typing import Any

from meterbook.engine.database import Database, read_parquet
from meterbook.engine.documents import write_texts
from meterbook.engine.scan import Export, Scan, explained
from meterbook.engine.sheets import open_sheets
from meterbook.model.errors import InputError
from meterbook.model.loading import PASSWORD_VARIABLE, refuse_passwords
from meterbook.model.parameters import Parameters
from meterbook.sources.airflow import DATABASE_TABLES

_MYSQL = ("SET time_zone = '+00:00'", "START TRANSACTION READ ONLY")
OPENING_STATEMENTS = {"sqlite": (), "postgresql": ("SET TRANSACTION READ ONLY",), "mysql": _MYSQL, "mariadb": _MYSQL}


def is_database(entry: str) -> bool:
    return "://" in entry and entry.split("://")[0].split("+")[0] in OPENING_STATEMENTS


def scan_database(db: Database, address: str, parameters: Parameters) -> list[Export]:
    """The reductions lie in `db`'s scratch folder, since nothing tells when a cached copy is stale."""
    refuse_passwords([address])
    name = address.split("?")[0]
    exports = []
    for table, copy in _copy_tables(address, name, Path(tempfile.mkdtemp(dir=db.scratch))).items():
        label, target = f"{name} ({table})", copy.with_suffix(".reduced")
        with explained(label):
            [sheet] = open_sheets(db, copy, label, parameters)
            source = Scan(db, parameters, target, keep_lines=False).reduce(sheet)
        reduced = read_parquet(target)
        is_empty = not db.rows(f"FROM {reduced} LIMIT 1")
        exports.append(Export(copy, label, source, reduced, is_empty, why_empty="no rows"))
    return exports


def _copy_tables(address: str, name: str, folder: Path) -> dict[str, Path]:
    try:
        import sqlalchemy
    except ImportError:
        raise InputError(f"{name}: reading a database needs SQLAlchemy. Install 'meterbook[airflow]'.") from None

    copies = {}
    try:
        with _engine(address).connect() as connection:
            for statement in OPENING_STATEMENTS[connection.engine.url.get_backend_name()]:
                connection.exec_driver_sql(statement)
            inspector = sqlalchemy.inspect(connection)
            if not inspector.has_table("dag_run"):
                raise InputError(f"{name} has no dag_run table. Give the URL of Airflow's metadata database.")
            for table in filter(inspector.has_table, DATABASE_TABLES):
                # Other columns, such as a run's `conf`, can hold secrets.
                wanted = {alias for field in DATABASE_TABLES[table].fields.values() for alias in field.names}
                names = [column["name"] for column in inspector.get_columns(table) if column["name"] in wanted]
                query = sqlalchemy.table(table, *map(sqlalchemy.column, names)).select()
                copies[table] = folder / f"{table}.parquet"
                write_texts(copies[table], names, connection.execute(query.execution_options(stream_results=True)))
    except ImportError as error:
        raise InputError(
            f"{name}: the driver {error.name} is missing. Install it, or name another in the URL."
        ) from None
    except (sqlalchemy.exc.SQLAlchemyError, ValueError, TypeError) as error:
        cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        if password := os.environ.get(PASSWORD_VARIABLE):
            cause = cause.replace(password, "***")
        raise InputError(f"{name} cannot be read ({cause}). Check the URL, and {PASSWORD_VARIABLE}.") from None
    return copies


def _engine(address: str) -> Any:
    import sqlalchemy

    url = sqlalchemy.make_url(address)
    if url.get_backend_name() == "sqlite":
        file = f"{Path(url.database or '').expanduser().absolute().as_uri()}?mode=ro"
        return sqlalchemy.create_engine(
            "sqlite://", creator=lambda: sqlite3.connect(file, uri=True), poolclass=sqlalchemy.NullPool
        )
    url = url.set(password=os.environ.get(PASSWORD_VARIABLE) or None)
    return sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)

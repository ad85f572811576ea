"""Two teams have inputs in every format. Each text of the other team's holds a word that ours must not see."""

import email
import email.policy
import io
import json
import zipfile
from datetime import date, timedelta
from pathlib import Path

import nbformat
import yaml
from nbformat.v4 import new_code_cell, new_notebook
from support import command, days, write

from meterbook import Book
from meterbook.database import Database
from meterbook.dataset.inputs import scan_inputs
from meterbook.dataset.loading import load_dataset
from meterbook.model.loading import gather, validate
from meterbook.model.parameters import Parameters
from meterbook.sources import DOCUMENTS, SOURCES

OURS, THEIRS = "ourteam", "zqsecret"
DAYS = days("2026-05-01", "2026-06-30")
SPIKE = date(2026, 6, 20)
ENDS = {"ends", "ended", "finished_at"}
# Fields that take only a vendor's own words. None leaves the column out.
VOCABULARY = {
    "currency": "USD",
    "status": "success",
    "state": "success",
    "result": "SUCCEEDED",
    "trigger": "scheduled",
    "stated_type": "scheduled",
    "category": "Usage",
    "line_type": "Usage",
    "charge_type": "Usage",
    "size": "Small",
    "invoice": None,
    "invoice_month": None,
    "expanded": None,
    "credits": None,
    "parent": None,
    "task_key": None,
    "error": None,
    "clear_number": None,
}


def special_cells(source, team, day):
    """Cells that tie one format to another, or that mean something else in this one."""
    job = {"job": f"{team}_job", "workspace": team}
    price = {"sku": f"{team}_sku", "cloud": f"{team}_cloud", "unit": "DBU"}
    # Both teams send the same text, each to a table of its own.
    query = {"text": "SELECT * FROM events WHERE DATE(created_at) = '2026-06-01'"}
    if day.day % 2:
        query = {"text": f"SELECT * FROM {team}.{team}_table WHERE DATE({team}_at) = '{team}'"}
    table = {"project_id": team, "dataset_id": team, "table_id": f"{team}_table"}
    objects = json.dumps([{"objectName": f"{team}.{team}_table"}])
    return {
        # A sheet of costs beside a bill for the same days would be refused as a copy of it.
        "costs": {"starts": day - timedelta(len(DAYS))},
        "gcp": {"credit_total": None},
        "snowflake_metering": {"warehouse": f"{team}_wh", "credits": 2, "compute_only": None, "total": None},
        "snowflake_queries": {**query, "id": f"{team}{day}", "warehouse": f"{team}_wh", "tag": labels(team)},
        "snowflake_access": {"id": f"{team}{day}", "tables": objects, "written": objects},
        "databricks_usage": {**price, "warehouse": f"{team}_sql"},
        "databricks_prices": price,
        "databricks_queries": {**query, "warehouse": f"{team}_sql"},
        "databricks_job_runs": job,
        "databricks_jobs": {**job, "name": f"{team}_job"},
        "bigquery_timeline": {"state": "RUNNING"},
        "bigquery_jobs": {
            **query,
            "state": "DONE",
            "billed": 10**12,
            "reservation": None,
            "vendor_hash": "" if team == OURS else team,
            "tables": json.dumps([table]),
            "written": json.dumps(table),
        },
        "airflow_dag_run": {"pipeline": f"{team}_dag", "run_id": f"{team}{day}"},
        "airflow_task_instance": {"pipeline": f"{team}_dag", "run_id": f"{team}{day}"},
    }.get(source.name, {})


def labels(team):
    return json.dumps({"team": team, "pipeline": f"{team}_etl", "dashboard": f"{team}_board", f"{team}_key": team})


def cell(source, name, team, day):
    kind = source.fields[name].kind
    if name in ("team", "pipeline"):
        return team if name == "team" else f"{team}_etl"
    if name in VOCABULARY:
        return VOCABULARY[name]
    if kind == "text":
        return f"{team}_{source.name}_{name}" + (str(day) if name in ("id", "run_id", "record") else "")
    if kind == "number":
        return 900 if day >= SPIKE else 100
    if kind == "date":
        return day
    if kind in ("time", "local"):
        return f"{day} 0{(7 if name in ENDS else 3) + (team == THEIRS)}:00:00"
    return labels(team)


def rows_of(source, team):
    for day in DAYS:
        cells = {name: cell(source, name, team, day) for name in source.fields} | special_cells(source, team, day)
        yield {source.fields[name].names[0]: value for name, value in cells.items() if value is not None}


def documents_of(team):
    """Each document, under the names of the formats that are read from it."""
    node, at = f"model.{team}_dbt.{team}_model", "2026-06-29T03:00:00Z"

    def artifact(kind, **content):
        schema = f"https://schemas.getdbt.com/dbt/{kind}/v1.json"
        return {"metadata": {"dbt_schema_version": schema, "generated_at": at, "invocation_id": team}, **content}

    timing = [{"started_at": "2026-06-29T02:00:00Z", "completed_at": at}]
    result = {"unique_id": node, "status": "success", "timing": timing, "message": team}
    model = {"resource_type": "model", "schema": team, "name": f"{team}_model", "meta": {"owner": team}}
    dataset = {"namespace": team, "name": f"{team}.output", "facets": {"schema": {"fields": [{"name": team}]}}}
    event = {"run": {"runId": team}, "job": {"namespace": team, "name": f"{team}_flow"}, "outputs": [dataset]}
    return {
        ("dbt_runs", "dbt_tasks"): artifact("run-results", args={"which": "run"}, elapsed_time=60, results=[result]),
        ("dbt_models",): artifact("manifest", nodes={node: model}),
        ("dbt_freshness",): artifact(
            "sources", results=[{"unique_id": f"source.{team}.{team}.raw", "max_loaded_at": at}]
        ),
        ("dbt_other",): artifact("catalog", nodes={node: model}),
        ("openlineage_events", "openlineage_datasets"): [{"eventTime": at, "eventType": "COMPLETE", **event}],
    }


def parameters_of(team):
    link, facts = f"https://example.com/{team}", {"team": team, "deadline": "06:00", "consequence": team}
    return {
        "pipelines": {
            f"{team}_{name}": facts | {"runbook": link} for name in ("etl", "dag", "job", "dbt", "flow", "new")
        },
        "rules": [
            {"name": f"{team} rule", "account": f"{team}*", "untagged": True, "team": team},
            {"resource": f"{team}_wh", "team": team},
            {"service": f"{team}_costs_service", "pool": f"{team}_pool"},
            {"service": f"{team} unused", "team": team},
        ],
        "shared": {f"{team}_pool": {"split": "fixed", "shares": {team: 1}, "team": team}},
        "budgets": {team: 1},
        "tables": {f"{team}.output": {"team": team, "runbook": link}},
        "changes": [{"date": "2026-06-20", "note": team, "pipeline": f"{team}_etl"}],
        "verdicts": [
            {"name": name, "started_on": "2026-06-20", "verdict": "accepted", "note": team}
            for name in (f"{team}_etl", f"{team}_gone")
        ],
        "spellings": {"values": {team: [f"{team}_alias"]}},
        "health": {"mutes": [{"subject": f"{team}_etl", "since": "2026-06-01", "reason": team}]},
        "queries": {"owners": {f"{team}_*": team}, "service_accounts": [f"{team}*"]},
        "mail": {"teams": {team: [f"{team}@example.com"]}, "comments": {team: team}},
    }


def together(one, other):
    if isinstance(one, dict):
        return one | {key: together(one[key], value) if key in one else value for key, value in other.items()}
    return one + other


def texts_in(content, name):
    """A file's bytes, and those of each part of a mail or workbook."""
    yield content
    if name.endswith(".eml"):
        for part in email.message_from_bytes(content, policy=email.policy.default).walk():
            yield str(part.items()).encode()
            yield from texts_in(part.get_payload(decode=True) or b"", part.get_filename() or "")
    elif zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            yield from map(archive.read, archive.namelist())


def write_both_teams():
    for team in (OURS, THEIRS):
        for source in SOURCES.values():
            write(f"exports/{team}/{team}_{source.name}.csv", list(rows_of(source, team)))
        for names, document in documents_of(team).items():
            write(f"exports/{team}/{team}_{names[0]}.json", json.dumps(document))
    parameters = together(parameters_of(OURS), parameters_of(THEIRS))
    write("params.yaml", yaml.safe_dump(parameters | {"inputs": ["exports"], "month": "2026-06"}))


def test_no_table_that_a_question_may_read_holds_another_teams_word():
    write_both_teams()
    data = load_dataset(validate(Parameters, gather([], "params.yaml", {"team": OURS})))
    tables = {name: value for name, value in vars(data).items() if isinstance(value, str)}
    tables = {name: table for name, table in tables.items() if not name.startswith(("company_", "pipeline_owners"))}
    del tables["models"]  # Others' models are its nameless readers.
    texts = {name: str(data.db.rows(f"FROM {table}")).lower() for name, table in tables.items()}
    assert [name for name, text in texts.items() if THEIRS in text or OURS not in text] == []
    assert "metering" in texts


def test_no_word_of_another_teams_inputs_is_in_any_file_of_a_teams_report_or_mail():
    write_both_teams()
    questions = [name for name, member in vars(Book).items() if hasattr(member, "__wrapped__")]
    cells = [
        "team = None",
        "import meterbook\nbook = meterbook.from_notebook(globals())",
        *(f"book.{name}()" for name in questions),
        "print(book, book.totals, book.charges.to_csv(), book.runs.to_csv())",
    ]
    notebook = new_notebook(cells=list(map(new_code_cell, cells)))
    notebook.cells[0].metadata.tags = ["parameters"]
    nbformat.write(notebook, "everything.ipynb")

    exports = scan_inputs(Database(), Parameters(inputs=["exports"])).checked().exports
    assert {export.source.name for export in exports} == {*SOURCES, *DOCUMENTS}
    assert {export.source.name for export in exports if export.is_empty} == {"dbt_other"}

    done = command(
        "send",
        "everything.ipynb",
        "-f",
        "params.yaml",
        "-p",
        f"team={OURS}",
        "-p",
        "mail.attach=[html, xlsx]",
        "--out",
        "out",
    )
    assert done.returncode == 0, done.stderr
    files = [path for path in Path("out").rglob("*") if path.is_file()]
    assert {".html", ".ipynb", ".json", ".csv", ".xlsx", ".eml"} <= {path.suffix for path in files}
    texts = {path: b" ".join([bytes(path), *texts_in(path.read_bytes(), path.name)]).lower() for path in files}
    assert [str(path) for path, text in texts.items() if THEIRS.encode() in text] == []
    page = Path("out/report.html").read_text(encoding="utf-8")
    shown = ("etl", "dag", "table", "board", "model", "alerts_rule", "snapshots_table_name", "units_unit", "new")
    assert [name for name in shown if f"{OURS}_{name}" not in page] == []

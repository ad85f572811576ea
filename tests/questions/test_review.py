import json

from support import days, write

import meterbook


def manifest(**parents):
    """Models are named schema_table."""
    nodes = {
        f"model.shop.{name}": {
            "resource_type": "model",
            "schema": name.split("_")[0],
            "name": name.split("_")[1],
            "depends_on": {"nodes": [f"model.shop.{parent}" for parent in own]},
        }
        for name, own in parents.items()
    }
    schema = "https://schemas.getdbt.com/dbt/manifest/v12.json"
    metadata = {"dbt_schema_version": schema, "generated_at": "2026-06-30T00:00:00Z"}
    return write("manifest.json", json.dumps({"metadata": metadata, "nodes": nodes}))


def reads(table):
    return write("reads.csv", [{"table": table, "read_at": day} for day in ("2025-01-01", "2026-06-30")])


def doubts(answer):
    models = answer.tables["models"]
    return dict(zip(models.table, models.doubt.fillna("unread"), strict=True))


def test_every_proposal_is_shown_before_any_rule_to_keep():
    rows = [
        {"rule": f"{kind}_{n}", "fired_at": f"2026-06-01 00:{minute:02}", "acknowledged": mark, "acted_on": mark}
        for kind, marks in {"useful": ["yes", "no"] * 10, "ignored": ["no"] * 5}.items()
        for n in range(25)
        for minute, mark in enumerate(marks)
    ]
    page = meterbook.load(write("alerts.csv", rows)).alert_rules().html
    assert page.partition("useful_")[0].count("ignored_") == 25


def test_a_log_that_matches_no_model_cannot_tell():
    answer = meterbook.load(manifest(mart_sales=[], mart_old=[]), reads("db.prod_mart.sales")).unread_models()
    assert "cannot tell" in answer.html and not answer.findings


def test_nor_can_it_for_a_schema_that_it_lacks():
    graph = manifest(mart_sales=[], stage_old=[], mart_old=["stage_old"], stage_pay=[], hr_pay=["stage_pay"])
    answer = meterbook.load(graph, reads("mart.sales")).unread_models()
    assert doubts(answer) == {
        "mart.old": "unread",
        "stage.old": "unread",
        "hr.pay": "not logged",
        "stage.pay": "not logged",
    }
    assert len(answer.findings) == 2


def test_a_new_model_and_its_parents_are_too_young_to_judge():
    june = days("2026-06-01", "2026-06-30")
    built = {"mart_base": june, "mart_new": june[20:], "mart_weekly": june[5::7]}
    tasks = [
        {"dag_id": "d", "run_id": day, "task_id": task, "state": "success", "start_date": day, "end_date": day}
        for task, own in built.items()
        for day in own
    ]
    graph = manifest(mart_sales=[], mart_base=[], mart_new=["mart_base"], mart_weekly=[])
    answer = meterbook.load(graph, reads("mart.sales"), write("tasks.csv", tasks)).unread_models()
    assert doubts(answer) == {"mart.new": "too young", "mart.base": "too young", "mart.weekly": "unread"}

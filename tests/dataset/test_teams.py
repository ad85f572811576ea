"""Who a team is, and what is its own."""

import json
from datetime import date
from pathlib import Path

import duckdb
import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from support import ROOT, command, costs, days, focus, write

import meterbook
from meterbook import InputError
from meterbook.model.loading import parse_overrides

JUNE = days("2026-06-01", "2026-06-30")
TIB = 2**40


def job(number, team=None, table="shop.events", day="2026-06-01", labels=None, **columns):
    named = ({"team": team} if team else {}) | (labels or {})
    return {
        "job_id": f"job{number}",
        "creation_time": f"{day} 03:00:00",
        "project_id": "bi",
        "user_email": "reports@bi.iam.gserviceaccount.com",
        "query": "SELECT count(*) FROM events",
        "labels": json.dumps([{"key": key, "value": value} for key, value in named.items()], ensure_ascii=False),
        "referenced_tables": table,
        "total_bytes_billed": TIB,
        **columns,
    }


def runs(first, last, pipeline="etl", **columns):
    return [
        {"pipeline": pipeline, "started_at": f"{day} 02:00", "finished_at": f"{day} 03:00", **columns}
        for day in days(first, last)
    ]


def on_demand(cost, tags, project="bi"):
    return [focus(day, cost, tags, ServiceName="BigQuery", SkuId="Analysis", SubAccountId=project) for day in JUNE]


def groups(*paths, **parameters):
    return meterbook.load(*paths, **parameters).queries().tables.get("query_groups")


@pytest.mark.parametrize("asked", [" GRO\u0308SSE", "size"])
def test_every_spelling_of_a_team_is_one_team_in_bills_runs_labels_logs_and_parameters(asked):
    write(
        "in/costs.csv",
        costs("2026-06-01", "2026-06-30", team="größe") + costs("2026-06-01", "2026-06-30", "b", team="Size"),
    )
    write("in/runs.csv", runs("2026-06-01", "2026-06-30", "c", team="GRO\u0308SSE"))
    write("in/jobs.csv", [job(1, "size"), job(2, "grösse"), job(3, "ml")])
    write("in/alerts.csv", [{"rule": "late", "fired_at": "2026-06-02 01:00", "team": "SIZE"}])
    write("in/tables.csv", [{"table": "raw.a", "observed_at": "2026-06-30 01:00", "team": "\uff33ize"}])
    book = meterbook.load(
        "in",
        team=asked,
        spellings={"values": {"Größe": ["size"]}},
        pipelines={"never_ran": {"team": "grösse", "deadline": "06:00"}},
    )
    assert book.totals["effective_cost"] == 600
    assert book.queries().tables["query_groups"].executions.sum() == 2
    assert book.alert_rules().summary["alerts_fired"] == 1
    health = book.health().tables["health"]
    assert {"c", "never_ran", "raw.a"} <= set(health.subject)
    assert set(health.owner.dropna()) == {"Größe"}


def test_names_that_differ_in_punctuation_are_two_teams():
    write(
        "costs.csv",
        costs("2026-06-01", "2026-06-30", team="data-eng") + costs("2026-06-01", "2026-06-30", "b", 1, team="data_eng"),
    )
    assert meterbook.load("costs.csv", team="data_eng").totals["effective_cost"] == 30


def test_two_budgets_for_one_team_are_refused():
    with pytest.raises(InputError, match="'ml' and 'ML', which are one team"):
        meterbook.load(write("costs.csv", costs("2026-06-01", "2026-06-02")), budgets={"ml": 1, "ML": 2})


def test_an_empty_team_is_refused_and_never_means_the_company():
    path = write("costs.csv", costs("2026-06-01", "2026-06-02", team="ml"))
    for attempt in (
        lambda: parse_overrides(["team="]),
        lambda: meterbook.load(path, team=" "),
        lambda: meterbook.load(path, file=write("params.yaml", "team:\n")),
        lambda: meterbook.run("monthly", path, team=""),
    ):
        with pytest.raises(InputError, match="team is empty"):
            attempt()


def test_a_misspelt_team_is_refused_with_query_history_alone_and_no_other_team_is_listed():
    write("jobs.csv", [job(1, "analytics"), job(2, "mergers")])
    with pytest.raises(InputError, match="Did you mean analytics"):
        meterbook.load("jobs.csv", team="analytcs")
    with pytest.raises(InputError, match="no input or parameter names") as refusal:
        meterbook.load("jobs.csv", team="sales")
    assert "mergers" not in str(refusal.value)


def test_a_team_that_only_the_parameters_or_an_earlier_months_labels_name_is_a_team():
    write("jobs.csv", [job(1, "分析", day="2026-01-05"), job(2, "ml")])
    assert groups("jobs.csv", team="分析", month="2026-06") is None
    assert groups("jobs.csv", team="new", pipelines={"planned": {"team": "New"}}) is None


def test_a_teams_tables_come_from_its_own_executions_of_a_shared_text():
    write("jobs.csv", [job(1, "analytics", "analytics.events"), job(2, "risk", "secret.events")])
    assert list(groups("jobs.csv", team="analytics").tables) == ["analytics.events"]


def test_an_unlabelled_query_belongs_to_the_team_that_pays_for_its_project():
    write("in/bill.csv", on_demand(100, {"team": "analytics"}) + on_demand(1, {"team": "risk"}, "vault"))
    write("in/jobs.csv", [job(1), job(2, table="secret.events", project_id="vault")])
    assert list(groups("in", team="analytics").tables) == ["shop.events"]
    assert list(groups("in", team="risk").tables) == ["secret.events"]


def test_an_unlabelled_query_in_a_project_that_two_teams_pay_for_is_neithers():
    write("in/bill.csv", on_demand(100, {"team": "analytics"}) + on_demand(1, {"team": "risk"}))
    write("in/jobs.csv", [job(1)])
    assert groups("in", team="analytics") is None


def test_a_query_belongs_to_the_team_that_pays_for_its_warehouse():
    hours = {"start_time": "2026-06-01 03:00:00", "end_time": "2026-06-01 04:00:00"}
    write("in/metering.csv", [{**hours, "warehouse_name": name, "credits_used": 2} for name in ("BI", "ML")])
    queries = [
        {**hours, "query_id": n, "warehouse_name": n, "query_text": f"SELECT a FROM {n}.t"} for n in ("BI", "ML")
    ]
    write("in/queries.csv", queries)
    rules = [{"resource": "bi", "team": "analytics"}, {"resource": "ml", "team": "ml"}]
    assert list(groups("in", team="analytics", rules=rules).tables) == ["bi.t"]


def test_the_demos_dashboard_is_a_decision_in_the_report_of_the_team_that_owns_it():
    book = meterbook.load(file=ROOT / "params/demo.yaml", team="analytics")
    assert [finding.owner for finding in book.queries().findings if "$9,823" in finding.headline] == ["analytics"]


@pytest.mark.parametrize("recorded_in", ["bill", "runs"])
def test_a_pipeline_that_changes_hands_on_the_first_is_the_new_teams_from_that_month(recorded_in):
    billed, labelled = ("new", "old") if recorded_in == "bill" else ("old", "new")
    write(
        "in/costs.csv", costs("2026-05-01", "2026-05-31", team="old") + costs("2026-06-01", "2026-06-03", team=billed)
    )
    write("in/runs.csv", runs("2026-05-01", "2026-05-31", team="old") + runs("2026-06-01", "2026-06-03", team=labelled))
    write("in/jobs.csv", [job(1, "old", labels={"pipeline": "ETL"})])

    def book(month, team):
        return meterbook.load("in", month=month, team=team, deadline="06:00")

    new = book("2026-06", "new")
    assert set(new.runs.team) == set(new.health().tables["health"].owner.dropna()) == {"new"}
    assert "etl" in new.margin().html
    assert len(new.queries().tables["query_groups"]) == 1
    assert new.runs.cost[new.runs.happened_at.dt.date < date(2026, 6, 1)].isna().all()
    assert book("2026-06", "old").runs.empty
    assert set(book("2026-05", None).runs.team) == {"old"}


def test_a_team_that_pays_a_small_part_of_a_pipeline_does_not_take_it_from_the_team_that_runs_it():
    lines = [focus(day, 100, {"pipeline": "etl"}) for day in JUNE]
    lines += [focus(day, 1, {"pipeline": "etl", "team": "platform"}, ServiceName="Logs") for day in JUNE]
    write("in/bill.csv", lines)
    write("in/runs.csv", runs("2026-06-01", "2026-06-30", team="ml"))
    assert set(meterbook.load("in").runs.team) == {"ml"}


def test_people_are_pooled_though_their_addresses_hold_a_tools_name():
    people = ["ann.looker@example.com", "loader.bob@example.com", "DBT_ANNA", "tom-service@example.com"]
    tools = ["looker@example.com", "FIVETRAN_USER", "svc_reports", "dbt-prod@example.com"]
    write("jobs.csv", [job(n, user_email=name, query=f"SELECT c{n} FROM t") for n, name in enumerate(people + tools)])
    assert set(groups("jobs.csv").account) == {"(individuals)", *tools}


def test_prose_in_place_of_a_query_is_not_stored_in_the_history():
    prose = [
        "Zelda is on sick leave",
        "Select the salary of Zelda from payroll",
        "update Zelda",
        "(Zelda)",
        "Create a file on Zelda",
    ]
    write("jobs.csv", [job(n, query=text) for n, text in enumerate([*prose, "SELECT kept FROM t"])])
    done = command("collect", "jobs.csv", "-p", "history=history")
    assert done.returncode == 0, done.stderr
    stored = str([duckdb.read_parquet(str(path)).fetchall() for path in Path("history").rglob("*.parquet")])
    assert "SELECT kept FROM t" in stored
    assert "Zelda" not in stored


def test_every_book_that_a_notebook_opens_in_a_teams_report_is_that_teams():
    write(
        "costs.csv", costs("2026-06-01", "2026-06-30", team="ml") + costs("2026-06-01", "2026-06-30", "b", team="risk")
    )
    source = """import meterbook
from meterbook.model.parameters import Parameters
books = [
    meterbook.load("costs.csv"),
    meterbook.load("costs.csv", team="risk"),
    meterbook.load("costs.csv", team=""),
    meterbook.from_notebook({"inputs": ["costs.csv"], "team": "risk"}),
    meterbook.Book(Parameters(inputs=["costs.csv"])),
]
print("Teams:", *(team for book in books for team in set(book.charges.team)))
books[0].attribution()"""
    cells = [new_code_cell("team = None", metadata={"tags": ["parameters"]}), new_code_cell(source)]
    nbformat.write(new_notebook(cells=cells), "mine.ipynb")
    meterbook.run("mine.ipynb", "costs.csv", team="ml", out="out")
    assert "Teams: ml ml ml ml ml" in Path("out/report.ipynb").read_text(encoding="utf-8")


def test_queries_and_unit_costs_are_split_at_a_handover():
    spans = {"old": ("2026-05-01", "2026-06-15"), "new": ("2026-06-16", "2026-06-30")}
    write("in/costs.csv", [row for team, span in spans.items() for row in costs(*span, cost=100, team=team)])
    write("in/runs.csv", [row for team, span in spans.items() for row in runs(*span, team=team)])
    write("in/jobs.csv", [job(n, "old", day=day, labels={"pipeline": "etl"}) for n, day in enumerate(JUNE)])
    for team in spans:
        book = meterbook.load("in", month="2026-06", team=team)
        assert book.queries().tables["query_groups"].executions.tolist() == [15]
    assert "$100" in book.unit_costs().html
    assert "$50" not in book.unit_costs().html


def handed_over():
    """The pipeline etl costs 10 a day, and is the team new's from 16 June."""
    spans = {"old": days("2026-05-01", "2026-06-15"), "new": days("2026-06-16", "2026-06-30")}
    write("in/runs.csv", runs("2026-05-01", "2026-06-30", status="success"))
    return [
        focus(day, 10, {"pipeline": "etl", "team": team}, ResourceId="vm")
        for team, span in spans.items()
        for day in span
    ]


@pytest.mark.parametrize(
    ("charge", "cost"),
    [
        (focus("2026-06-05", -30, ChargeCategory="Credit", ResourceId="vm"), 135),
        (focus("2026-06-01", 30, ChargeCategory="Tax"), 165),
        (focus("2026-06-02", 30, {"pipeline": "etl", "team": "new"}, ChargeCategory="Purchase"), 180),
        (focus("2026-06-30", -900, {"pipeline": "etl", "team": "old"}, ChargeCategory="Credit"), 150),
    ],
)
def test_only_usage_shows_who_has_a_pipeline_and_since_when(charge, cost):
    write("in/bill.csv", [*handed_over(), charge])
    book = meterbook.load("in", month="2026-06", team="new")
    assert book.unit_costs().tables["unit_costs"][["quantity", "cost"]].values.tolist() == [[15, cost]]


NETWORK_POOL = {
    "rules": [{"service": "Network", "pool": "net"}],
    "shared": {"net": {"split": "fixed", "to": "pipeline", "shares": {"etl": 1}}},
}


def test_a_share_of_a_pool_does_not_move_a_handover():
    usage = [
        focus("2026-06-20", 20, {"pipeline": "etl", "team": "new"}),
        focus("2026-06-03", 30, ServiceName="Network"),
    ]
    write("in/bill.csv", [*handed_over(), *usage])
    book = meterbook.load("in", month="2026-06", team="new", **NETWORK_POOL)
    assert book.unit_costs().tables["unit_costs"][["quantity", "cost"]].values.tolist() == [[15, 200]]


def test_a_credit_to_a_pipelines_old_team_does_not_bring_it_that_pipelines_share_of_a_pool():
    refund = focus("2026-07-02", -5, {"pipeline": "etl", "team": "old"}, ChargeCategory="Credit")
    usage = [focus("2026-07-01", 1, {"pipeline": "etl", "team": "new"}), focus("2026-07-01", 40, ServiceName="Network")]
    write("in/bill.csv", [*handed_over(), refund, *usage])
    book = meterbook.load("in", month="2026-07", **NETWORK_POOL)
    assert book.charges.dropna(subset="pool").team.tolist() == ["new"]


def test_a_rule_for_a_project_beats_a_querys_label():
    line = {"ServiceName": "BigQuery", "SkuId": "Analysis", "SubAccountId": "bi"}
    write("in/bill.csv", [focus(day, 100, {"team": "labelled"}, **line) for day in JUNE])
    write("in/jobs.csv", [job(1, "labelled")])
    book = meterbook.load("in", team="payer", rules=[{"account": "bi", "team": "payer"}])
    assert book.queries().tables["query_groups"].executions.tolist() == [1]

"""Each export query, translated by SQLGlot and run on a table in the vendor's shape, gives a file that we read."""

from decimal import Decimal

import pytest
from support import command, current, totals
from vendor_tables import answer, seeded

import meterbook
from meterbook.database import Database
from meterbook.dataset.inputs import scan_inputs
from meterbook.model.parameters import Parameters
from meterbook.model.periods import Month
from meterbook.sources.export_queries import VIEWS, export_query


def exported(name):
    view = VIEWS[name]
    rows = answer(seeded(name), export_query(name, Month(2026, 6), None if view.table else "a.b"), view.dialect.name)
    rows.write_csv(f"{name}.csv")
    assert len(rows) == (1 if view.where else 2)
    assert "conf" not in rows.columns
    return f"{name}.csv"


@pytest.mark.parametrize("name", VIEWS)
def test_the_result_is_read_as_its_source(name):
    [export] = scan_inputs(Database(), Parameters(inputs=[exported(name)])).checked().exports
    assert export.source.name == VIEWS[name].source.name


@pytest.mark.parametrize(
    "names", [["gcp"], ["gcp_detailed"], ["athena_cur"], ["athena_cur2"], ["databricks_usage", "databricks_prices"]]
)
def test_a_bill_keeps_its_amounts_and_tags(names):
    files = list(map(exported, names))
    assert totals(*files) == (10, 10)
    assert current(meterbook.load(*files)) == {"etl": 10}


def test_a_job_keeps_its_cost_and_origin():
    [group] = meterbook.load(exported("bigquery_jobs")).queries().tables["query_groups"].itertuples()
    assert (group.origin, group.cost) == ("Dashboard sales", Decimal("6.25"))


def test_the_command_names_the_permission_and_keeps_a_table_a_name():
    done = command("sql", "bigquery_jobs", "--region", "EU", "--since", "2026-06")
    assert all(part in done.stdout for part in ("resourceViewer", "`region-eu`", "2026-06-01"))
    assert all(name in command("sql").stdout for name in VIEWS)
    for arguments, message in [(["gcp"], "Add --table"), (["gcp", "--table", "a`; DROP"], "Use letters")]:
        done = command("sql", *arguments)
        assert (done.returncode, done.stdout) == (2, "") and message in done.stderr

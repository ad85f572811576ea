"""Which rows of which bills count: the same decision for files and for the history."""

import json
import random
import shutil
from datetime import date
from pathlib import Path

import duckdb
import pytest
import xlsxwriter
from support import ROOT, command, costs, cur, days, focus, totals, write

import meterbook
from meterbook.history import collecting
from meterbook.model.errors import InputError
from meterbook.model.parameters import Parameters


def june(first=1, last=30, cost=100, account="A", service="Compute", **columns):
    names = {"BillingAccountId": "payer", "SubAccountId": account, "ServiceName": service}
    return [focus(date(2026, 6, day), cost, **names, **columns) for day in range(first, last + 1)]


def hourly(hours, cost=1, resource="vm", day=1, **columns):
    def time(hour):
        return f"2026-06-{day + hour // 24:02}T{hour % 24:02}:00:00Z"

    times = [{"lineItem/UsageStartDate": time(hour), "lineItem/UsageEndDate": time(hour + 1)} for hour in hours]
    return [cur(cost, **span, **{"lineItem/ResourceId": resource}, **columns) for span in times]


def collect(*paths, force=False, **parameters):
    return collecting.collect(Parameters(inputs=list(map(str, paths)), **parameters), "history", force=force)


def total(*paths, **parameters):
    return totals(*paths, month="2026-06", **parameters)[1]


def stored():
    return {path.name: path.read_bytes() for path in Path("history").iterdir() if path.suffix != ".lock"}


def google(day, exported):
    return {"usage_start_time": f"2026-06-{day:02} 03:00", "export_time": f"2026-06-{exported:02} 09:00", "cost": 10}


TAX = [focus("2026-06-30", 300, BillingAccountId="payer", SubAccountId="A", ServiceName="Tax", ChargeCategory="Tax")]
DECIDED = {
    "other accounts": (june() + june(account="B"), june(cost=10, account="C") + june(cost=10, account="D"), 6600),
    "other services": (june(), june(cost=10, service="Storage"), 3300),
    "other resources": (june(ResourceId="x"), june(cost=10, ResourceId="y"), 3300),
    "other tags": (june(tags={"team": "a"}), june(cost=10, tags={"team": "b"}), 3300),
    "other hours": (hourly([0, 23]), hourly(range(1, 23)), 24),
    "a late row": (june(last=15), june(first=16) + june(last=1, cost=1, service="Late"), 3001),
    "the month so far": (june(last=10, cost=90), june(), 3000),
    "a rolling window": (june(last=15, cost=90), june(first=10), 2910),
    "a window that begins within a day": (hourly(range(60)), hourly(range(30, 96)), 96),
    "a copy": (june(), june(), 3000),
    "one account of a bill": (june() + june(account="B"), june(), 6000),
    "a copy without resources": (june(), june(cost=50, ResourceId="x") + june(cost=50, ResourceId="y"), 3000),
    "a copy that lost its leading zeros": (june(account="0012"), june(account="12"), 3000),
    "tags that were filled in later": (june(last=9, ResourceId="x"), june(ResourceId="x", tags={"a": "b"}), 3000),
    "open and closed": (
        [cur(100, **{"bill/InvoiceId": ""})],
        [cur(97, **{"bill/InvoiceId": "17"})],
        97,
    ),
    "plain windows": (costs("2026-06-01", "2026-06-07"), costs("2026-06-05", "2026-06-11", cost=12), 124),
    "plain teams": (*(costs("2026-06-01", "2026-06-07", "", 9 + n, team=f"t{n}") for n in (1, 2)), 147),
    "plain regions": (*(costs("2026-06-01", "2026-06-07", region=name) for name in ("us", "eu")), 140),
    "Google's late row": ([google(1, 2), google(15, 16)], [google(15, 18), google(16, 17)], 40),
    "a copy with a column less": (june(RegionId="eu", AvailabilityZone="eu-1"), june(RegionId="eu"), 3000),
    "plain pipelines": (costs("2026-06-01", "2026-06-07"), costs("2026-06-01", "2026-06-07", "ml"), 140),
}


@pytest.mark.parametrize("case", DECIDED)
def test_files_and_the_history_in_either_order_give_one_total(case):
    *rows, expected = DECIDED[case]
    paths = [write(f"bill-{number}.csv", own) for number, own in enumerate(rows)]
    assert total(*paths) == expected
    for first, second in (paths, paths[::-1]):
        shutil.rmtree("history", ignore_errors=True)
        collect(first)
        assert total("history", second) == expected
        collect(second)
        assert total("history") == expected


OPEN = {
    "some accounts in both": (june() + june(account="B"), june(account="B") + june(account="C")),
    "a late row on a line that the other has": (june(last=15), june(first=16) + june(last=1, cost=1)),
    "only a late row": (june(), june(first=9, last=9, cost=1)),
    "a later one that lacks a pipeline": (
        costs("2026-06-01", "2026-06-07") + costs("2026-06-01", "2026-06-07", "ml"),
        costs("2026-06-05", "2026-06-11", cost=1),
    ),
    "a month's sum and some of its days": (
        [focus("2026-06-01", 3000, ChargePeriodEnd="2026-07-01T00:00:00Z", SubAccountId="A")],
        june(first=10, last=20),
    ),
    "other tags on the same amounts": (june(last=20, tags={"team": "a"}), june(tags={"team": "b"})),
    "another team on the same amounts": tuple(costs("2026-06-01", "2026-06-07", team=name) for name in "ab"),
    "other tags on restated amounts": (june(last=20, tags={"team": "a"}), june(cost=91, tags={"team": "b"})),
    "a further tag on other amounts": (june(tags={"team": "a"}), june(cost=40, tags={"team": "a", "env": "prod"})),
    "another team on a restated pipeline": (
        costs("2026-06-01", "2026-06-07", team="a"),
        costs("2026-06-01", "2026-06-07", cost=11, team="b"),
    ),
    "an open month and its closed one under other tags": (
        june(last=20, tags={"team": "a"}, InvoiceId=""),
        june(cost=60, tags={"team": "b"}, InvoiceId="17"),
    ),
    "two teams' parts of one resource": (
        june(last=28, ResourceId="x", tags={"team": "a"}),
        june(cost=70, ResourceId="x", tags={"team": "b"}),
    ),
    "late rows on two days": (june(), june(first=10, last=11, cost=5)),
    "the same credit on two invoices": (
        [cur(100, **{"bill/InvoiceId": "77"}), cur(-5, "Credit", **{"bill/InvoiceId": "77"})],
        [cur(-5, "Credit", **{"bill/InvoiceId": "78"})],
    ),
    "a renamed service": (june(last=20, ResourceId="x"), june(service="Machines", ResourceId="x")),
    "another format": (june(account="001"), [cur(100)]),
}


@pytest.mark.parametrize("case", OPEN)
def test_what_the_files_leave_open_is_refused_by_name_and_changes_nothing(case):
    first, second = (write(f"bill-{number}.csv", rows) for number, rows in enumerate(OPEN[case]))
    with pytest.raises(InputError, match=r"bill-[01].csv and bill-[01].csv cover the same spend"):
        total(first, second)
    collect(first)
    before = stored()
    for attempt in (lambda: collect(second), lambda: total("history", second)):
        with pytest.raises(InputError, match=r"history.* and bill-1.csv cover the same spend"):
            attempt()
    assert stored() == before


def test_digits_in_a_name_are_no_evidence_but_the_user_can_say_what_are_parts():
    write("in/bill-2026-07-01.csv", june()), write("in/bill-2026-07-05.csv", june(cost=97))
    with pytest.raises(InputError, match=r"nothing says which is the later.*-p parts="):
        total("in")
    assert total("in", parts="bill-*.csv") == 5910


def test_parts_that_were_collected_together_stay_so_without_the_parameter():
    collect(write("in/june.csv", june()))
    write("in/late.csv", june(first=29, cost=60))
    collect("in", parts="*.csv")
    before = stored()
    collect("in")
    assert (total("history"), total("history", "in"), stored()) == (3120, 3120, before)


def test_of_two_versions_the_one_collected_later_holds_and_the_earlier_does_not_come_back():
    collect(write("in/one.csv", june()))
    write("in/two.csv", june(cost=97))
    assert total("in", "history") == 2910
    collect("in")
    before = stored()
    assert not collect("in/one.csv").changes
    assert (total("history"), total("in", "history"), stored()) == (2910, 2910, before)
    collect(write("some-days.csv", june(first=11, last=12, cost=107)))
    assert total("history") == 2930


def test_a_delivery_without_the_tax_does_not_replace_one_with_it():
    final, preliminary = write("final.csv", june() + TAX), write("preliminary.csv", june(cost=90))
    assert total(final, preliminary) == 3300
    collect(final)
    with pytest.raises(InputError, match="--replace"):
        collect(preliminary)
    assert total("history") == 3300


def test_new_parts_together_replace_the_old_parts():
    collect(write("a.csv", june() + june(account="B")), write("b.csv", june(account="C")))
    collect(write("a.csv", june(cost=90)), write("b.csv", june(cost=90, account="B") + june(cost=90, account="C")))
    assert total("history") == 8100


@pytest.mark.parametrize("resources", [1, 3])
def test_the_parts_of_an_hourly_export_add_up_however_its_rows_were_dealt(resources):
    rows = [
        row
        for number in range(resources)
        for operation in ("Read", "Write")[: 1 + (resources == 1)]
        for row in hourly(range(24 * 29), resource=f"vm{number}", **{"lineItem/Operation": operation})
    ]
    random.Random(1).shuffle(rows)
    parts = [write(f"in/part-{number}.csv", rows[number::3]) for number in range(3)]
    assert total(*parts) == len(rows)
    write("in/again.csv", [row | {"lineItem/UnblendedCost": "1.5"} for row in rows[::3]])
    with pytest.raises(InputError, match="cover the same spend"):
        total("in")


def test_pieces_of_one_hour_in_two_parts_add_up_but_a_repriced_line_in_both_is_refused():
    def part(name, quantity, cost):
        own = [row for number in range(12) for row in hourly([0], resource=f"{name}{number}")]
        return write(f"{name}.csv", own + hourly([0], cost, "both", **{"lineItem/UsageAmount": quantity}))

    assert total(part("a", 0.75, 3), part("b", 0.25, 2)) == 29
    with pytest.raises(InputError, match="each also has lines that the other lacks"):
        total("a.csv", part("b", 0.75, 2))


def test_replace_settles_a_bill_that_was_tagged_anew():
    collect(write("old.csv", june(last=20, tags={"team": "a"}) + june(account="B")))
    collect(write("new.csv", june(cost=90, tags={"team": "b"})), force=True)
    assert total("history") == 5700


def test_the_last_run_folder_holds_unless_it_may_be_half_written():
    write("in/20260601-20260701/20260701T0000/bill-1.csv", june(tags={"team": "a"}))
    last = write("in/20260601-20260701/20260705T0000/bill-1.csv", june(cost=90, tags={"team": "b"}))
    assert total("in") == 2700
    write(last, june(last=20))
    with pytest.raises(InputError, match="fewer rows"):
        total("in")


def test_two_sheets_of_a_workbook_are_never_versions_of_each_other():
    with xlsxwriter.Workbook("costs.xlsx") as workbook:
        for name, last, cost in (("Prod", 30, 20), ("Dev", 20, 15)):
            sheet = workbook.add_worksheet(name)
            sheet.write_row(0, 0, ["date", "pipeline", "cost"])
            for day in range(1, last + 1):
                sheet.write_row(day, 0, [f"2026-06-{day:02}", "etl", cost])
    with pytest.raises(InputError, match="lie in one file"):
        total("costs.xlsx")
    assert total("costs.xlsx", parts="costs.xlsx") == 900


def test_a_service_whose_own_file_stops_makes_the_month_provisional():
    storage = june(last=15, service="Storage", cost=10)
    book = meterbook.load(write("compute.csv", june()), write("storage.csv", storage))
    assert "16–30 June (AWS account A, Storage)" in book.overview().html
    halves = write("first.csv", june(last=15) + storage), write("second.csv", june(first=16))
    assert not meterbook.load(*halves, write("b.csv", june(account="B"))).totals["provisional"]


def test_a_manifests_next_version_replaces_the_last_whatever_it_lacks():
    def delivery(version, rows):
        part = write(f"{version}/20260601-20260701/{version}/bill-1.csv", rows)
        manifest = {"reportId": "r", "assemblyId": version, "reportKeys": [str(part)]}
        write(f"{version}/20260601-20260701/bill-Manifest.json", json.dumps(manifest))
        return version

    collect(delivery("one", june() + june(service="Storage")))
    collect(delivery("two", june(cost=90)))
    collect("one"), collect(delivery("early", june(last=3)))
    assert total("history") == 2700


def test_collect_says_in_money_what_it_did_and_a_replacement_can_be_undone():
    collect(write("both.csv", june() + june(account="B")))
    write("a.csv", june(cost=10))
    assert command("collect", "a.csv").returncode == 2
    said = command("collect", "a.csv", "--replace").stdout
    assert "added $300.00 from a.csv, and replaced $3,000.00 from both.csv. The month now holds $3,300.00." in said
    collect(write("c.csv", june(cost=1, account="C")))
    collecting.undo("history")
    assert "restored $3,000.00 from both.csv, and removed $300.00" in command("collect", "--undo").stdout
    assert total("history") == 6000
    collect("c.csv")
    assert total("history") == 6030


def test_a_history_of_version_1_takes_new_deliveries_and_can_be_undone_to():
    shutil.copytree(ROOT / "tests" / "history_v1", "history")
    collect(write("other.csv", june(account="other")))
    assert total("history") == 3030
    collect(write("restated.csv", [focus(day, 2) for day in days("2026-06-01", "2026-06-30")]))
    assert total("history") == 3060
    collecting.undo("history"), collecting.undo("history")
    assert total("history") == 30


def test_a_day_that_version_1_summed_is_replaced_by_the_same_hours():
    collect(write("hours.csv", hourly([1, 5, 9])))
    index = json.loads(Path("history/meterbook-history.json").read_text())
    part = Path("history", index["parts"][0]["file"])
    old_columns = "* EXCLUDE (delivery, hours, variant) REPLACE ('AWS' AS feed)"
    duckdb.execute(f"COPY (SELECT {old_columns} FROM read_parquet('{part}')) TO 'old.parquet'")
    index["parts"][0]["size"] = Path("old.parquet").replace(part).stat().st_size
    write("history/meterbook-history.json", json.dumps({"format_version": 1, "parts": index["parts"], "retired": []}))
    collect(write("hours.csv", hourly([1, 5, 9], cost=2)))
    assert total("history") == 6


def test_each_accounts_export_must_reach_the_months_end():
    may = [focus(day, 100, SubAccountId=name) for day in days("2026-05-01", "2026-05-31") for name in "AB"]
    paths = write("may.csv", may), write("a.csv", june()), write("b.csv", june(last=10, account="B"))
    collect(*paths)
    for inputs in (paths, ["history"]):
        book = meterbook.load(*inputs, month="2026-06")
        assert book.totals["provisional"]
        assert "11–30 June (AWS account B)" in book.overview().html
    # In one export, an account that stops was closed.
    whole = write("whole.csv", june() + june(last=10, account="B"))
    assert not meterbook.load("may.csv", whole, month="2026-06").totals["provisional"]
    assert not meterbook.load("may.csv", "a.csv", month="2026-06").totals["provisional"]


def test_a_snowflake_account_whose_metering_stops_makes_the_month_provisional():
    def hours(account, last):
        names = {"WAREHOUSE_NAME": "WH", "ACCOUNT_LOCATOR": account}
        return [{"START_TIME": f"{day} 02:00", "CREDITS_USED": 1, **names} for day in days("2026-06-01", last)]

    write("prod.csv", hours("PROD", "2026-06-30"))
    assert not meterbook.load("prod.csv", write("dev.csv", hours("DEV", "2026-06-29"))).totals["provisional"]
    book = meterbook.load("prod.csv", write("dev.csv", hours("DEV", "2026-06-10")))
    assert "11–30 June (Snowflake account DEV)" in book.overview().html


def random_deliveries(chance):
    """A bill cut up by account, service and days, with late rows, restatements and extracts that overlap."""
    pieces = [[(a, s, d, chance.randint(50, 99)) for a in "ABC" for s in ("vm", "disk") for d in range(1, 13)]]
    whole = pieces[0]
    for _ in range(chance.randint(1, 3)):
        rows, by = pieces.pop(chance.randrange(len(pieces))), chance.randrange(3)
        edge = chance.choice(rows)[by]
        pieces += filter(None, ([row for row in rows if (row[by] <= edge) == side] for side in (True, False)))
    if chance.random() < 0.5:
        chance.choice(pieces).append(("A", "late", chance.randint(1, 12), 1))
    truth = sum(row[3] for rows in pieces for row in rows)
    for _ in range(chance.randint(0, 2)):
        first, last, rise = chance.choice([1, 1, 4, 7]), chance.choice([7, 9, 12]), chance.choice([0, 1, 2])
        rows = chance.choice([whole, *pieces])
        if restated := [(a, s, d, cost + rise) for a, s, d, cost in rows if first <= d <= last]:
            pieces.append(restated)
            truth = None
    return pieces, truth


@pytest.mark.parametrize("seed", range(12))
def test_a_history_gives_what_its_files_give_or_the_collect_changed_nothing(seed):
    chance = random.Random(seed)
    pieces, truth = random_deliveries(chance)
    paths = [
        write(f"{number}.csv", [row for a, s, d, cost in rows for row in june(d, d, cost, a, s)])
        for number, rows in enumerate(pieces)
    ]
    chance.shuffle(paths)
    taken = []
    for path in paths:
        before = stored() if taken else None
        try:
            collect(path)
            taken.append(path)
        except InputError:
            assert truth is None
            assert stored() == before
    kept = total("history")
    assert kept == total("history", *taken)
    assert truth in (None, kept)
    try:
        assert kept == total(*taken)
    except InputError:
        # Only the order of collecting says which version is later. Each line must still count once, in one version.
        versions = {}
        for rows in (pieces[int(path.stem)] for path in taken):
            for *line, cost in rows:
                versions.setdefault(tuple(line), set()).add(cost)
        lines = meterbook.load("history").charges
        found = {(row.account, row.service, row.day.day): row.effective_cost for row in lines.itertuples()}
        assert found.keys() == versions.keys()
        assert all(cost in versions[line] for line, cost in found.items())

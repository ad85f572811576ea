"""The questions about spend hold for periods other than a month."""

from support import costs, write

from meterbook.dataset.loading import load_dataset
from meterbook.display.html import to_html
from meterbook.model.parameters import Parameters
from meterbook.questions import bridges, overview, owners, spend, unit_costs


def test_a_quarter_against_an_earlier_one_has_its_own_figures_and_never_says_month():
    rows = costs("2026-01-01", "2026-06-30", "etl", 10, team="data")
    rows += costs("2026-07-01", "2026-09-30", "etl", 15, team="data")
    rows += costs("2026-01-01", "2026-03-31", "old", 1, team="ml")
    rows += costs("2026-08-01", "2026-09-30", "new", 2, team="ml")
    orders = [{"date": f"2026-{month:02}-01", "unit": "order", "quantity": 100} for month in range(1, 10)]
    inputs = [str(write("costs.csv", rows)), str(write("orders.csv", orders))]
    data = load_dataset(
        Parameters(inputs=inputs, budget=500, budgets={"data": 400}, period="2026-Q3", against="2026-Q1")
    )
    screen, groups, bridge = overview.attribution(data), spend.section(data), bridges.change(data)

    assert screen.summary["title"] == "Q3 2026 against Q1 2026: $1,502, up $512; etl explains it"
    assert groups.tables["attribution"][["name", "previous", "current"]].values.tolist() == [
        ["etl", 900, 1380], ["new", 0, 122], ["old", 90, 0],
    ]  # fmt: skip
    assert {row.step: row.amount for row in bridge.tables["bridge"].itertuples() if row.amount} == {
        "previous": 990, "day count": 20, "volume or price": 460, "new": 122, "gone": -90, "current": 1502,
    }  # fmt: skip
    assert "of $1,500" in to_html(screen.blocks)
    assert [(f.headline, f.monthly_cost) for f in owners.findings(data)] == [
        ("data is $180 over its budget of $1,200", 60)
    ]
    per_order = unit_costs.section(data).tables["unit_costs"]
    assert per_order[["quantity", "cost", "previous_unit_cost"]].values.tolist() == [[300, 1502, 3.3]]
    for section in (screen, groups, bridge):
        assert "month" not in repr(section.blocks).lower()

"""What will be spent, and how good have such forecasts been?"""

from decimal import Decimal
from statistics import median

import pandas as pd

from meterbook.analysis.outlook import Estimate, SpendOutlook
from meterbook.dataset import spending
from meterbook.dataset.dataset import Dataset, once
from meterbook.display import words
from meterbook.display.blocks import Block, Section, Stat, Stats, Text, absent, number_field, table_of, text_field
from meterbook.display.words import Money
from meterbook.model.money import cents
from meterbook.model.periods import Month

METHOD = (
    "Each pipeline and service continues at its latest level, without past spikes or what has stopped. "
    "Any steady growth or decline goes on, and so do charges that came on about the same day in two months running. "
    "The range is sized to hold four in five of this method's errors on the bill's own past, "
    "one-off fees aside, and is wider where that past is short."
)


@once
def _outlook(data: Dataset) -> SpendOutlook | None:
    history = spending.history(data)
    return history.outlook(data.scope.month) if history else None


def nearest(data: Dataset) -> Stat | None:
    """The outlook for the first month that is not over."""
    outlook = _outlook(data)
    return _stat(outlook.nearest, Money.of(data.scope)) if outlook else None


@once
def section(data: Dataset) -> Section:
    """Spend to the end of the month and the year, and the record of such forecasts."""
    outlook, money = _outlook(data), Money.of(data.scope)
    if not outlook:
        return absent("Too little history for a forecast. Add at least a week of fully priced daily costs.")
    estimates = {"month_end": outlook.month_end, "next_month": outlook.next_month, "year_end": outlook.year_end}
    given = {name: estimate for name, estimate in estimates.items() if estimate}
    headline = f"{outlook.nearest.first_day:%B} is on course to cost about {money.about(outlook.nearest.amount)}."
    stats = {(e.first_day, e.last_day): _stat(e, money) for e in given.values()}
    blocks: list[Block] = [Text(headline, "lead"), Stats(list(stats.values()))]
    record = pd.DataFrame(
        [(str(t.month), *_figures(t.estimate).values(), cents(t.actual), t.is_within) for t in outlook.record],
        columns=["month", "forecast", "low", "high", "actual", "within_range"],
    )
    if errors := [trial.error for trial in outlook.record if trial.error is not None]:
        held = f"the range held in {record.within_range.sum()} of {words.count(len(record), 'past month')}"
        fields = [
            text_field("Month", "month", lambda month: Month.parse(month).title),
            number_field("Forecast", "forecast", money.rough),
            number_field("Outcome", "actual", money.rough),
            text_field("In range", "within_range", lambda within: "Yes" if within else "No"),
        ]
        blocks.append(Text(f"Forecasts were typically {words.percent(median(errors))} off, and {held}", "heading"))
        blocks.append(table_of(record[::-1], fields, most=len(record)))
    rows = [
        {"period": name, "first_day": e.first_day, "last_day": e.last_day, **_figures(e)} for name, e in given.items()
    ]
    return Section(
        [*blocks, Text(METHOD, "method")],
        summary={"outlook": {name: _figures(estimate) for name, estimate in given.items()}},
        tables={"outlook": pd.DataFrame(rows), "outlook_record": record},
    )


def _stat(estimate: Estimate, money: Money) -> Stat:
    first = Month.of(estimate.first_day)
    label = f"Outlook for {first.name}"
    if estimate.last_day not in first:
        label = f"Outlook for {first.year}" + (f", from {first.name}" if first.number > 1 else "")
    likely = f"likely {money.about(estimate.low)} to {money.about(estimate.high)}"
    return Stat(label, money.about(estimate.amount), likely)


def _figures(estimate: Estimate) -> dict[str, Decimal]:
    return {"forecast": cents(estimate.amount), "low": cents(estimate.low), "high": cents(estimate.high)}

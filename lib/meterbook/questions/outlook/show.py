"""Where spend is heading, and how good such forecasts have been."""

from decimal import Decimal
from statistics import median

import pandas as pd

from meterbook.analysis.outlook import Estimate, SpendOutlook
from meterbook.display import words
from meterbook.display.blocks import Block, Section, Stat, Stats, Text, number_field, table_of, text_field
from meterbook.display.words import Money
from meterbook.model.money import cents
from meterbook.model.periods import Month
from meterbook.model.scope import Scope

METHOD = (
    "The last four weeks' cost by weekday, carried forward. The range holds four in five of the method's "
    "errors on this bill's own past; with a short history it is wider."
)


def stat(estimate: Estimate, scope: Scope) -> Stat:
    first = Month.of(estimate.first_day)
    label = f"Outlook for {first.name}"
    if Month.of(estimate.last_day) != first:
        label = f"Outlook for {first.year}" + (f", from {first.name}" if first.number > 1 else "")
    span = f"{Money.of(scope).about(estimate.low)} to {Money.of(scope).about(estimate.high)}"
    return Stat(label, Money.of(scope).about(estimate.amount), f"likely {span}")


def budget_stat(spent: Decimal, budget: Decimal, scope: Scope, is_complete: bool) -> Stat:
    if not is_complete:
        return Stat(
            "Budget", Money.of(scope).rough(budget), f"{words.percent(spent / budget if budget else None)} used so far"
        )
    return Stat("Against budget", Money.of(scope).signed(spent - budget), f"of {Money.of(scope).rough(budget)}")


def section(outlook: SpendOutlook, scope: Scope) -> Section:
    estimates = {"month_end": outlook.month_end, "next_month": outlook.next_month, "year_end": outlook.year_end}
    given = {name: estimate for name, estimate in estimates.items() if estimate}
    nearest = outlook.month_end or outlook.next_month
    headline = (
        f"At today's rate, {Month.of(nearest.first_day).name} will cost about {Money.of(scope).about(nearest.amount)}."
    )
    stats = {(e.first_day, e.last_day): stat(e, scope) for e in given.values()}
    blocks: list[Block] = [Text(headline, "lead"), Stats(list(stats.values()))]
    record = pd.DataFrame(
        [(str(t.month), *_figures(t.estimate), cents(t.actual), t.is_within) for t in outlook.record],
        columns=["month", "forecast", "low", "high", "actual", "within_range"],
    )
    if errors := [trial.error for trial in outlook.record if trial.error is not None]:
        held = f"The range held in {record.within_range.sum()} of {words.count(len(record), 'past month')}"
        fields = [
            text_field("Month", "month", lambda month: Month.parse(month).title),
            number_field("Forecast", "forecast", Money.of(scope).rough),
            number_field("Outcome", "actual", Money.of(scope).rough),
            text_field("In range", "within_range", lambda within: "Yes" if within else "No"),
        ]
        blocks += [
            Text(f"{held}, with a typical error of {words.percent(median(errors))}", "heading"),
            table_of(record[::-1].head(6), fields, 6),
        ]
    rows = [(name, e.first_day, e.last_day, *_figures(e)) for name, e in given.items()]
    table = pd.DataFrame(rows, columns=["period", "first_day", "last_day", "forecast", "low", "high"])
    summary = {name: dict(zip(("forecast", "low", "high"), _figures(e), strict=True)) for name, e in given.items()}
    return Section(
        [*blocks, Text(METHOD, "method")], {"outlook": summary}, {"outlook": table, "outlook_record": record}
    )


def _figures(estimate: Estimate) -> list[Decimal]:
    return [cents(amount) for amount in (estimate.amount, estimate.low, estimate.high)]

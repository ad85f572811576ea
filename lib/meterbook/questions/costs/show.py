"""A breakdown and a trend, in words, tables and charts."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from meterbook.dataset.trust import Trust
from meterbook.display import charts, words
from meterbook.display.blocks import Block, Chart, Column, Section, Table, Text, words_column
from meterbook.display.spending import dimension, filter_words, heading, plural, unassigned
from meterbook.display.trust import compared_part, warning
from meterbook.display.words import Money
from meterbook.model.dimensions import TIME_UNITS
from meterbook.model.period_names import parse_period
from meterbook.model.scope import Scope
from meterbook.questions.costs.compute import AMOUNTS, Breakdown

SHOWN_ROWS, SHOWN_TIMES, SHOWN_BARS, SHOWN_SERIES = 20, 62, 8, 4
PRINTED_ROWS = 100
NEARLY_ALL = 0.99
REST = "Everything else"
PALETTE = (charts.BLUE, charts.ORANGE, charts.SKY, charts.GREEN)


def breakdown(found: Breakdown, scope: Scope, trust: Trust) -> Section:
    tables = {"breakdown": found.rows}
    if found.rows.empty:
        return Section([Text(f"Nothing was spent {scope.period.during}.", "lead")], tables=tables)
    first = found.summed_by(found.by[0]) if len(found.by) > 1 else found
    blocks: list[Block] = [Text(_conclusion(first, scope), "lead")]
    blocks += [_chart_over_time(found, scope) if found.time_unit else _bars(first, scope), table(first, scope, trust)]
    if first is not found:
        blocks += [Text(f"By {_levels(found)}", "heading"), table(found, scope, trust)]
    method = "These are effective costs: commitments are spread over the usage they cover, and charges count when used."
    blocks.append(Text(" ".join([method, *comparison(found, scope, trust)]), "method"))
    return Section(blocks, tables=tables)


def caption(found: Breakdown, scope: Scope) -> str:
    """What a table without a page is of."""
    whose = f" of {scope.team}" if scope.team else ""
    where = f", where {filter_words(scope)}" if scope.where else ""
    return f"Effective cost{whose} by {_levels(found)} in {scope.period.title}{where}"


def _levels(found: Breakdown) -> str:
    return words.listed([dimension(name) for name in found.by])


def comparison(found: Breakdown, scope: Scope, trust: Trust) -> list[str]:
    """Sentences on how far the two periods can be compared."""
    period, against, sentences = scope.period, scope.against, [warning(trust, found.is_comparable)]
    if not found.is_comparable:
        sentences.append(f"There is no data to compare for {against.title}.")
    elif found.time_unit:
        sentences.append(f"Each {found.time_unit} stands beside the same part of {against.name}.")
    if found.is_comparable and trust.is_daily and trust.is_compared_whole and period.length != against.length:
        money, totals = Money.of(scope), found.rows[AMOUNTS].sum()
        now, before = money.rough(totals.current / period.length), money.rough(totals.previous / against.length)
        sentences.append(
            f"The two differ in length, at {period.length:,} and {words.count(against.length, 'day')}: "
            f"a day cost {now} {period.during}, and {before} {against.during}."
        )
    return [sentence for sentence in sentences if sentence]


def table(found: Breakdown, scope: Scope, trust: Trust, most: int | None = None) -> Table:
    """The rows that matter most, one for all the others, and the total."""
    money, rows = Money.of(scope), found.rows
    most = most or (SHOWN_TIMES if found.by == [found.time_unit] else SHOWN_ROWS)
    shown = rows
    if len(rows) > most + 1:  # A row that is gone is as notable as one that costs much.
        shown = rows.loc[rows.index.isin(rows[["previous", "current"]].abs().max(axis=1).nlargest(most).index)]

    if len(found.by) > 1 and not found.time_unit:  # Each group's rows stand together, the costliest group first.
        group_costs = shown.groupby(found.by[0], dropna=False).current.transform("sum")
        shown = shown.assign(cost=group_costs).sort_values(["cost", found.by[0]], ascending=False, kind="stable")
        shown = shown.drop(columns="cost")

    def amounts(previous: float, current: float, change: float) -> list[str]:
        if not found.is_comparable:
            return [money.exact(current)]
        if pd.isna(change):
            return [words.UNKNOWN, money.exact(current), words.UNKNOWN]
        return [money.exact(previous), money.exact(current), money.signed(change)]

    blank = [""] * (len(found.by) - 1)
    totals = rows[AMOUNTS].sum(min_count=1)
    cells = [[*_names(found.by, row, scope), *amounts(*row[-3:])] for row in shown.itertuples(index=False, name=None)]
    if others := len(rows) - len(shown):
        cells.append(
            [f"{others:,} others", *blank, *amounts(*rows[AMOUNTS].drop(shown.index).sum(min_count=1).round(2))]
        )
    columns = [*(words_column(heading(name)) for name in found.by), Column(scope.period.name)]
    if found.is_comparable:
        before = Column(scope.against.name + compared_part(trust), minor=True)
        columns = [*columns[:-1], before, columns[-1], Column("Change", minor=len(found.by) > 1)]
    return Table(columns, cells, ["Total", *blank, *amounts(*totals.round(2))])


def _names(by: Sequence[str], row: Sequence[Any], scope: Scope) -> list[str]:
    def name(level: str, value: Any) -> str:
        if level in TIME_UNITS:
            return f"Further days of {scope.against.name}" if pd.isna(value) else _time_name(value, scope)
        return unassigned(level) if pd.isna(value) else value

    return [name(level, value) for level, value in zip(by, row, strict=False)]


def _time_name(label: str, scope: Scope) -> str:
    """A day, week or month. A week names only its days in the period."""
    time, period = parse_period(label), scope.period
    if time.first_day < period.first_day or time.last_day > period.last_day:
        time = parse_period(f"{max(time.first_day, period.first_day)}..{min(time.last_day, period.last_day)}")
    return time.name if period.first_day.year == period.last_day.year else time.title


def _conclusion(found: Breakdown, scope: Scope) -> str:
    money, rows, level = Money.of(scope), found.rows, found.by[0]
    if found.time_unit:
        rows = rows.dropna(subset=level)
    total = round(rows.current.sum(), 2)
    if not total:
        return f"Nothing was spent {scope.period.during}."
    largest = rows.loc[rows.current.idxmax()]
    [name] = _names(found.by, largest.tolist(), scope)
    if (rows.current != 0).sum() == 1:
        return f"All of the {money.rough(total)} {scope.period.during} is under {name}."
    text = f"The largest part of the {money.rough(total)} is {name}, at {money.rough(largest.current)}."
    if not found.is_comparable or found.time_unit or scope.is_unequal or not rows.change.any():
        return text
    mover = rows.loc[rows.change.abs().idxmax()]
    [moved] = _names(found.by, mover.tolist(), scope)
    change = f"{'a rise' if mover.change > 0 else 'a fall'} of {money.rough(abs(mover.change))}"
    if moved == name:
        return f"{text} It also changed the most, with {change}."
    return f"{text} The largest change is {change}, in {moved}."


def _bars(found: Breakdown, scope: Scope) -> Chart:
    top, level = found.rows.head(SHOWN_BARS), found.by[0]
    names = [_names(found.by, row, scope)[0] for row in top.itertuples(index=False, name=None)]
    labels = [Money.of(scope).rough(cost) for cost in top.current]
    title = f"Cost by {dimension(level)} {scope.period.during}"
    if 0 < top.current.sum() < NEARLY_ALL * (total := found.rows.current.sum()):
        title = (
            f"The {len(top)} costliest {plural(level)} make up {words.percent(top.current.sum() / total)} of the cost"
        )
    alt = f"Bar chart. {title}: " + "; ".join(f"{name} {label}" for name, label in zip(names, labels, strict=True))
    return Chart(title, alt, partial(charts.ranked_bars, names, top.current.tolist(), labels, are_changes=False))


def _chart_over_time(found: Breakdown, scope: Scope) -> Chart:
    unit = str(found.time_unit)
    rows = found.rows.dropna(subset=unit)
    level = next((name for name in found.by if name != unit), None)
    names = rows[level] if level else pd.Series(None, rows.index, dtype=object)
    costliest = rows.current.groupby(names).sum().nlargest(SHOWN_SERIES).index
    days = {label: pd.Timestamp(parse_period(label).first_day) for label in rows[unit].unique()}
    series = pd.DataFrame(
        {"day": rows[unit].map(days), "name": names.where(names.isin(costliest)), "cost": rows.current}
    )
    series = series.groupby(["day", "name"], dropna=False).cost.sum().reset_index()
    title = f"Cost by {unit}" + (f" and {dimension(level)}" if level else "")
    return _stacked(title, series, list(costliest), unit, scope)


def trend(series: pd.DataFrame, level: str, unit: str, scope: Scope) -> Section:
    """`series` has the cost by day and name, where a day opens a `unit` of time."""
    totals = series.groupby("day").cost.sum()
    if totals.empty:
        return Section([Text(f"Nothing was spent {scope.period.during}.", "lead")])
    peak, style = totals.idxmax(), "%Y-%m" if unit == "month" else "%Y-%m-%d"
    title = (
        f"The costliest {unit} was {parse_period(f'{peak:{style}}').title}, at {Money.of(scope).rough(totals[peak])}"
    )
    if len(totals) > 2:
        title += f"; a typical one cost {Money.of(scope).rough(totals.median())}"
    chart = _stacked(title, series, list(series.name.dropna().unique()), unit, scope)
    note = f"Each bar is a {unit}, and the colours are the costliest {plural(level)}."
    if unit == "month" and scope.as_of < scope.period.last_month.last_day:
        note += f" The bar for {scope.as_of:%B} ends on {words.day(scope.as_of)}."
    rows = pd.DataFrame({unit: series.day.dt.strftime(style), level: series.name.fillna(REST), "cost": series.cost})
    return Section([chart, Text(note, "method")], tables={"trend": rows})


def _stacked(title: str, series: pd.DataFrame, names: list[str], unit: str, scope: Scope) -> Chart:
    palette = list(PALETTE[: len(names)])
    if series.name.isna().any():
        names, palette = [*names, REST], [*palette, charts.GREY]
    frame = series.assign(name=series.name.astype(object).fillna(REST))
    draw = partial(charts.stacked_days, frame, names, palette, Money.of(scope), unit=unit)
    return Chart(title, f"Bar chart of cost by {unit}. {title}.", draw)

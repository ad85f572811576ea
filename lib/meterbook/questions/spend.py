"""Who spent what?"""

import pandas as pd

from meterbook.analysis.attribution import Attribution, Line
from meterbook.dataset import spending
from meterbook.dataset.dataset import Dataset, once
from meterbook.display import basis, trust, words
from meterbook.display.blocks import Block, Chart, Column, Section, Table, Text, absent, words_column
from meterbook.display.charts import ranked_bars
from meterbook.display.spending import heading, name_of, no_bill, plural
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.money import ZERO
from meterbook.model.scope import Scope

SHOWN_LINES = 12
SHOWN_BARS = 8


@once
def section(data: Dataset) -> Section:
    """Who spent what, against the period before."""
    result, scope = spending.attribution(data), data.scope
    if not result:
        alerts = trust.alerts(data.trust)
        return absent(" ".join(alerts)) if alerts else no_bill(scope)
    blocks: list[Block] = [Text(_conclusion(result, scope, spending.owned_share(data, data.scope.period)), "lead")]
    movers = [line for line in result.lines if line.change][:SHOWN_BARS]
    if len(movers) > 1 and not scope.is_unequal:
        blocks.append(_chart(movers, result.by, scope))
    method = "Effective cost: commitments are spread over the usage they cover, and charges count when used."
    if data.trust.like_for_like and result.total.change is not None:
        method += f" The change compares only the days that both {scope.noun}s have."
    elif scope.is_unequal and result.total.change is not None:
        method += f" The change is between totals of {scope.period.length:,} and {scope.against.length:,} days."
    blocks += [_table(result, scope, trust.compared_part(data.trust)), Text(method, "method")]
    tables, findings = {"attribution": _frame(result)}, []
    if data.unpriced:
        warning = basis.unpriced(data.unpriced, scope)
        blocks.append(Text(warning, "warning"))
        findings.append(Finding("unpriced", "Databricks", warning))
        if not scope.team:
            tables["unpriced"] = pd.DataFrame(data.unpriced)
    return Section(blocks, tables=tables, findings=findings)


def _frame(result: Attribution) -> pd.DataFrame:
    rows = [
        (name_of(line, result.by), line.previous, line.current, line.change, line.compared, line.owner)
        for line in result.lines
    ]
    return pd.DataFrame(rows, columns=["name", "previous", "current", "change", "compared", "owner"], dtype=object)


def _moved(line: Line, scope: Scope) -> str:
    """What happened to a line, to follow its name."""
    money, change = Money.of(scope), line.change or ZERO
    if line.is_gone and change < 0:
        return f"disappeared, a fall of {money.exact(-change)}"
    if line.is_new:
        return f"is new, at {money.exact(change)}"
    return f"{'rose' if change > 0 else 'fell'} by {money.exact(abs(change))}"


def _conclusion(result: Attribution, scope: Scope, owned_share: float | None) -> str:
    first = result.lines[0]
    name, cost = name_of(first, result.by), Money.of(scope).exact(first.current)
    if scope.is_unequal:  # The largest change would only be the largest cost, over more or fewer days.
        dearest = max(result.lines, key=lambda line: line.current)
        text = f"{name_of(dearest, result.by)} cost the most, at {Money.of(scope).exact(dearest.current)}."
    elif len(result.lines) == 1:
        text = f"{name} {_moved(first, scope)}." if first.change else f"{name} cost {cost}."
    elif first.change:
        groups = f"the {plural(result.by)} of {scope.team}" if scope.team else f"all {plural(result.by)}"
        text = f"Of {groups}, {name} changed most: it {_moved(first, scope)}."
    else:
        text = f"{name} cost the most, at {cost}."
    if owned_share is not None and owned_share < 1 and result.by != "team":
        text += f" Spend without an owner: {words.percent(1 - owned_share)}."
    return text


def _chart(movers: list[Line], by: str, scope: Scope) -> Chart:
    names = [name_of(line, by) for line in movers]
    changes = [float(line.change or 0) for line in movers]
    labels = [("+" if change > 0 else "") + Money.of(scope).rough(change) for change in changes]
    lead = abs(changes[0] / changes[1])
    verdict = f"{words.times(lead)} as much as" if lead >= 1.5 else "a little more than"
    alt = f"Bar chart of the change since {scope.against.name}: "
    alt += "; ".join(f"{name} {label}" for name, label in zip(names, labels, strict=True))
    title = f"{names[0]} moved {verdict if lead > 1 else 'as much as'} {names[1]}, the next"
    return Chart(title, alt, lambda width: ranked_bars(names, changes, labels, width))


def _teams(line: Line) -> str:
    """A line's owner, or how many share it."""
    named = [team for team in line.teams if team]
    if len(named) > 1:
        return words.count(len(named), "team")
    return line.owner or (f"Partly {named[0]}" if named else "")


def _table(result: Attribution, scope: Scope, compared_part: str) -> Table:
    money, total, comparable = Money.of(scope), result.total, result.total.change is not None
    lines = [line for line in result.lines if line.current or line.previous] or result.lines
    rest = [line for line in lines[SHOWN_LINES:] if line.name is not None]
    if len(rest) > 1:
        now, before, like = (
            sum((getattr(line, a) or ZERO for line in rest), ZERO) for a in ("current", "previous", "compared")
        )
        lines = [line for i, line in enumerate(lines) if i < SHOWN_LINES or line.name is None]
        lines.append(Line(f"{len(rest):,} others", (), now, before, like))
    columns = [
        (words_column(heading(result.by)), True),
        (words_column("Owner", minor=True), result.shows_owners and any(map(_teams, lines))),
        (Column(scope.against.name + compared_part, minor=True), comparable),
        (Column(scope.period.name + compared_part, minor=True), comparable and total.compared != total.current),
        (Column(scope.period.name), True),
        (Column("Change"), comparable),
    ]

    def cells(name: str, line: Line) -> list[str]:
        amounts = map(money.exact, (line.previous, line.compared, line.current))
        every = [name, _teams(line), *amounts, money.signed(line.change)]
        return [cell for cell, (_, is_shown) in zip(every, columns, strict=True) if is_shown]

    rows = [cells(name_of(line, result.by), line) for line in lines]
    return Table([column for column, is_shown in columns if is_shown], rows, cells("Total", total))

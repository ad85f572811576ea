"""Who spent what."""

from collections.abc import Sequence
from decimal import Decimal

import pandas as pd

from meterbook.analysis.attribution import Attribution, Line
from meterbook.display import basis, words
from meterbook.display.blocks import Block, Chart, Column, Section, Table, Text, words_column
from meterbook.display.charts import ranked_bars
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.money import ZERO
from meterbook.model.prices import Unpriced
from meterbook.model.scope import Scope

SHOWN_LINES = 12
SHOWN_BARS = 8


def noun(by: str) -> str:
    return f"{by[4:]} tag" if by.startswith("tag:") else by


def unassigned(by: str) -> str:
    return "(unowned)" if by == "team" else f"(no {noun(by)})"


def name_of(line: Line, by: str) -> str:
    return line.name or " ".join(filter(None, [line.service, unassigned(by)]))


def _teams(line: Line) -> str:
    """For a table's cell: the owner, or how many share it."""
    named = [team for team in line.teams if team]
    if len(named) > 1:
        return words.count(len(named), "team")
    return line.owner or (f"Partly {named[0]}" if named else "")


def whose(line: Line, result: Attribution) -> str:
    """A sentence on who owns the line, where that says anything."""
    named = [team for team in line.teams if team]
    if not result.shows_owners:
        return ""
    if line.owner or not named:
        return f"Owner: {line.owner}." if named else "No team."
    if len(named) == 1:
        return f"Part of it belongs to {named[0]}, and the rest has no owner."
    rest = ", and part of it has no owner" if None in line.teams else ""
    return f"{len(named):,} teams share it{rest}."


def moved(line: Line, scope: Scope) -> str:
    """What happened to a line, to follow its name."""
    amount = Money.of(scope).exact(abs(line.change or ZERO))
    if line.is_gone and (line.change or 0) < 0:
        return f"disappeared, a fall of {amount}"
    return (
        f"is new, at {Money.of(scope).exact(line.change)}"
        if line.is_new
        else f"{'rose' if (line.change or 0) > 0 else 'fell'} by {amount}"
    )


def explanation(result: Attribution) -> str | None:
    """The clause that says how far the largest cause accounts for the whole change."""
    change = result.total.change
    cause = next((line for line in result.causes if change and (line.change or 0) * change > 0), None)
    if not change or not cause or not cause.change:
        return None
    name, share = words.shortened(cause.name or cause.service or "unassigned cost", 48), cause.change / change
    movement = "rise" if change > 0 else "fall"
    subject = f"the disappearance of {name}" if cause.is_gone else name
    if share > Decimal("1.25"):
        return f"{subject} explains it, partly offset elsewhere"
    if share >= Decimal("0.9"):
        return f"{subject} explains it"
    if share > Decimal("0.5"):
        return f"{subject} explains most of the {movement}"
    return f"{subject} is the largest part of the {movement}"


def findings(result: Attribution, scope: Scope) -> list[Finding]:
    found = []
    for line in result.causes:
        name = name_of(line, result.by)
        found.append(Finding("change", name, f"{name} {moved(line, scope)}", line.owner, monthly_cost=line.change))
    return found


def table(result: Attribution) -> pd.DataFrame:
    rows = [
        (name_of(line, result.by), line.previous, line.current, line.change, line.compared, line.owner)
        for line in result.lines
    ]
    return pd.DataFrame(rows, columns=["name", "previous", "current", "change", "compared", "owner"], dtype=object)


def section(result: Attribution, scope: Scope, like_for_like: bool, owned_share: float | None) -> Section:
    blocks: list[Block] = [Text(_conclusion(result, scope, owned_share), "lead")]
    movers = [line for line in result.lines if line.change][:SHOWN_BARS]
    if len(movers) > 1:
        blocks.append(_chart(movers, result.by, scope))
    method = "Effective cost: commitments are spread over the usage they cover, and charges count when used."
    if like_for_like and result.total.change is not None:
        method += " The change compares only the days that both months have."
    blocks += [_table(result, scope, like_for_like), Text(method, "method")]
    return Section(blocks, tables={"attribution": table(result)}, findings=findings(result, scope))


def with_unpriced(section: Section, unpriced: Sequence[Unpriced], scope: Scope) -> Section:
    if not unpriced:
        return section
    warning = basis.unpriced(unpriced, scope)
    table = {} if scope.team else {"unpriced": pd.DataFrame(unpriced)}
    findings = [*section.findings, Finding("unpriced", "Databricks", warning)]
    return Section([*section.blocks, Text(warning, "warning")], {}, {**section.tables, **table}, findings)


def _conclusion(result: Attribution, scope: Scope, owned_share: float | None) -> str:
    first = result.lines[0]
    name = name_of(first, result.by)
    if len(result.lines) == 1:
        text = (
            f"{name} {moved(first, scope)}." if first.change else f"{name} cost {Money.of(scope).exact(first.current)}."
        )
    elif first.change:
        groups = f"the {noun(result.by)}s of {scope.team}" if scope.team else f"all {noun(result.by)}s"
        text = f"Of {groups}, {name} changed most: it {moved(first, scope)}."
    else:
        text = f"{name} cost the most, at {Money.of(scope).exact(first.current)}."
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


def _table(result: Attribution, scope: Scope, like_for_like: bool) -> Table:
    money, comparable = Money.of(scope), result.total.change is not None
    lines = [line for line in result.lines if line.current or line.previous] or result.lines
    shown = [line for i, line in enumerate(lines) if i < SHOWN_LINES or line.name is None]
    rest = [line for line in lines[SHOWN_LINES:] if line.name is not None]
    if len(rest) == 1:
        shown, rest = lines, []
    if rest:
        now, before, like = (
            sum((getattr(line, a) or ZERO for line in rest), ZERO) for a in ("current", "previous", "compared")
        )
        shown.append(Line(f"{len(rest):,} others", (), now, before, like))
    has_owners = result.shows_owners and any(_teams(line) for line in shown)
    same_days = ", same days" if like_for_like else ""
    columns = [
        (words_column(noun(result.by).capitalize()), True),
        (words_column("Owner", minor=True), has_owners),
        (Column(scope.against.name + same_days, minor=True), comparable),
        (
            Column(scope.period.name + same_days, minor=True),
            comparable and result.total.compared != result.total.current,
        ),
        (Column(scope.period.name), True),
        (Column("Change"), comparable),
    ]

    def cells(name: str, line: Line) -> list[str]:
        amounts = map(money.exact, (line.previous, line.compared, line.current))
        every = [name, _teams(line), *amounts, money.signed(line.change)]
        return [cell for cell, (_, is_shown) in zip(every, columns, strict=True) if is_shown]

    rows = [cells(name_of(line, result.by), line) for line in shown]
    return Table([column for column, is_shown in columns if is_shown], rows, cells("Total", result.total))

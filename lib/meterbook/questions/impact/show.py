"""A change's impact, as a Markdown comment for its pull request."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from meterbook.display import words
from meterbook.questions.impact.compute import GATED_RISE, TYPICAL_RUNS, Impact, runs_per_year

LABEL = "cost-reviewed"


def as_text(name: str) -> str:
    """Markdown that shows a name and does nothing else: no link, mention or markup."""
    text = " ".join(name.split())
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def comment(impact: Impact, money: words.Money, cost_basis: str, tib_price: Decimal | None) -> str:
    before, after, rise, runs = impact.before, impact.after, impact.rise, impact.runs
    measure = "cost" if before.cost is not None and after.cost is not None else "work"
    size = "from nothing" if rise == float("inf") else f"by {words.percent(abs(rise))}"
    headline = f"{measure} {'rises' if rise > 0 else 'falls'} {size}" if rise else f"{measure} is unchanged"
    verdict = f"This is within the {GATED_RISE:.0%} that needs no review."
    if impact.needs_review:
        state = "waits for someone to add" if impact.is_held else "has"
        verdict = f"This is over {GATED_RISE:.0%}, and {state} the `{LABEL}` label."
    notes = [f"Before is the median of the last {words.count(min(len(runs), TYPICAL_RUNS), 'successful run')}."]
    if per_year := runs_per_year(runs):
        notes.append(f"A year is {words.number(per_year)} runs.")
    if impact.proposal.stated.seconds is None and after.seconds is not None:
        notes.append("The duration assumes that the work divides evenly among the machines.")
    if runs.cost.notna().any():
        notes.append(cost_basis)
    elif after.cost is not None:
        notes.append(f"Costs are estimates, at {money.price(tib_price)} a TiB.")
    rows = [["", "Before", "After", "Change"], [":--", "--:", "--:", "--:"], *_rows(impact, per_year, money)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    paragraphs = [f"### {as_text(runs.pipeline.iloc[-1])}: {headline}", table, verdict, " ".join(notes)]
    return "\n\n".join(paragraphs).replace("\N{NO-BREAK SPACE}", " ")


def _rows(impact: Impact, per_year: float | None, money: words.Money) -> list[list[str]]:
    before, after = impact.before, impact.after
    rows = [
        _row("Bytes read", before.bytes, after.bytes, words.size),
        _row("Node-hours", before.node_hours, after.node_hours, _node_hours),
        _row("Duration", before.seconds, after.seconds, _duration),
        _row("Cost per run", before.cost, after.cost, money.price),
    ]
    if per_year and before.cost is not None and after.cost is not None:
        rows.append(_row("Cost per year", before.cost * per_year, after.cost * per_year, money.exact))
    if impact.outlooks:
        was, now = impact.outlooks
        moved = ""
        if was.breach_date and now.breach_date and (days := (now.breach_date - was.breach_date).days):
            moved = f"{words.count(abs(days), 'day')} {'sooner' if days < 0 else 'later'}"
        rows.append(_row("Margin", was.margin_minutes, now.margin_minutes, words.minutes))
        chances = [words.chance(outlook.chance_365_days) for outlook in (was, now)]
        rows.append(["Chance that it runs out within a year", *chances, ""])
        rows.append(["Margin runs out", *(words.runs_out(o.status, o.breach_date) for o in (was, now)), moved])
    return [row for row in rows if row]


def _row(label: str, was: float | None, now: float | None, show: Callable[[Any], str]) -> list[str]:
    if now is None:
        return []
    if was is None:
        return [label, words.UNKNOWN, show(now), ""]
    change = "none" if show(now) == show(was) else f"{'+' if now > was else '−'}{show(abs(now - was))}"
    return [label, show(was), show(now), change]


def _node_hours(value: float) -> str:
    return f"{value:,.1f}".removesuffix(".0") if value >= 1 else words.number(value)


def _duration(seconds: float) -> str:
    return words.duration(seconds / 3600) if seconds >= 120 else f"{seconds:.0f} s"

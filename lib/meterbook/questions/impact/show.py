"""A change's impact, as a Markdown comment for its pull request."""

import re
from collections.abc import Callable
from typing import Any

from meterbook.analysis.erosion import Outlook
from meterbook.display import words
from meterbook.display.words import size
from meterbook.questions.impact.compute import GATED_RISE, RunCost
from meterbook.questions.margin import show as margin

LABEL = "cost-reviewed"


def as_text(name: str) -> str:
    """Markdown that shows a name and does nothing else: no link, mention or markup."""
    text = " ".join(name.split())
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def comment(
    pipeline: str,
    before: RunCost,
    after: RunCost,
    rise: float,
    runs_per_year: float | None,
    outlooks: tuple[Outlook, Outlook] | None,
    money: words.Money,
    is_reviewed: bool,
    notes: list[str],
) -> str:
    rows = []

    def add(label: str, was: float | None, now: float | None, show: Callable[[Any], str]) -> None:
        if now is not None:
            change = (
                ""
                if was is None
                else "none"
                if show(now) == show(was)
                else f"{'+' if now > was else '−'}{show(abs(now - was))}"
            )
            rows.append([label, words.UNKNOWN if was is None else show(was), show(now), change])

    add("Bytes read", before.bytes, after.bytes, size)
    add(
        "Node-hours",
        before.node_hours,
        after.node_hours,
        lambda value: f"{value:,.1f}".removesuffix(".0") if value >= 1 else words.number(value),
    )
    add("Duration", before.seconds, after.seconds, lambda s: words.duration(s / 3600) if s >= 120 else f"{s:.0f} s")
    add("Cost per run", before.cost, after.cost, money.price)
    if runs_per_year and before.cost is not None and after.cost is not None:
        add("Cost per year", before.cost * runs_per_year, after.cost * runs_per_year, money.exact)
    if outlooks:
        add("Margin", outlooks[0].margin_minutes, outlooks[1].margin_minutes, words.minutes)
        dates = [
            words.short_day(o.breach_date) if o.status == "eroding" and o.breach_date else margin.without_date(o.status)
            for o in outlooks
        ]
        was, now = (outlook.breach_date for outlook in outlooks)
        moved = (
            f"{words.count(abs((now - was).days), 'day')} {'sooner' if now < was else 'later'}"
            if was and now and was != now
            else ""
        )
        rows.append(["Margin runs out", *dates, moved])
    measure = "cost" if before.cost is not None and after.cost is not None else "work"
    size_of = "from nothing" if rise == float("inf") else f"by {words.percent(abs(rise))}"
    headline = f"{measure} {'rises' if rise > 0 else 'falls'} {size_of}" if rise else f"{measure} is unchanged"
    verdict = f"This is within the {GATED_RISE:.0%} that needs no review."
    if rise > GATED_RISE:
        verdict = f"This is over {GATED_RISE:.0%}, and "
        verdict += f"has the `{LABEL}` label." if is_reviewed else f"waits for someone to add the `{LABEL}` label."
    table = [["", "Before", "After", "Change"], [":--", "--:", "--:", "--:"], *rows]
    lines = [f"| {' | '.join(row)} |" for row in table]
    return (
        "\n".join([f"### {as_text(pipeline)}: {headline}", "", *lines, "", verdict, "", " ".join(notes)])
        .replace("\xa0", " ")
        .strip()
        + "\n"
    )

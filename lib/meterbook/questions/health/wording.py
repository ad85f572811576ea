"""A health check in words: today's figure, the alert, and what to do."""

from meterbook.display import words
from meterbook.display.words import Money
from meterbook.model.scope import Scope
from meterbook.questions.health.compute import Check

# The action, and the runbook that stands in until a team links its own.
RESPONSES = {
    "stale": ("Restart the export", ("Nothing newer has arrived, so the platform's state is unknown. "
    "Check the job that exports runs, then the scheduler itself.")),
    "absent": ("Find out why it has not run", ("Check that the schedule is on and that no upstream job or sensor "
    "holds it. Start it, and tell its readers that data is late.")),
    "failed": ("Fix it and run it again", ("Read the first error of the last attempt. "
    "Rerun only once the cause is known, since retries cost money.")),
    "slack": ("Find the slow step", ("Compare this run's start and tasks with last week's. "
    "The margin report dates each loss.")),
    "freshness": ("Check the job that loads it", ("Find the last load and its source. "
    "Tell the table's readers how old it is.")),
    "memory": ("Raise the limit or cut the working set", ("Raise the limit before the date shown, "
    "then look for the step that holds everything in memory.")),
    "schema": ("Confirm the change with its readers", ("Check that it was planned, "
    "and that no model or dashboard uses a removed column.")),
    "lineage": ("Confirm the new sources", ("Check that it was planned, "
    "and that new sources are ready before the table is built.")),
    "rows": ("Check its input", "Look for a source that was partial or loaded twice, or for a changed filter or join."),
    "volume": ("Check the last load", "Look for a partial load, a double load or a deletion before anyone reads it."),
    "distribution": ("Look at the new rows", ("Compare the latest rows with the day before, "
    "and ask the source's owner what changed.")),
    "duration": ("Compare it with the last good run", ("A longer run suggests more input or a worse plan. "
    "A much shorter one may have skipped its work.")),
    "cost": ("Find what changed", ("Compare machines, input and attempts with the last usual run, "
    "and look at the latest merge.")),
}  # fmt: skip


def figure(check: Check, scope: Scope, value: float | None = None) -> str:
    value = check.value if value is None else value
    if value is None:
        return words.UNKNOWN
    if check.signal in ("slack", "duration"):
        return words.minutes(value) if abs(value) >= 1 or check.signal == "slack" else f"{words.number(value * 60)} s"
    if check.signal in ("freshness", "absent", "stale"):
        return f"{words.number(round(value, 1))} h" if value < 72 else words.count(round(value / 24), "day")
    if check.signal == "memory":
        return words.percent(value)
    return Money.of(scope).rough(value) if check.signal == "cost" else words.compact(value)


def headline(check: Check, scope: Scope) -> str:
    name, today, usual = check.subject, figure(check, scope), figure(check, scope, check.usual)
    late = words.minutes(-(check.value or 0))
    return {
        "stale": f"No data since {words.day(check.when, year=True)}",
        "absent": f"{name} has finished no run since {words.day(check.when)}"
        if check.when
        else f"{name} has no run on record",
        "failed": f"{name} failed on {words.day(check.when)}",
        "slack": f"{name} finished {late} late" if (check.value or 0) < 0 else f"{name} had only {today} of slack",
        "freshness": f"{name} is {today} old; its limit is {usual}",
        "memory": f"{name} uses {today} of its memory"
        + (f"; full around {words.day(check.when, year=True)}" if check.when else ""),
        "schema": f"{name} changed its columns: {words.shortened(check.detail, 80)}",
        "lineage": f"{name} changed its sources: {words.shortened(check.detail, 80)}",
        "rows": f"{name} handled {today} rows, against a usual {usual}",
        "volume": f"{name} has {today} rows, against a usual {usual}",
        "distribution": f"{name} has a {check.detail} of {today}, against a usual {usual}",
        "duration": f"{name} ran for {today}, against a usual {usual}",
        "cost": f"{name} cost {today}, against a usual {usual}",
    }[check.signal]

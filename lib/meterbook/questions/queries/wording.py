"""A query group and its savings in words. No query text is ever shown."""

from meterbook.display import words
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.money import cents
from meterbook.model.scope import Scope
from meterbook.questions.queries.savings import QueryGroup, Saving

UNITS = ((604_800, "week"), (86_400, "day"), (3_600, "hour"), (60, "minute"), (1, "second"))
# A saving asks for a decision from this share of query cost.
DECISION_SHARE = 0.02


def every(seconds: float | None) -> str:
    """
    >>> every(60), every(21_600), every(86_000)
    ('every minute', 'every 6 hours', 'every day')
    """
    if not seconds:
        return words.UNKNOWN
    size, unit = next(
        pair for pair in UNITS if seconds >= 1.9 * pair[0] or abs(seconds / pair[0] - 1) < 0.06 or pair[0] == 1
    )
    return f"every {unit}" if round(seconds / size) == 1 else f"every {round(seconds / size)} {unit}s"


def size(value: float | None) -> str:
    if value is None:
        return words.UNKNOWN
    scale, unit = next(
        p for p in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B")) if abs(value) >= p[0] or p[0] == 1
    )
    return f"{words.number(value / scale)}\N{NO-BREAK SPACE}{unit}"


def name(origin: str | None, account: str, tables: tuple[str, ...]) -> str:
    on = f" on {tables[0]}" + f" and {len(tables) - 1} more" * (len(tables) > 1) if tables else ""
    return origin or f"a query{on} by {account.partition('@')[0].strip('()')}"


def name_of(group: QueryGroup) -> str:
    return name(group.origin, group.account, group.tables)


def suspicions(group: QueryGroup) -> str:
    shape, parts = group.shape, []
    if shape.wrapped:
        parts.append(f"it filters {words.listed(shape.wrapped)} through a function")
    if shape.computed:
        parts.append(f"it compares {words.listed(shape.computed)} with a computed value")
    if parts:
        parts[-1] += ", which can defeat partition pruning"
    return "; ".join(parts + ["it selects every column"] * shape.selects_all)


def finding(saving: Saving, scope: Scope, daily_total: float, limit_bytes: float) -> Finding:
    group, subject = saving.group, name_of(saving.group)
    monthly = Money.of(scope).rough(group.daily_cost * scope.period.length)
    if saving.kind == "refresh":
        headline = (
            f"It runs {every(group.cadence_seconds)} on data that changes "
            f"{every(saving.change_seconds)}, for {monthly} a month"
        )
        action, tradeoff = (
            f"Refresh {subject} {every(saving.slower_seconds)}",
            "New data shows that much later at worst",
        )
    elif saving.kind == "pruning":
        headline = f"Suspect: {suspicions(group)}"
        headline += f". It reads {size(group.mean_bytes)} a time" * bool(group.mean_bytes)
        headline += f", and once read {size(group.least_bytes)}" * bool(saving.daily)
        action, tradeoff = f"Narrow the scan of {subject}", "Costs a change to its SQL"
    else:
        subject = group.account.strip("()")
        headline = f"Some of the costliest reads scan over {size(limit_bytes)}"
        action, tradeoff = f"Limit queries by {subject} to {size(limit_bytes)}", "These fail until they are narrowed"
    if not group.is_on_demand and saving.daily:
        tradeoff += ". The bill falls only as capacity is freed"
    amounts = (cents(saving.daily * days) if saving.daily else None for days in (scope.period.length, 365))
    monthly_cost, yearly_cost = amounts
    is_large = saving.kind == "refresh" and (saving.daily or 0) >= DECISION_SHARE * daily_total
    owner = group.owner or (None if group.account.startswith("(") else group.account)
    return Finding(
        "saving",
        group.pipeline or subject,
        headline,
        owner,
        None,
        monthly_cost,
        yearly_cost,
        action,
        tradeoff,
        is_large,
    )

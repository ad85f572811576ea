"""The first screen of the queries report, and savings in words. No query text is ever shown."""

import re
from decimal import Decimal

import pandas as pd

from meterbook.display import words
from meterbook.display.blocks import Block, Item, Items, Section, Stat, Stats, Text, absent, masthead
from meterbook.display.words import Money, size
from meterbook.model.findings import Finding
from meterbook.model.money import ZERO, cents
from meterbook.model.periods import Period
from meterbook.model.scope import Scope
from meterbook.questions.queries.compute import Ranking
from meterbook.questions.queries.freed import Freed
from meterbook.questions.queries.savings import TOO_OFTEN_TO_TELL, Advice, Saving, Shape
from meterbook.questions.queries.show import SHOWN, every

NAMES = {
    "Dashboard": "the {} dashboard",
    "Pipeline": "the {} pipeline",
    "Origin": "the query from {}",
    "Tag": "the query tagged {}",
}
UNKNOWN_CHANGES = (
    "The exports do not show how often all of its tables change. The query history of the project or database that "
    "writes them would settle it, as would table snapshots with updated_at."
)
FREQUENT_CHANGES = (
    "Snapshots keep finding one of its tables just updated, so that table seems to change more often than they are "
    "taken. Snapshots taken as often as the query runs would settle it."
)
NOT_FREED = {
    "metered": "Running it less often would save next to nothing, since its warehouse would stay awake anyway.",
    "unmetered": "Running it less often would save next to nothing, since its warehouse would stay awake anyway.",
    "autoscaled": "Running it less often would save next to nothing, since its slots would be paid for anyway.",
    "slots unknown": (
        "It runs on reserved slots, which may be paid for anyway. BigQuery's RESERVATIONS_TIMELINE for the same days, "
        "with period_autoscale_slot_seconds, would settle it."
    ),
    "untimed": (
        "Whether the bill would fall depends on what else runs at the same time. A query history with each query's "
        "start, end and warehouse or reservation would settle it."
    ),
}


def _named(label: str) -> str:
    """A query's label, as it stands in a sentence.

    >>> _named("Dashboard wall"), _named("Tag nightly"), _named("Looker")
    ('the wall dashboard', 'the query tagged nightly', 'Looker')
    """
    kind, _, name = label.partition(" ")
    return NAMES[kind].format(name) if kind in NAMES else label


def _subject(label: str) -> str:
    """A query's label at the start of a sentence. A tool's name, such as dbt, keeps its spelling."""
    return re.sub("^(a|the) ", lambda article: article[0].capitalize(), _named(label))


def _rests_on(freed: Freed) -> str:
    """What a saving in a warehouse or a reservation assumes."""
    if freed.basis == "autoscaled":
        return ". Only autoscaled slots that no other job needs are counted"
    if not freed.suspend_seconds:
        return ""
    idle = f"{words.count(round(freed.suspend_seconds / 60), 'minute')} without a query"
    if freed.basis == "unmetered":
        return (
            f". This is an estimate, which holds only if the warehouse suspends after {idle}; "
            "Snowflake's WAREHOUSE_METERING_HISTORY would settle it"
        )
    return f". The saving is the time that the warehouse would sleep, if it suspends after {idle}"


def _pace(saving: Saving, scope: Scope) -> str:
    group = saving.group
    changes = f" on data that changes {every(group.change_seconds)}" if group.change_seconds else ""
    cost = Money.of(scope).rough(group.daily_cost * scope.month.length)
    return f"It runs {every(group.cadence_seconds)}{changes}, for {cost} a month"


def _why_not(saving: Saving, scope: Scope) -> str:
    unknown = FREQUENT_CHANGES if saving.group.change_seconds == TOO_OFTEN_TO_TELL else UNKNOWN_CHANGES
    return f"{_pace(saving, scope)}. {NOT_FREED[saving.freed.basis] if saving.freed else unknown}"


def _withheld(withheld: list[Saving], scope: Scope, most: int) -> list[Block]:
    items = [Item(_subject(s.group.label), _why_not(s, scope)) for s in withheld[:most]]
    if rest := withheld[most:]:
        items.append(Item(f"{len(rest):,} more", "All are in unclaimed_savings.csv."))
    return [Text("No saving is claimed for these", "label"), Items(items)] if items else []


def _suspicions(shape: Shape) -> str:
    parts = []
    if shape.wrapped:
        parts.append(f"it filters {words.listed(shape.wrapped)} through a function")
    if shape.computed:
        parts.append(f"it compares {words.listed(shape.computed)} with a computed value")
    if parts:
        parts[-1] += ", which can defeat partition pruning"
    if shape.selects_all:
        parts.append("it selects every column")
    return "; ".join(parts)


def _finding(saving: Saving, scope: Scope, limit_bytes: float) -> Finding:
    group, subject, month_days = saving.group, saving.group.label, scope.month.length
    if saving.kind == "refresh":
        headline = _pace(saving, scope)
        action = f"Refresh {_named(subject)} {every(saving.slower_seconds)}"
        tradeoff = "New data would appear only at the next refresh"
    elif saving.kind == "pruning":
        headline = f"It may read more than it needs, since {_suspicions(group.shape)}"
        if group.mean_bytes:
            headline += f". It reads {size(group.mean_bytes)} a time"
        if saving.daily:
            headline += f", and once read {size(group.least_bytes)}"
        action, tradeoff = f"Narrow the scan of {_named(subject)}", "This takes a change to its SQL"
    else:
        subject, limit = group.account.strip("()"), size(limit_bytes)
        headline = f"Some of the costliest reads scan over {limit}"
        once = Money.of(scope).rough(saving.once)
        if saving.once and saving.daily:
            headline += f". Others, which do not recur, cost a further {once} once"
        elif saving.once:
            headline = f"Reads of over {limit} cost {once} once. They do not recur, so there is no yearly saving"
        action, tradeoff = f"Limit queries by {subject} to {limit}", "Larger queries would fail until they are narrowed"
    if saving.freed:
        tradeoff += _rests_on(saving.freed)
    elif not group.is_on_demand:
        tradeoff += ". The bill falls only if a warehouse then sleeps or fewer slots are bought"
    return Finding(
        kind="saving",
        subject=group.pipeline or subject,
        headline=headline,
        owner=group.owner,
        monthly_cost=saving.over(month_days),
        yearly_cost=saving.over(365),
        action=action,
        tradeoff=tradeoff,
        urgent=saving.is_urgent,
    )


def _counted(ranking: Ranking, scope: Scope) -> str:
    """The days that the cost is for. Two months of queries are not a year's."""
    days = ranking.days[ranking.days >= pd.Timestamp(scope.since)]
    recorded = Period(days[0].date(), days[-1].date())
    return words.since(scope) if set(scope.period.months) <= set(recorded.months) else recorded.during


def _monthly(findings: list[Finding]) -> Decimal:
    return sum((finding.monthly_cost or ZERO for finding in findings), ZERO)


def _listed(savings: list[Saving], findings: list[Finding], money: Money, most: int) -> Items:
    items = []
    for saving, finding in zip(savings, findings[:most], strict=False):
        yearly = f"The change would save {money.rough(finding.yearly_cost)} a year" if finding.yearly_cost else None
        parts = [finding.headline, yearly, finding.tradeoff, f"Owner: {finding.owner}" if finding.owner else "No owner"]
        value = f"{money.rough(saving.once)} once" if saving.once else "Not priced"
        if finding.monthly_cost:
            value = f"{money.rough(finding.monthly_cost)}/month"
        items.append(Item(finding.action or "", " ".join(words.sentence(part) for part in parts if part), value))
    if rest := findings[most:]:
        value = f"{money.rough(_monthly(rest))}/month" if _monthly(rest) else ""
        items.append(Item(f"{len(rest):,} more", "All are in savings.csv.", value))
    return Items(items or [Item("No saving was found")])


def _conclusion(ranking: Ranking, money: Money) -> str:
    top = ranking.groups.iloc[0]
    if top.cost is None:
        return "No query could be priced"
    rhythm = f" runs {every(top.cadence_seconds)} and" if pd.notna(top.cadence_seconds) else ""
    return f"{_subject(top.label)}{rhythm} cost {money.rough(top.cost)}"


def summary(ranking: Ranking, advice: Advice, refreshes: pd.DataFrame, scope: Scope) -> Section:
    """The part of `monthly` on queries, which passes on only the urgent findings."""
    savings, money = advice.savings, Money.of(scope)
    findings = [_finding(saving, scope, advice.limit_bytes) for saving in savings]
    blocks: list[Block] = [
        Text(f"{_conclusion(ranking, money)}, the most of any query.", "lead"),
        _listed(savings, findings, money, 3),
        Text("Savings that overlap count once. Query costs are part of the bill, not an addition to it.", "method"),
    ]
    rows = [
        (saving.kind, saving.group.fingerprint, f.action, f.owner, f.monthly_cost, f.yearly_cost, f.headline)
        for saving, f in zip(savings, findings, strict=True)
    ]
    columns = ["kind", "fingerprint", "action", "owner", "monthly_value", "yearly_value", "evidence"]
    groups = ranking.groups[["fingerprint", "origin", "executions", "cost", "cadence_seconds", "account"]]
    groups = groups.join([ranking.groups.tables.map(" ".join), ranking.groups[["mean_bytes", "unpriced"]]])
    tables = {"query_groups": groups, "savings": pd.DataFrame(rows, columns=columns), "refreshes": refreshes}
    tables["savings"]["one_off_value"] = [cents(saving.once) if saving.once else None for saving in savings]
    reasons = [(saving.group.fingerprint, saving.group.label, _why_not(saving, scope)) for saving in advice.withheld]
    tables["unclaimed_savings"] = pd.DataFrame(reasons, columns=["fingerprint", "query", "reason"])
    return Section(blocks, tables=tables, findings=[finding for finding in findings if finding.urgent])


def opening(ranking: Ranking, advice: Advice, tagged: float | None, notes: list[str], scope: Scope) -> Section:
    """The first screen. `tagged` is the share of cost that names its origin."""
    savings, money = advice.savings, Money.of(scope)
    findings = [_finding(saving, scope, advice.limit_bytes) for saving in savings]
    groups, title, warning = ranking.groups, _conclusion(ranking, money), None
    if unpriced := int(groups.unpriced.sum()):
        warning = f"{words.count(unpriced, 'query', 'queries')} could not be priced, and are in no total."
    total, yearly = ranking.total, sum(finding.yearly_cost or ZERO for finding in findings)
    # Where no saving has a price, the exports may only fail to show one.
    saved = Stat("Could be saved", words.UNKNOWN, "these exports show no monthly saving")
    if yearly:
        saved = Stat("Could be saved", money.rough(_monthly(findings)), f"a month; {money.rough(yearly)} a year")
    stats = [
        Stat("Query cost", money.exact(total if groups.cost.notna().any() else None), _counted(ranking, scope)),
        Stat("Queries", f"{groups.executions.sum():,}", f"of {words.count(len(groups), 'kind')}"),
        saved,
        Stat("Tagged", words.percent(tagged), "of cost names its origin"),
    ]
    blocks = [
        *masthead("Queries report", title, scope, warning),
        Stats(stats),
        Text("Savings", "label"),
        _listed(savings, findings, money, 6),
        *_withheld(advice.withheld, scope, 3),
        Text("Whether to trust it", "label"),
        Text(" ".join([*notes, "Savings that overlap count once."]), "absent"),
    ]
    return Section(blocks, {"title": title, "query_cost": total, "tagged_share": tagged}, findings=findings)


def suspects(advice: Advice, scope: Scope) -> list[Block]:
    """The savings from narrower scans, under a heading, if there are any."""
    if wide := [saving for saving in advice.savings if saving.kind == "pruning"]:
        listed = _listed(wide, [_finding(saving, scope, advice.limit_bytes) for saving in wide], Money.of(scope), 5)
        return [Text("Scans that may be wider than they need be", "heading"), listed]
    return []


def falls(fallen: pd.DataFrame, scope: Scope) -> Section:
    if fallen.empty:
        return absent("No costly query has become cheaper. A fall can be seen only with two weeks of history or more.")
    money = Money.of(scope)
    items = [
        Item(
            f"{_subject(row.query)} became cheaper on {words.day(row.since)}",
            f"It fell from {money.rough(row.daily_before)} to {money.rough(row.daily_after)} a day.",
            "Not priced" if row.saved is None else money.exact(row.saved),
        )
        for row in fallen.head(SHOWN).itertuples()
    ]
    headline = f"{words.count(len(fallen), 'costly query', 'costly queries')} became cheaper."
    if len(saved := fallen.saved.dropna()):
        headline = f"Queries that became cheaper have saved {money.rough(saved.sum())} so far."
    method = "A query is followed by its origin and tables, so a rewrite is set against what it replaced."
    if len(saved) < len(fallen):
        method += (
            " In a warehouse or a reservation, a query's share can fall while the bill stays, so it is not priced."
        )
    return Section([Text(headline, "lead"), Items(items), Text(method, "method")], tables={"realised_savings": fallen})

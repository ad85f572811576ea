"""The queries report."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import altair as alt
import pandas as pd

from meterbook.display import charts, words
from meterbook.display.blocks import (
    Block,
    Chart,
    Columns,
    Item,
    Items,
    Section,
    Stat,
    Stats,
    Text,
    absent,
    masthead,
    number_field,
    table_of,
    text_field,
)
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.money import ZERO
from meterbook.model.scope import Scope
from meterbook.questions.incidents import show as incidents
from meterbook.questions.queries.wording import every, size

SHOWN = 12
UNTAGGED = "(untagged)"
TAGGING = {
    "BigQuery": "Have it set a job label `dashboard` or `pipeline`, or end each query with /* dashboard: NAME */",
    "Snowflake": 'Have it set QUERY_TAG to {"dashboard": "NAME"}, or give the user a default with ALTER USER',
    "Databricks": "Have it set a query tag `dashboard` or `pipeline`, or end each query with /* dashboard: NAME */",
}


def total_saving(findings: Sequence[Finding], field: str = "monthly_cost") -> Decimal:
    return sum((getattr(finding, field) or ZERO for finding in findings), ZERO)


def savings_list(findings: Sequence[Finding], scope: Scope, most: int) -> Items:
    items = []
    for finding in findings[:most]:
        parts = [
            finding.headline,
            finding.yearly_cost and f"{Money.of(scope).rough(finding.yearly_cost)} a year",
            finding.tradeoff,
        ]
        parts.append(f"Owner: {finding.owner}" if finding.owner else "No owner")
        value = f"{Money.of(scope).rough(finding.monthly_cost)}/month" if finding.monthly_cost else "Not priced"
        items.append(Item(finding.action or "", " ".join(words.sentence(str(part)) for part in parts if part), value))
    if rest := findings[most:]:
        items.append(
            Item(
                f"{len(rest):,} more",
                "All are in savings.csv.",
                f"{Money.of(scope).rough(total_saving(rest))}/month" * bool(total_saving(rest)),
            )
        )
    return Items(items or [Item("No saving was found")])


def savings_table(findings: Sequence[Finding], fingerprints: Sequence[str], kinds: Sequence[str]) -> pd.DataFrame:
    rows = [
        (kind, key, f.action, f.owner, f.monthly_cost, f.yearly_cost, f.headline)
        for f, key, kind in zip(findings, fingerprints, kinds, strict=True)
    ]
    return pd.DataFrame(
        rows, columns=["kind", "fingerprint", "action", "owner", "monthly_value", "yearly_value", "evidence"]
    )


def conclusion(groups: pd.DataFrame, scope: Scope) -> str:
    top = groups.iloc[0]
    if top.cost is None:
        return "No query could be priced"
    rhythm = f" runs {every(top.cadence_seconds)} and" if pd.notna(top.cadence_seconds) else ""
    return f"{top.label[0].upper()}{top.label[1:]}{rhythm} cost {Money.of(scope).rough(top.cost)}"


def summary_section(
    groups: pd.DataFrame, findings: Sequence[Finding], tables: dict[str, pd.DataFrame], scope: Scope
) -> Section:
    """For `monthly`."""
    blocks: list[Block] = [
        Text(f"{conclusion(groups, scope)}, the most of any query.", "lead"),
        savings_list(findings, scope, 3),
        Text("Savings that overlap count once. Query costs are part of the bill, not an addition to it.", "method"),
    ]
    return Section(blocks, tables=tables, findings=[finding for finding in findings if finding.urgent])


def opening(
    groups: pd.DataFrame, findings: Sequence[Finding], tagged_share: float | None, notes: Sequence[str], scope: Scope
) -> Section:
    total, unpriced = sum(groups.cost.dropna(), ZERO), int(groups.unpriced.sum())
    title = conclusion(groups, scope)
    warning = (
        f"{words.count(unpriced, 'query', 'queries')} could not be priced, and are in no total." if unpriced else None
    )
    stats = [
        Stat(
            "Query cost", Money.of(scope).exact(total if groups.cost.notna().any() else None), incidents.period(scope)
        ),
        Stat("Queries", f"{groups.executions.sum():,}", f"of {words.count(len(groups), 'kind')}"),
        Stat(
            "Could be saved",
            Money.of(scope).rough(total_saving(findings) if total else None),
            f"a month; {Money.of(scope).rough(total_saving(findings, 'yearly_cost'))} a year",
        ),
        Stat("Tagged", words.percent(tagged_share), "of cost names its origin"),
    ]
    blocks = [
        *masthead("Queries report", title, scope, warning),
        Stats(stats),
        Text("Savings", "label"),
        savings_list(findings, scope, 6),
    ]
    blocks += [
        Text("Whether to trust it", "label"),
        Text(" ".join([*notes, "Savings that overlap count once."]), "absent"),
    ]
    return Section(blocks, {"title": title, "query_cost": total, "tagged_share": tagged_share}, findings=findings)


def groups_section(groups: pd.DataFrame, hourly: pd.DataFrame, suspects: Sequence[Finding], scope: Scope) -> Section:
    total = sum(groups.cost.dropna(), ZERO)
    share = groups.cost.iloc[0] / total if total else None
    fields = [
        text_field("Query", "label"),
        number_field("Runs", "executions", words.number, minor=True),
        number_field("Reads", "mean_bytes", size, minor=True),
        text_field("Schedule", "cadence_seconds", every),
        number_field("Cost", "cost", Money.of(scope).exact),
    ]
    blocks: list[Block] = [
        Text(
            f"The dearest of {words.count(len(groups), 'kind')} of query is {words.percent(share)} of the cost.",
            "lead",
        ),
        table_of(groups, fields, SHOWN, ["executions", "cost"]),
        _hourly_chart(groups, hourly, scope),
        Text("Queries that differ only in their values are one kind, ranked by what all of their runs cost.", "method"),
    ]
    if suspects:
        blocks += [Text("Scans that may be wider than they need be", "heading"), savings_list(suspects, scope, 5)]
    return Section(blocks, tables={"query_hours": hourly})


def _hourly_chart(groups: pd.DataFrame, hourly: pd.DataFrame, scope: Scope) -> Chart:
    top = groups.head(6)
    frame = hourly[hourly.fingerprint.isin(top.fingerprint)]
    frame = frame.assign(row=frame.fingerprint.map({key: n for n, key in enumerate(top.fingerprint)}))
    frame = frame.assign(share=frame.executions / frame.groupby("row").executions.transform("max"))[
        ["row", "hour", "share"]
    ]
    always = int((frame[frame.share > 0.5].groupby("row").size() == 24).sum())
    title = f"Of the {len(top)} dearest, {always or 'none'} run{'s' * (always <= 1)} around the clock"

    def draw(width: int) -> Any:
        x = alt.X(
            "hour:O",
            title=f"Hour of the day, {scope.timezone}",
            scale=alt.Scale(domain=list(range(24))),
            axis=alt.Axis(values=[0, 6, 12, 18]),
        )
        colour = alt.Color("share:Q", legend=None, scale=alt.Scale(domain=[0, 1], range=["#f2f5f8", charts.BLUE]))
        marks = charts.plot(frame).mark_rect(stroke="white")
        return marks.encode(x=x, y=charts.name_axis(list(top.label), width), color=colour).properties(
            height=24 * len(top)
        )

    return Chart(title, f"Executions by hour of the day; darker is more. {title}.", draw)


def senders_section(origins: pd.DataFrame, accounts: pd.DataFrame, tables: pd.DataFrame, scope: Scope) -> Section:
    total = sum(accounts.cost.dropna(), ZERO)
    if not total:
        return absent("No query has a known cost, so senders cannot be ranked.")
    top = accounts.iloc[0]
    headline = f"{words.percent(top.cost / total).capitalize()} of the cost falls to {top.account.strip('()')}."

    def ranking(label: str, frame: pd.DataFrame, column: str) -> list[Block]:
        return [
            table_of(
                frame, [text_field(label, column), number_field("Cost", "cost", Money.of(scope).exact)], 8, ["cost"]
            )
        ]

    blocks: list[Block] = [
        Text(headline, "lead"),
        Columns([ranking("Origin", origins, "origin"), ranking("Table", tables, "table")]),
    ]
    fields = [
        text_field("Account", "account"),
        number_field("Tagged", "tagged_share", words.percent),
        number_field("Cost", "cost", Money.of(scope).exact),
    ]
    blocks.append(table_of(accounts, fields, 8, ["cost"]))
    untagged = accounts.cost.astype(float) * (1 - accounts.tagged_share.astype(float))
    # People's own queries have no dashboard to name.
    untagged = untagged[(untagged > 0.005) & ~accounts.account.str.startswith("(")]
    if len(untagged):
        worst = accounts.loc[untagged.idxmax()]
        advice = TAGGING[worst.model.split()[0]].replace("`", "")
        blocks.append(
            Text(
                f"The largest untagged account is {worst.account}, at {Money.of(scope).rough(untagged.max())}. {advice}.",
                "warning",
            )
        )
    blocks.append(
        Text(
            "A query's cost is split evenly among its tables. People are pooled; service accounts are named.",
            "method",
        )
    )
    kept = ["executions", "cost"]
    written = {
        "query_origins": origins[["origin", *kept]],
        "query_accounts": accounts[["account", *kept, "tagged_share"]],
        "query_tables": tables,
    }
    return Section(blocks, tables=written)


def limits_section(accounts: pd.DataFrame, limit_bytes: float, scope: Scope) -> Section:
    frame = accounts[accounts.most_bytes.notna()].sort_values("oversized_cost", ascending=False)
    stopped, cost = int(frame.oversized.sum()), frame.oversized_cost.sum()
    headline = f"A limit of {size(limit_bytes)} a query would have stopped "
    headline += (
        f"{words.count(stopped, 'query', 'queries')}, costing {Money.of(scope).rough(cost)}." if stopped else "nothing."
    )
    fields = [
        text_field("Account", "account"),
        number_field("Largest", "most_bytes", size, minor=True),
        number_field("Stopped", "oversized", words.number),
        number_field("Their cost", "oversized_cost", Money.of(scope).exact),
    ]
    setting = f"maximum_bytes_billed = {limit_bytes:.0f}"
    method = (
        f"To apply it, set {setting} in the account's connection or dbt profile. "
        f"A stopped query fails and costs nothing."
    )
    table = frame[["account", "most_bytes", "oversized", "oversized_cost"]].round(2).assign(setting=setting)
    table.columns = ["account", "largest_bytes", "stopped", "stopped_cost", "setting"]
    return Section(
        [Text(headline, "lead"), table_of(frame, fields, 8), Text(method, "method")], tables={"byte_limits": table}
    )


def falls_section(falls: pd.DataFrame, scope: Scope) -> Section:
    money = Money.of(scope)
    items = [
        Item(
            f"{row.query[0].upper()}{row.query[1:]} fell on {words.day(row.since)}",
            f"From {money.rough(row.daily_before)} to {money.rough(row.daily_after)} a day.",
            money.exact(row.saved),
        )
        for row in falls.head(SHOWN).itertuples()
    ]
    headline = f"Queries that became cheaper have saved {money.rough(falls.saved.sum())} so far."
    method = "A query is followed by its origin and tables, so a rewrite is set against what it replaced."
    return Section([Text(headline, "lead"), Items(items), Text(method, "method")], tables={"realised_savings": falls})


def reconciliation_section(frame: pd.DataFrame, scope: Scope) -> Section:
    """`frame` has model, queries, remainder and billed. The last two are None for an estimate."""
    known = frame.dropna(subset="billed")
    headline = "No bill covers these queries, so their costs are estimates."
    if len(known):
        headline = (
            f"Queries account for {Money.of(scope).rough(known.queries.sum())} of the "
            f"{Money.of(scope).rough(known.billed.sum())} billed for them."
        )
    fields = [
        text_field("Billing model", "label"),
        number_field("Queries", "queries", Money.of(scope).exact),
        number_field("Idle or unlisted", "remainder", Money.of(scope).exact),
        number_field("Bill", "billed", Money.of(scope).exact, minor=True),
    ]
    shown = frame.assign(label=[row.model + " (estimate)" * (row.billed is None) for row in frame.itertuples()])
    method = (
        "Bytes on demand and slot time are priced by the unit. "
        "A warehouse's hour is shared by its queries' time in it. "
        "What is left is idle time, cloud services, or queries that the export lacks."
    )
    return Section(
        [Text(headline, "lead"), table_of(shown, fields, SHOWN), Text(method, "method")],
        tables={"query_reconciliation": frame},
    )

"""Queries by kind and by sender, the byte limit, and the bill."""

import re
from typing import Any

import altair as alt
import pandas as pd

from meterbook.display import charts, words
from meterbook.display.blocks import (
    Block,
    Chart,
    Columns,
    Section,
    Text,
    absent,
    masthead,
    number_field,
    table_of,
    text_field,
)
from meterbook.display.words import Money, size
from meterbook.model.money import ZERO
from meterbook.model.parameters import Parameters
from meterbook.model.querying import ON_DEMAND, UNIT_PRICES
from meterbook.model.scope import Scope
from meterbook.questions.queries.compute import Ranking, most_untagged, runs_around_the_clock

SHOWN = 12
UNITS = ((604_800, "week"), (86_400, "day"), (3_600, "hour"), (60, "minute"), (1, "second"))
BASES = {"bill": " (billed)", "metered usage": " (estimated from usage)", "unit prices": " (estimate)"}
WHOLES = {
    "bill": "the {} billed for them",
    "metered usage": "an estimated {}, which is the vendor's metered usage at a price and not its bill",
}
TAGGING = {
    "BigQuery": "Have it set a job label dashboard or pipeline, or end each query with /* dashboard: NAME */",
    "Snowflake": 'Have it set QUERY_TAG to {"dashboard": "NAME"}, or give the user a default with ALTER USER',
    "Databricks": "Have it set a query tag dashboard or pipeline, or end each query with /* dashboard: NAME */",
}


def every(seconds: float | None) -> str:
    """An interval in words.

    >>> every(60), every(21_600), every(86_000)
    ('every minute', 'every 6 hours', 'every day')
    """
    if not seconds:
        return words.UNKNOWN
    length, unit = next(
        ((n, unit) for n, unit in UNITS if seconds >= 1.9 * n or abs(seconds / n - 1) < 0.06), UNITS[-1]
    )
    return f"every {unit}" if round(seconds / length) == 1 else f"every {round(seconds / length)} {unit}s"


def no_queries(scope: Scope) -> Section:
    remedy = "Add BigQuery's JOBS, or Snowflake's or Databricks' query history."
    return absent(f"No queries for {scope.period.title}. {remedy}")


def empty_opening(scope: Scope) -> Section:
    title = f"{scope.period.name}: no queries"
    return Section([*masthead("Queries report", title, scope), *no_queries(scope).blocks], {"title": title})


def basis(ranking: Ranking, scales: dict[str, float], parameters: Parameters, scope: Scope) -> list[str]:
    """Sentences on the days and prices behind the figures. `scales` has those of BigQuery's models that are in use."""
    days = ranking.days[ranking.days >= pd.Timestamp(scope.since)]
    span = f"{words.day(days[0])} to {words.day(days[-1], year=True)}"
    notes = [f"Queries from {span}; monthly values carry that pace forward."]
    for model, scale in scales.items():
        name, unit = UNIT_PRICES[model], "TiB" if model == ON_DEMAND else "slot-hour"
        price, is_list = parameters.price(name, scope.currency)
        lowered = f", lowered {words.percent(1 - scale)} to match the bill" if scale < 1 else ""
        priced = f"A {unit} is at {'the list' if is_list else 'your'} price, {Money.of(scope).price(price)}{lowered}."
        notes.append(f"Set prices.{name} to price a {unit}." if price is None else priced)
    return notes


def groups(ranking: Ranking, hourly: pd.DataFrame, suspects: list[Block], scope: Scope) -> Section:
    frame = ranking.groups
    headline = "No query is known to have cost anything."
    if ranking.total:
        headline = f"The dearest kind of query is {words.percent(frame.cost.iloc[0] / ranking.total)} of the cost."
    fields = [
        text_field("Query", "label"),
        number_field("Runs", "executions", words.number, minor=True),
        number_field("Reads", "mean_bytes", size, minor=True),
        text_field("Schedule", "cadence_seconds", every),
        number_field("Cost", "cost", Money.of(scope).exact),
    ]
    blocks: list[Block] = [
        Text(headline, "lead"),
        table_of(frame, fields, SHOWN, ["executions", "cost"]),
        _hourly_chart(frame.head(6), hourly, scope),
        Text("Queries that differ only in their values are one kind, ranked by what all of their runs cost.", "method"),
    ]
    return Section([*blocks, *suspects], tables={"query_hours": hourly})


def _hourly_chart(top: pd.DataFrame, hourly: pd.DataFrame, scope: Scope) -> Chart:
    frame = hourly[hourly.fingerprint.isin(top.fingerprint)]
    frame = frame.assign(row=frame.fingerprint.map({key: n for n, key in enumerate(top.fingerprint)}))
    executions = frame.groupby("row").executions
    frame = frame[["row", "hour"]].assign(share=frame.executions / executions.transform("max"))
    always = sum(runs_around_the_clock(own) for _, own in executions)
    title = f"Of the dearest queries, {always or 'none'} {'run' if always > 1 else 'runs'} around the clock"
    # A phone has room for only the start of a label, so the words that many share are left out.
    names = [re.sub(r"^(a query (on|by) |Dashboard |dbt model\.\w+\.)", "", label) for label in top.label]

    def draw(width: int) -> Any:
        hours, ticks = alt.Scale(domain=list(range(24))), alt.Axis(values=[0, 6, 12, 18])
        x = alt.X("hour:O", title=f"Hour of the day, {scope.timezone}", scale=hours, axis=ticks)
        colour = alt.Color("share:Q", legend=None, scale=alt.Scale(domain=[0, 1], range=["#f2f5f8", charts.BLUE]))
        marks = charts.plot(frame).mark_rect(stroke="white").properties(height=24 * len(top))
        return marks.encode(x=x, y=charts.name_axis(names, width), color=colour)

    return Chart(title, f"Executions by hour of the day; darker is more. {title}.", draw)


def senders(origins: pd.DataFrame, accounts: pd.DataFrame, tables: pd.DataFrame, scope: Scope) -> Section:
    if not (total := sum(accounts.cost.dropna(), ZERO)):
        return absent("No query has a known cost, so senders cannot be ranked.")
    top, money, origins = accounts.iloc[0], Money.of(scope), origins.fillna({"origin": "(untagged)"})
    cost, tagged = number_field("Cost", "cost", money.exact), number_field("Tagged", "tagged_share", words.percent)
    by_origin = table_of(origins, [text_field("Origin", "origin"), cost], 8, ["cost"])
    by_table = table_of(tables, [text_field("Table", "table"), cost], 8, ["cost"])
    blocks: list[Block] = [
        Text(f"{words.percent(top.cost / total).capitalize()} of the cost falls to {top.account.strip('()')}.", "lead"),
        Columns([[by_origin], [by_table]]),
        table_of(accounts, [text_field("Account", "account"), tagged, cost], 8, ["cost"]),
    ]
    if (worst := most_untagged(accounts)) is not None:
        largest = f"Of the service accounts, {worst.account} has the most untagged cost, {money.rough(worst.untagged)}."
        blocks.append(Text(f"{largest} {TAGGING[worst.model.split()[0]]}.", "warning"))
    method = "A query's cost is split evenly among its tables. People are pooled; service accounts are named."
    written = {
        "query_origins": origins[["origin", "executions", "cost"]],
        "query_accounts": accounts[["account", "executions", "cost", "tagged_share"]],
        "query_tables": tables,
    }
    return Section([*blocks, Text(method, "method")], tables=written)


def limits(accounts: pd.DataFrame, limit_bytes: float, scope: Scope) -> Section:
    frame, money = accounts.dropna(subset="most_bytes").sort_values("oversized_cost", ascending=False), Money.of(scope)
    if frame.empty:
        return absent("No query was billed by its bytes, so a byte limit would save nothing.")
    stopped = "nothing"
    if count := int(frame.oversized.sum()):
        stopped = f"{words.count(count, 'query', 'queries')}, costing {money.rough(frame.oversized_cost.sum())}"
    fields = [
        text_field("Account", "account"),
        number_field("Largest", "most_bytes", size, minor=True),
        number_field("Stopped", "oversized", words.number),
        number_field("Their cost", "oversized_cost", money.exact),
    ]
    setting = f"maximum_bytes_billed = {limit_bytes:.0f}"
    method = f"To apply it, set {setting} in the account's connection or dbt profile. "
    method += "A stopped query fails and costs nothing. Savings count only reads, since tables must still be built."
    blocks: list[Block] = [
        Text(f"A limit of {size(limit_bytes)} a query would have stopped {stopped}.", "lead"),
        table_of(frame, fields, 8),
        Text(method, "method"),
    ]
    table = frame[["account", "most_bytes", "oversized", "oversized_cost"]].round(2).assign(setting=setting)
    table.columns = ["account", "largest_bytes", "stopped", "stopped_cost", "setting"]
    return Section(blocks, tables={"byte_limits": table})


def reconciliation(frame: pd.DataFrame, scope: Scope) -> Section:
    money, sentences = Money.of(scope), []
    for source, whole in WHOLES.items():
        if len(lines := frame[frame.basis == source]):
            queries, total = money.rough(lines.queries.sum()), money.rough(lines.billed.sum())
            sentences.append(f"Queries account for {queries} of {whole.format(total)}.")
    headline = " ".join(sentences) or "No bill covers these queries, so their costs are estimates."
    fields = [
        text_field("Billing model", "label"),
        number_field("Queries", "queries", money.exact),
        number_field("Idle or unlisted", "remainder", money.exact),
        number_field("Total", "billed", money.exact, minor=True),
    ]
    shown = frame.assign(label=frame.model + frame.basis.map(BASES))
    method = (
        "Bytes on demand and slot time are priced by the unit. A warehouse's hour is shared among its queries, "
        "with its idle time unless Snowflake states that apart. "
        "What is left is other idle time, cloud services, or queries that the export lacks."
    )
    blocks: list[Block] = [Text(headline, "lead"), table_of(shown, fields, SHOWN), Text(method, "method")]
    return Section(blocks, tables={"query_reconciliation": frame})

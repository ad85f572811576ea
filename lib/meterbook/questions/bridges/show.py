"""Why the month moved, and why it is not the invoice."""

from decimal import Decimal

import pandas as pd

from meterbook.display import words
from meterbook.display.blocks import Block, Column, Item, Items, Section, Table, Text, words_column
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.scope import Scope
from meterbook.questions.bridges.compute import Bridge

MEANINGS = {
    "day count": "Last month's daily rate, over this month's days",
    "volume": "More or less used, at last month's prices",
    "price": "The same usage at other prices",
    "volume or price": "Lines whose export gives no quantities",
    "new": "Not on last month's bill",
    "gone": "No longer on the bill",
    "covered by commitments": "Counted as it is used, but billed with the commitment",
    "commitments and other purchases": "Billed now, but counted as they are used",
}
CAUSES = {
    "day count": "The length of the month",
    "volume": "Usage",
    "price": "Prices",
    "volume or price": "Usage or prices",
    "new": "New items",
    "gone": "Items that ended",
    "fees, tax and credits": "Fees, tax and credits",
}


def _items(bridge: Bridge, first: str, last: str, scope: Scope) -> Items:
    steps = [
        Item(name.capitalize(), MEANINGS.get(name, ""), Money.of(scope).signed(amount))
        for name, amount in bridge.steps.items()
        if amount
    ]
    ends = [
        Item(name, "", Money.of(scope).exact(amount), is_total=True)
        for name, amount in ((first, bridge.start), (last, bridge.end))
    ]
    return Items([ends[0], *steps, ends[1]])


def _table(bridge: Bridge, first: str, last: str) -> pd.DataFrame:
    return pd.DataFrame([(first, bridge.start), *bridge.steps.items(), (last, bridge.end)], columns=["step", "amount"])


def change_section(bridge: Bridge, scope: Scope, like_for_like: bool) -> Section:
    headline, findings = "Nothing changed", []
    if cause := bridge.largest:
        amount = bridge.steps[cause]
        headline = (
            f"{CAUSES[cause]} {'added' if amount > 0 else 'took off'} the most: {Money.of(scope).exact(abs(amount))}"
        )
        if cause != "price" and bridge.steps["volume"]:
            price = bridge.steps["price"]
            headline += f". Prices came to {Money.of(scope).signed(price)}" if price else ". Prices did not move"
        findings.append(Finding("bridge", cause, headline))
    same = ", same days" if like_for_like else ""
    blocks: list[Block] = [
        Text(words.sentence(headline), "lead"),
        _items(bridge, scope.against.name + same, scope.period.name + same, scope),
        Text("Each SKU of each pipeline is compared with itself, by the quantities on the bill.", "method"),
    ]
    return Section(blocks, tables={"bridge": _table(bridge, "previous", "current")}, findings=findings)


def invoice_note(bridge: Bridge) -> str:
    """A few words on why the invoice differs, for the first screen."""
    cause = bridge.largest or ""
    return "timing" if cause.startswith("used") else "commitments" if "commitments" in cause else cause


def invoice_section(bridge: Bridge, providers: pd.DataFrame, included: dict[str, Decimal], scope: Scope) -> Section:
    money, gap = Money.of(scope), bridge.end - bridge.start
    headline = f"The billed cost, {money.exact(bridge.end)}, equals the effective cost."
    if gap:
        relation = f"{money.exact(abs(gap))} {'more' if gap > 0 else 'less'} than the effective cost"
        headline = f"The billed cost, {money.exact(bridge.end)}, is {relation}, mainly through {invoice_note(bridge)}."
    blocks: list[Block] = [Text(headline, "lead")]
    if bridge.largest:
        blocks.append(_items(bridge, "Effective cost", "Billed", scope))
    if parts := [f"{money.exact(amount)} of {name}" for name, amount in included.items() if amount]:
        blocks.append(Text(f"It includes {words.listed(parts)}."))
    if len(providers) > 1:
        rows = [
            [row.provider, money.exact(row.effective), money.exact(row.billed)]
            for row in providers.head(20).itertuples()
        ]
        columns = [words_column("Provider"), Column("Effective"), Column("Billed")]
        blocks.append(Table(columns, rows, ["Total", money.exact(bridge.start), money.exact(bridge.end)]))
    method = "Billed cost goes by invoice month, and effective cost by day of use."
    tables = {"invoice_bridge": _table(bridge, "effective", "billed"), "providers": providers}
    return Section([*blocks, Text(method, "method")], tables=tables)

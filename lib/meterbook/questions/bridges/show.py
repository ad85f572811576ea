"""The bridges in words."""

import pandas as pd

from meterbook.display import words
from meterbook.display.blocks import Block, Column, Item, Items, Section, Table, Text, words_column
from meterbook.display.spending import last_period
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.scope import Scope
from meterbook.questions.bridges.compute import COVERED, INVOICED_LATER, PURCHASES, USED_EARLIER, Bridge, Invoice

MEANINGS = {
    "day count": "{Last}'s daily rate, over this {noun}'s days",
    "volume": "More or less used, at {last}'s prices",
    "price": "The same usage at other prices",
    "volume or price": "Lines whose export gives no quantities",
    "new": "Not on {last}'s bill",
    "gone": "No longer on the bill",
    COVERED: "Counted as it is used, but billed with the commitment",
    PURCHASES: "Billed now, but counted as they are used",
}
CAUSES = {
    "day count": "The length of the {noun}",
    "volume": "Usage",
    "price": "Prices",
    "volume or price": "Usage or prices",
    "new": "New items",
    "gone": "Items that ended",
    "fees, tax and credits": "Fees, tax and credits",
}
INVOICE_CAUSES = {INVOICED_LATER: "timing", USED_EARLIER: "timing", COVERED: "commitments", PURCHASES: "commitments"}


def _items(bridge: Bridge, start: str, end: str, scope: Scope) -> Items:
    money, last = Money.of(scope), last_period(scope)
    items = [Item(start, amount=money.exact(bridge.start), is_total=True)]
    for name, amount in bridge.steps.items():
        meaning = MEANINGS.get(name, "").format(last=last, Last=last[0].upper() + last[1:], noun=scope.period.noun)
        if amount:
            items.append(Item(name.capitalize(), meaning, money.signed(amount)))
    return Items([*items, Item(end, amount=money.exact(bridge.end), is_total=True)])


def _table(bridge: Bridge, first: str, last: str) -> pd.DataFrame:
    return pd.DataFrame([(first, bridge.start), *bridge.steps.items(), (last, bridge.end)], columns=["step", "amount"])


def change_section(bridge: Bridge, scope: Scope, compared_part: str) -> Section:
    money, headline, findings = Money.of(scope), "Nothing changed", []
    if cause := bridge.largest:
        amount, subject = bridge.steps[cause], CAUSES[cause].format(noun=scope.noun)
        headline = f"{subject} {'added' if amount > 0 else 'took off'} the most: {money.exact(abs(amount))}"
        if cause != "price" and bridge.steps["volume"]:
            price = bridge.steps["price"]
            headline += f". Prices came to {money.signed(price)}" if price else ". Prices did not move"
        findings.append(Finding("bridge", cause, headline))
    blocks: list[Block] = [
        Text(words.sentence(headline), "lead"),
        _items(bridge, scope.against.name + compared_part, scope.period.name + compared_part, scope),
        Text("Each SKU of each pipeline is compared with itself, by the quantities on the bill.", "method"),
    ]
    return Section(blocks, tables={"bridge": _table(bridge, "previous", "current")}, findings=findings)


def invoice_cause(bridge: Bridge) -> str:
    """A word on why the invoice differs."""
    step = bridge.largest or ""
    return INVOICE_CAUSES.get(step, step)


def invoice_section(invoice: Invoice, scope: Scope) -> Section:
    money, bridge, providers = Money.of(scope), invoice.bridge, invoice.providers
    headline = f"The billed cost, {money.exact(bridge.end)}, equals the effective cost."
    if gap := bridge.end - bridge.start:
        relation = f"{money.exact(abs(gap))} {'more' if gap > 0 else 'less'} than the effective cost"
        headline = f"The billed cost, {money.exact(bridge.end)}, is {relation}, mainly through {invoice_cause(bridge)}."
    blocks: list[Block] = [Text(headline, "lead")]
    if bridge.largest:
        blocks.append(_items(bridge, "Effective cost", "Billed", scope))
    if parts := [f"{money.exact(amount)} of {name}" for name, amount in invoice.included.items() if amount]:
        blocks.append(Text(f"It includes {words.listed(parts)}."))
    if len(providers) > 1:
        rows = [[p.provider, money.exact(p.effective), money.exact(p.billed)] for p in providers.head(20).itertuples()]
        columns = [words_column("Provider"), Column("Effective"), Column("Billed")]
        blocks.append(Table(columns, rows, ["Total", money.exact(bridge.start), money.exact(bridge.end)]))
    method = "Billed cost goes by invoice month, and effective cost by day of use."
    if not scope.period.is_whole_months:
        method = "Part of a month has no invoice of its own, so the billed cost is what was charged for these days."
    tables = {"invoice_bridge": _table(bridge, "effective", "billed"), "providers": providers}
    return Section([*blocks, Text(method, "method")], tables=tables)

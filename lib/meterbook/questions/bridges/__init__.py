"""Why is spend not what it was, and not the invoice?"""

from meterbook.dataset import spending
from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Section, absent
from meterbook.display.spending import no_bill
from meterbook.display.trust import compared_part
from meterbook.questions.bridges import compute, fetch, show


@once
def change(data: Dataset) -> Section:
    """From the period before to this one: day count, volume, price, new and gone."""
    scope, spend = data.scope, spending.attribution(data)
    if scope.where and not spend:
        return no_bill(scope)
    if not (data.ledger and spend) or spend.total.previous is None or spend.total.compared is None:
        return absent(f"Nothing to compare. Add the bills of {scope.against.title} and {scope.period.title}.")
    items = fetch.items(data.ledger, scope)
    bridge = compute.change_bridge(
        items, spending.day_ratio(data), start=spend.total.previous, end=spend.total.compared
    )
    return show.change_section(bridge, scope, compared_part(data.trust))


@once
def invoice(data: Dataset) -> Section:
    """From effective cost to the invoice."""
    if found := _invoice(data):
        return show.invoice_section(found, data.scope)
    return absent(
        f"No invoice to compare. Add a bill with both the usage and the invoice of {data.scope.period.title}."
    )


def invoice_differs_through(data: Dataset) -> str | None:
    """A word on why the billed cost is not the effective cost, where it is not."""
    found = _invoice(data)
    return show.invoice_cause(found.bridge) if found and found.bridge.start != found.bridge.end else None


@once
def _invoice(data: Dataset) -> compute.Invoice | None:
    effective, billed = spending.effective(data), spending.billed(data)
    if not data.ledger or effective is None or billed is None:
        return None
    return compute.invoice(fetch.invoice_lines(data, data.ledger), effective=effective, billed=billed)

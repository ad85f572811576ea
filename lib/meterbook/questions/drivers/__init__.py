"""Why did spend move? The few slices that explain the change."""

from meterbook.analysis import drivers
from meterbook.dataset import spending
from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Section
from meterbook.display.spending import no_bill
from meterbook.model.findings import Finding
from meterbook.questions.drivers import compute, fetch, show


@once
def section(data: Dataset) -> Section:
    """The slices of any dimensions that explain the change, with the day count and a remainder."""
    if found := explanation(data):
        return show.section(found, data.scope, data.trust)
    return show.nothing_to_compare(data.scope) if spending.attribution(data) else no_bill(data.scope)


def findings(data: Dataset) -> list[Finding]:
    """The findings of `section`, for a page that does not draw its chart."""
    found = explanation(data)
    return show.findings(found, data.scope) if found else []


@once
def explanation(data: Dataset) -> compute.ExplainedChange | None:
    """None where there is nothing to compare."""
    spend = spending.attribution(data)
    if not (data.ledger and spend) or spend.total.change is None:
        return None
    dimensions = fetch.dimensions(data)
    with data.db.temporary("movement", fetch.movement(data, dimensions)) as movement:
        bill = compute.Bill.of(fetch.leaves(data, movement, dimensions), dimensions)
        found = drivers.find(bill.leaves)
        slices = [bill.named(each.conditions) for each in found]
        resources = fetch.resources(data, movement, slices) if slices and "resource" in dimensions else {}
    evidence = compute.Evidence(
        resources=resources,
        items=fetch.items(data, slices) if slices else None,
        days=fetch.known_days(data) if data.trust.is_daily else {},
        shows_owners=data.ledger.uses_teams and not data.scope.team,
    )
    return compute.explain(bill, found, evidence, data.scope, spend)

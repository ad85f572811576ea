"""What did any slice cost, by any dimensions and over time?"""

from meterbook.dataset import spending
from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Block, Section, Text
from meterbook.display.spending import no_bill
from meterbook.display.trust import notes
from meterbook.model.dimensions import TIME_UNITS
from meterbook.questions.costs import compute, fetch, show


@once
def section(data: Dataset) -> Section:
    """Cost by the dimensions of `by`, against the period before."""
    found = breakdown(data)
    return show.breakdown(found, data.scope, data.trust) if found else no_bill(data.scope)


def breakdown(data: Dataset) -> compute.Breakdown | None:
    total = spending.effective(data)
    if not data.ledger or total is None:
        return None
    by = data.parameters.by or [data.ledger.by]
    sums, is_comparable = fetch.sums(data, by), spending.is_comparable(data)
    return compute.breakdown(sums, by, total, spending.whole_previous(data), is_comparable)


def printed(found: compute.Breakdown, data: Dataset) -> list[Block]:
    """The breakdown for a terminal."""
    table = show.table(found, data.scope, data.trust, most=show.PRINTED_ROWS)
    return [Text(show.caption(found, data.scope), "title"), table, *map(Text, caveats(found, data))]


def caveats(found: compute.Breakdown, data: Dataset) -> list[str]:
    """What the reader of bare figures must know of them."""
    return [*show.comparison(found, data.scope, data.trust), *notes(data.trust)]


@once
def trend(data: Dataset) -> Section:
    """Cost over time, with the largest groups of the first dimension set apart."""
    if not data.ledger or spending.effective(data) is None:
        return no_bill(data.scope)
    dimension = next((name for name in data.parameters.by if name not in TIME_UNITS), data.ledger.by)
    span, unit = compute.trend_span(data.scope, data.ledger.span[0], data.trust.is_daily)
    return show.trend(fetch.series(data, dimension, span, unit, show.SHOWN_SERIES), dimension, unit, data.scope)

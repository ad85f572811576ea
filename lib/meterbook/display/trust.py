"""Words on whether to trust a report: what its data covers, and what it assumes."""

from collections.abc import Sequence
from datetime import date

from meterbook.dataset.trust import Trust
from meterbook.display import basis, words
from meterbook.display.spending import dimension, last_period
from meterbook.model.periods import Period
from meterbook.model.scope import Scope

SHOWN_FEEDS = 3


def warning(trust: Trust, comparable: bool, further_alerts: Sequence[str] = ()) -> str | None:
    """What a reader must know before the first figure."""
    scope, period, against = trust.scope, trust.scope.period, trust.scope.against
    parts, all_alerts = [], [*alerts(trust), *further_alerts]
    if trust.missing:
        parts.append(f"Provisional: there is no full data for {_gaps(trust.missing, period)}.")
    elif not trust.has_every_day and not all_alerts:
        parts.append(f"Provisional: the data does not cover the whole {period.noun}.")
    elif trust.awaits_invoice:
        parts.append(f"Provisional: {basis.unclosed(trust)}")
    if comparable and trust.missing_before:
        before = last_period(scope)
        parts.append(f"{before[0].upper()}{before[1:]} lacks {_gaps(trust.missing_before, against)}.")
    if comparable and trust.like_for_like:
        counted = "" if scope.noun == "month" else ", counted from the start of each"
        parts.append(f"Changes compare only the days that both {scope.noun}s have{counted}.")
    if comparable and trust.leaves_out_fees:
        parts.append("Changes leave out tax, credits and fees where the data does not have the whole month.")
    parts += [
        f"No cost has the {dimension(name)} {pattern}, which the filter names." for name, pattern in trust.unmatched
    ]
    return " ".join(parts + all_alerts) or None


def compared_part(trust: Trust) -> str:
    """What follows a period's name above a column that holds only the part of it that is compared."""
    return ", same days" if trust.like_for_like else ", before fees" if trust.leaves_out_fees else ""


def statement(trust: Trust, scope: Scope, owned_share: float | None) -> str:
    """The paragraph that closes a first screen."""
    noun = scope.period.noun
    if not trust.is_complete:
        state = f"the {noun} is provisional"
    else:
        state = f"the {noun} is complete" if trust.is_invoiced else f"no day of the {noun} is missing"
    parts = [f"Data through {words.day(scope.as_of, year=True)}; {state}.", *basis.invoice_gaps(trust)]
    if trust.closing.open and not trust.awaits_invoice:
        parts.append(f"{basis.unclosed(trust)} These figures may still change.")
    if owned_share is not None:
        parts.append(f"{words.percent(owned_share).capitalize()} of spend has an owner.")
    return " ".join(parts + notes(trust))


def alerts(trust: Trust) -> list[str]:
    """What the totals leave out, or cannot tell."""
    unpriced = [basis.unpriced(trust.unpriced, trust.scope)] if trust.unpriced else []
    spread = [basis.SPREAD_EVENLY] if trust.is_spread_evenly else []
    return unpriced + spread + [basis.LONE_AZURE[kind] for kind in trust.lone_azure]


def notes(trust: Trust) -> list[str]:
    """What the figures rest on."""
    found = []
    if trust.is_example:
        found.append("This is the generated example company.")
    if trust.lacks_history:
        found.append("The history folder holds nothing yet, so only the exports were read.")
    if trust.is_estimate:
        found.append(f"There is no bill, so costs are estimates. {basis.run_costs(trust)}")
    found += basis.vendors_usage(trust) + basis.rates(trust)
    if days := trust.sparse_days:
        found.append(f"Costs fall on only {words.count(days, 'day')}; the others are taken to have cost nothing.")
    return found


def invoice_lacks(trust: Trust) -> list[str]:
    """Every reason why the billed cost is not known to be the invoice."""
    unclosed = [basis.unclosed(trust)] if trust.closing.open else []
    return unclosed + basis.invoice_gaps(trust)


def _gaps(missing: dict[str, list[date]], period: Period) -> str:
    feeds_by_gap: dict[str, list[str]] = {}
    for feed, days in list(missing.items())[:SHOWN_FEEDS]:
        gap = f"all of {period.name}" if len(days) == period.length else words.day_ranges(days)
        feeds_by_gap.setdefault(gap, []).append(feed)
    shown = [f"{gap} ({words.listed(feeds)})" if any(feeds) else gap for gap, feeds in feeds_by_gap.items()]
    if len(missing) > SHOWN_FEEDS:
        shown.append(f"days of {len(missing) - SHOWN_FEEDS} more bills")
    return words.listed(shown)

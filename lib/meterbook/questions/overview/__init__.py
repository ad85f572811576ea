"""The first screens, which gather the findings of the other questions."""

from dataclasses import replace

from meterbook.dataset import spending
from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Section
from meterbook.display.decisions import decisions
from meterbook.model.findings import Finding, ranked
from meterbook.questions import (
    bridges,
    capacity,
    commitments,
    costs,
    drivers,
    hidden_work,
    incidents,
    margin,
    outlook,
    owners,
    queries,
    spend,
)
from meterbook.questions.overview import compute, fetch, show, show_follow_up


@once
def monthly(data: Dataset) -> Section:
    """The first screen of `monthly`."""
    spend.section(data)  # First, so that its chart is drawn while the slower questions are worked out.
    asked = [incidents.section, margin.section, queries.section]
    asked += [capacity.section, hidden_work.section, capacity.autoscale]
    findings = ranked([finding for ask in asked for finding in ask(data).findings] + _money_findings(data))
    is_judged, sides = {"anomalies": incidents.can_judge(data)}, []
    if not data.scope.where:  # A filter leaves out the runs.
        is_judged["deadlines"], sides = margin.can_judge(data), show.what_breaks(margin.what_breaks(data))
    sides += decisions(findings, data.scope, show.blind_spot(is_judged))
    alerts = margin.gaps(data) + [finding.headline for finding in since_last_report(data).findings[:1]]
    return show.section("Monthly report", _spend(data), outlook.nearest(data), sides, findings=findings, alerts=alerts)


@once
def attribution(data: Dataset) -> Section:
    """The first screen of `attribution`."""
    findings = ranked(_money_findings(data))
    sides = show.worth_knowing(findings)
    if any(finding.action for finding in findings) or not sides:
        sides += decisions(findings, data.scope)
    return show.section("Attribution report", _spend(data), outlook.nearest(data), sides, findings=findings, alerts=[])


@once
def explore(data: Dataset) -> Section:
    """The first screen of `explore`. Its chart has a section of its own."""
    findings = ranked([*drivers.findings(data), *spend.section(data).findings])
    return show.section("Cost report", replace(_spend(data), daily=None), None, [], findings=findings, alerts=[])


def who_spent_what(data: Dataset) -> Section:
    """Cost by the report's dimension with its owners, or a breakdown where `by` asks for more."""
    by = data.parameters.by
    return costs.section(data) if by and by != [data.parameters.main_dimension] else spend.section(data)


@once
def since_last_report(data: Dataset) -> Section:
    """This month against what the report before it said."""
    breach_dates = margin.breach_dates(data)
    for_next_report = {**outlook.section(data).summary, "breach_dates": breach_dates}
    if not (earlier := fetch.earlier_summary(data.scope)):
        return replace(show_follow_up.no_report(data.scope), summary=for_next_report)
    # A report forecasts only the month after its own.
    was_forecast = data.scope.against == data.scope.period.previous == data.scope.period.last_month - 1
    outcome = spending.effective(data) if data.trust.is_complete and was_forecast else None
    found = compute.follow_up(earlier, fetch.earlier_totals(data), outcome, breach_dates)
    return replace(show_follow_up.section(found, data.scope), summary={**for_next_report, "compared_with": earlier})


def _money_findings(data: Dataset) -> list[Finding]:
    changes = [*drivers.findings(data), *spend.section(data).findings, *bridges.change(data).findings]
    return [*changes, *owners.findings(data), *commitments.section(data).findings]


def _spend(data: Dataset) -> compute.Spend:
    groups, budget = spending.attribution(data), data.parameters.budget
    explanation = drivers.explanation(data)
    daily = fetch.daily(data.ledger, data.scope) if data.ledger and groups and data.trust.is_daily else None
    return compute.Spend(
        trust=data.trust,
        attribution=groups,
        explanation=explanation,
        effective=spending.effective(data),
        billed=spending.billed(data),
        invoice_differs_through=bridges.invoice_differs_through(data),
        budget=None if budget is None else spending.budget_for(budget, data.scope.period),
        owned_share=spending.owned_share(data, data.scope.period),
        day_ratio=spending.day_ratio(data),
        daily=daily,
    )

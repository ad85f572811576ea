"""The first screens of `monthly` and `attribution`, which gather the findings of the sections below them."""

from collections.abc import Sequence
from dataclasses import replace

from meterbook.display.blocks import Section
from meterbook.model.findings import Finding, ranked
from meterbook.model.money import cents
from meterbook.questions import incidents, margin
from meterbook.questions.bridges import show as bridges
from meterbook.questions.outlook import show as outlook
from meterbook.questions.overview import show as opening
from meterbook.questions.overview.follow_up import LastReport
from meterbook.questions.owners.fetch import Owners


def monthly(answers: Sequence[Section], owners: Owners, last_report: LastReport) -> Section:
    data, findings = owners.data, _findings(answers, owners)
    unseen = ["anomalies"] * (not incidents.can_judge(data)) + ["deadlines"] * (not margin.can_judge(data))
    blind_spot = f"There is too little data to judge {' or '.join(unseen)}." if unseen else ""
    sides = [*opening.what_breaks(margin.what_breaks(data)), *opening.decisions(findings, data.scope, blind_spot)]
    alerts = margin.gaps(data) + last_report.restatements()[:1]
    return opening.section("Monthly report", _spend(owners), sides, findings, data.scope, data.trust, alerts)


def attribution(answers: Sequence[Section], owners: Owners) -> Section:
    data, findings = owners.explanation.data, _findings(answers, owners)
    sides = opening.worth_knowing(findings)
    if any(finding.action for finding in findings) or not sides:
        sides += opening.decisions(findings, data.scope, "")
    return opening.section("Attribution report", _spend(owners), sides, findings, data.scope, data.trust)


def _findings(answers: Sequence[Section], owners: Owners) -> list[Finding]:
    findings = [finding for answer in answers for finding in answer.findings]
    return ranked(findings + owners.findings() + owners.explanation.commitment_findings())


def _spend(owners: Owners) -> opening.Spend:
    explanation, stats = owners.explanation, []
    data, spending = explanation.data, explanation.spending
    budget = owners.budgets.get(data.team) if data.team else data.parameters.budget
    if budget is not None and spending.effective is not None:
        stats.append(outlook.budget_stat(spending.effective, budget, data.scope, data.trust.has_every_day))
    if ahead := explanation.outlook:
        stats.append(outlook.stat(ahead.month_end or ahead.next_month, data.scope))
    overview = spending.overview()
    differs = cents(overview.billed or 0) != cents(spending.effective or 0)
    differs_by = bridges.invoice_note(explanation.invoice) if explanation.invoice and differs else ""
    return replace(overview, invoice_differs_by=differs_by, outlook=stats)

"""Telling each owner only what is new, by mail or webhook."""

import os
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from meterbook.display.blocks import Item, Items, Text
from meterbook.model.errors import InputError, MeterbookError
from meterbook.model.findings import Finding
from meterbook.model.mail import Mail, bare_address
from meterbook.model.progress import Progress
from meterbook.model.secrets import WEBHOOK
from meterbook.publish.mail.body import SIGNATURE, Body
from meterbook.publish.mail.figures import Summary
from meterbook.publish.mail.sender import Sender
from meterbook.publish.mail.sending import Options, Result
from meterbook.publish.mail.smtp import SmtpClient
from meterbook.publish.mail.stored import Notice, SentFile, locked, now, read_sent
from meterbook.publish.mail.web import post_to_webhook
from meterbook.publish.mail.webhooks import Webhooks
from meterbook.publish.plan import Request
from meterbook.publish.report import build
from meterbook.reading.cache import digest

MOST_LISTED = 20
# An alert that clears and returns within this time is the same one.
FLAPPING = timedelta(hours=36)
REMEMBERED_INCIDENTS = timedelta(days=400)


@dataclass(frozen=True)
class NoticeRecord:
    """What one report has told, in the record and in its copy beside the report."""

    sender: Sender
    team: str | None
    file: SentFile[Notice]
    copy: SentFile[Notice]

    @property
    def entries(self) -> list[Notice]:
        """This sender's notices. A finding is the same whether the company's run or its team's made it."""
        report, series = self.sender.notebook.name, self.sender.mail.series
        entries = [e for e in self.file.entries if (e.scope[0], e.series) == (report, series)]
        origins = {repr(entry.origin): entry for entry in entries}
        others = {origin for origin, entry in origins.items() if self.sender.is_another(entry)}
        return [entry for entry in entries if repr(entry.origin) not in others]

    def refresh(self, copied: list[Notice], current: set[str]) -> None:
        """Take in what only copies know, and forget what has cleared."""
        # An old copy must not bring back an alert that the record has forgotten.
        is_first_run = not self.entries
        found = {_identity(entry): entry for entry in copied if is_first_run or not _is_cleared(entry)}
        self.file.entries = list((found | {_identity(entry): entry for entry in self.file.entries}).values())
        own = self.entries
        for entry in own:
            if entry.key in current:
                entry.seen_at = now()
        # A team's run does not see whether the findings of other teams last.
        judged = {id(entry) for entry in own if not self.team or self._is_of_team(entry)}
        self.file.entries = [e for e in self.file.entries if not (id(e) in judged and _is_cleared(e))]

    def note(self, destination: str, findings: list[Finding]) -> None:
        sender = self.sender
        facts = {"scope": (sender.notebook.name, self.team), "series": sender.mail.series, "origin": sender.origin}
        for finding in findings:
            self.file.entries.append(Notice(to=destination, key=finding.key, sent_at=now(), seen_at=now(), **facts))
        self.save()

    def save(self) -> None:
        held = set(map(_identity, [*self.copy.entries, *filter(self._is_of_team, self.entries)]))
        self.copy.entries = [entry for entry in self.file.entries if _identity(entry) in held]
        self.copy.save(for_team=bool(self.team))
        self.file.save()

    def _is_of_team(self, entry: Notice) -> bool:
        return self.sender.teams.same(entry.scope[1], self.team)


def notify(request: Request, mail: Mail, options: Options, progress: Progress) -> Result:
    if not (mail.to or mail.teams or any(name.startswith(WEBHOOK) for name in os.environ)):
        raise InputError(f"Nobody to tell. Set mail.to or mail.teams, or {WEBHOOK} in the environment.")
    sender = Sender.of(request, mail)
    copied = [entry for folder in sender.folders_with(Notice.file_name) for entry in read_sent(Notice, folder).entries]
    is_dated = request.given.get("month") or request.given.get("period")
    overrides = request.overrides | ({} if is_dated else {"month": "latest"})
    (report,) = build(replace(request, overrides=overrides), progress)
    summary = Summary.model_validate(report.summary)
    findings = [finding for finding in summary.findings if finding.action or finding.kind == "incident"]
    owners = sorted({finding.owner for finding in findings if finding.owner})
    webhooks = Webhooks(sender.teams, {*report.company_teams, *mail.teams, *mail.comments, *owners})
    result = Result(problems=list(filter(None, map(webhooks.problem, owners))))
    routes: dict[str, list[Finding]] = {}
    for finding in findings:
        if not (destinations := _destinations(finding.owner, mail, webhooks)):
            result.problems.append(f"Nobody to tell of: {finding.headline}. Set mail.to.")
        for destination in destinations:
            routes.setdefault(destination, []).append(finding)
    # A daily run's folder changes with the month, and what was said must outlast that.
    beside = report.folder if request.out else report.folder.parent
    current = {finding.key for finding in findings}
    if not options.deliver:
        record = NoticeRecord(sender, summary.team, read_sent(Notice, sender.record_folder), read_sent(Notice, beside))
        record.refresh(copied, current)
        _tell_each(routes, record, options, result)
        return result
    with locked(Notice, sender.made_record_folder(), beside) as (file, copy):
        record = NoticeRecord(sender, summary.team, file, copy)
        record.refresh([*copied, *copy.entries], current)
        record.save()  # If the record cannot be written, find out before a notice goes.
        _tell_each(routes, record, options, result)
    return result


def _tell_each(routes: dict[str, list[Finding]], record: NoticeRecord, options: Options, result: Result) -> None:
    mail, entries = record.sender.mail, record.entries
    for destination, findings in routes.items():
        earlier = [entry for entry in entries if entry.to == destination]
        known = set() if options.resend else {entry.key for entry in earlier}
        if not (new := [finding for finding in findings if finding.key not in known]):
            continue
        if not options.resend and any(_age(entry.sent_at) < timedelta(hours=mail.quiet_hours) for entry in earlier):
            result.lines.append(f"{len(new)} new for {destination} wait for the end of mail.quiet_hours")
            continue
        result.lines.append(f"{'To' if options.deliver else 'Would tell'} {destination}:")
        result.lines += [f"  {finding.headline}" for finding in new]
        if options.deliver:
            token = digest(record.file.salt, destination, [finding.key for finding in new], len(earlier))
            if problem := _tell(destination, new, mail, token):
                result.problems.append(f"Not sent to {destination}: {problem}")
            else:
                record.note(destination, new)
    result.lines = result.lines or ["Nothing is new."]


def _identity(entry: Notice) -> tuple[str, ...]:
    return entry.scope[0], entry.to, entry.key, entry.sent_at


def _age(moment: str) -> timedelta:
    return datetime.now(UTC) - datetime.fromisoformat(moment)


def _is_cleared(entry: Notice) -> bool:
    return _age(entry.seen_at) >= (REMEMBERED_INCIDENTS if entry.key.startswith("incident|") else FLAPPING)


def _destinations(owner: str | None, mail: Mail, webhooks: Webhooks) -> list[str]:
    """Addresses and names of webhook variables: the owner's own, else the company's."""
    addresses, hook = mail.addresses_of(owner, webhooks.teams), webhooks.variable(owner) if owner else None
    if not addresses and not hook:
        addresses, hook = mail.to, WEBHOOK if os.environ.get(WEBHOOK) else None
    return list(dict.fromkeys([*(bare_address(to).lower() for to in addresses), *filter(None, [hook])]))


def _tell(destination: str, findings: list[Finding], mail: Mail, token: str) -> str | None:
    """Mail or post the findings. The result is what went wrong, if anything."""
    items = [
        Item(f.headline, detail=". ".join(filter(None, [f.action, f.owner and f"Owner: {f.owner}"])), link=f.link)
        for f in findings[:MOST_LISTED]
    ]
    subject, unlisted = findings[0].headline, len(findings) - len(items)
    if len(findings) > 1:
        subject += f" (and {len(findings) - 1} more)"
    footer = f"{unlisted} more are in the report. {SIGNATURE}" if unlisted else SIGNATURE
    body = Body.of(subject, [Text("New since the last notice", "label"), Items(items)], footer)
    if not destination.startswith(WEBHOOK):
        return SmtpClient(mail).tell(body, to=[destination], token=token)
    try:
        post_to_webhook(destination, body.text)
    except MeterbookError as error:
        return str(error)
    return None

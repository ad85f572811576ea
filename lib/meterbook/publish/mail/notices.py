"""Telling each owner only what is new, by mail or webhook."""

import os
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from meterbook.model.errors import InputError, MeterbookError
from meterbook.model.mail import WEBHOOK, Mail, bare_address
from meterbook.model.progress import Progress
from meterbook.publish.mail.body import Body, text_block
from meterbook.publish.mail.memory import NOTICES, Entry, Memory, now, recall, remembered
from meterbook.publish.mail.message import compose
from meterbook.publish.mail.sender import Sender
from meterbook.publish.mail.sending import Order, Result
from meterbook.publish.mail.smtp import Postman
from meterbook.publish.mail.web import post_to_webhook
from meterbook.publish.mail.webhooks import Webhooks
from meterbook.publish.plan import Request
from meterbook.publish.report import build
from meterbook.reading.cache import digest

MOST_LISTED = 20
# An alert that clears and returns within this time is the same one.
FLAPPING = timedelta(hours=36)
REMEMBERED_INCIDENTS = timedelta(days=400)
Finding = dict[str, Any]


@dataclass(frozen=True)
class Told:
    """What one report has told, in the record and in its copy beside the report."""

    sender: Sender
    team: str | None
    memory: Memory
    copy: Memory

    @property
    def entries(self) -> list[Entry]:
        """A finding is the same whether the company's run or its team's made it."""
        report, series = self.sender.notebook.name, self.sender.mail.series
        entries = [e for e in self.memory.entries if (e["scope"][0], e.get("series")) == (report, series)]
        origins = {repr(entry.get("origin")): entry for entry in entries}
        others = {origin for origin, entry in origins.items() if self.sender.is_another(entry)}
        return [entry for entry in entries if repr(entry.get("origin")) not in others]

    def refresh(self, copied: list[Entry], current: set[str]) -> None:
        """Take in what only copies know, and forget what has cleared."""
        # An old copy must not bring back an alert that the record has forgotten.
        is_first_run = not self.entries
        found = {_identity(entry): entry for entry in copied if is_first_run or not _is_cleared(entry)}
        self.memory.entries = list((found | {_identity(entry): entry for entry in self.memory.entries}).values())
        own = self.entries
        for entry in own:
            if entry["key"] in current:
                entry["seen_at"] = now()
        # A team's run does not see whether the findings of other teams last.
        judged = {id(entry) for entry in own if not self.team or self._is_of_team(entry)}
        self.memory.entries = [e for e in self.memory.entries if not (id(e) in judged and _is_cleared(e))]

    def note(self, destination: str, findings: list[Finding]) -> None:
        facts: Entry = {"scope": [self.sender.notebook.name, self.team], "series": self.sender.mail.series}
        facts |= {"origin": self.sender.origin, "to": destination, "sent_at": now(), "seen_at": now()}
        self.memory.entries += [{**facts, "key": _key(finding)} for finding in findings]
        self.save()

    def save(self) -> None:
        held = set(map(_identity, self.copy.entries))
        held |= {_identity(entry) for entry in self.entries if self._is_of_team(entry)}
        self.copy.entries = [
            # A file's name is not for a team to see.
            {name: value for name, value in entry.items() if name != "origin" or not self.team}
            for entry in self.memory.entries
            if _identity(entry) in held
        ]
        self.copy.save()
        self.memory.save()

    def _is_of_team(self, entry: Entry) -> bool:
        return self.sender.teams.same(entry["scope"][1], self.team)


def notify(request: Request, mail: Mail, order: Order, progress: Progress) -> Result:
    if not (mail.to or mail.teams or any(name.startswith(WEBHOOK) for name in os.environ)):
        raise InputError(f"Nobody to tell. Set mail.to or mail.teams, or {WEBHOOK} in the environment.")
    sender = Sender.of(request, mail)
    copied = [entry for path in sender.copies(NOTICES) for entry in recall(path).entries]
    overrides = request.overrides | ({} if request.given.get("month") else {"month": "latest"})
    (report,) = build(replace(request, overrides=overrides), progress)
    findings = [finding for finding in report.summary["findings"] if finding["action"] or finding["kind"] == "incident"]
    owners = sorted({finding["owner"] for finding in findings if finding["owner"]})
    webhooks = Webhooks(sender.teams, {*report.company_teams, *mail.teams, *mail.comments, *owners})
    result = Result(problems=list(filter(None, map(webhooks.problem, owners))))
    routes: dict[str, list[Finding]] = {}
    for finding in findings:
        if not (destinations := _destinations(finding["owner"], mail, webhooks)):
            result.problems.append(f"Nobody to tell of: {finding['headline']}. Set mail.to.")
        for destination in destinations:
            routes.setdefault(destination, []).append(finding)
    # A daily run's folder changes with the month, and what was said must outlast that.
    beside = (report.folder if request.out else report.folder.parent) / NOTICES
    team, current = report.summary["team"], set(map(_key, findings))
    if not order.deliver:
        told = Told(sender, team, recall(sender.record_folder / NOTICES), recall(beside))
        told.refresh(copied, current)
        _tell_each(routes, told, order, result)
        return result
    with remembered(sender.open_record(NOTICES), beside) as (memory, copy):
        if not memory.path.exists():
            memory.salt = copy.salt
        told = Told(sender, team, memory, copy)
        told.refresh([*copied, *copy.entries], current)
        told.save()  # If the record cannot be written, find out before a notice goes.
        _tell_each(routes, told, order, result)
    return result


def _tell_each(routes: dict[str, list[Finding]], told: Told, order: Order, result: Result) -> None:
    mail, entries = told.sender.mail, told.entries
    for destination, findings in routes.items():
        earlier = [entry for entry in entries if entry["to"] == destination]
        known = set() if order.resend else {entry["key"] for entry in earlier}
        if not (new := [finding for finding in findings if _key(finding) not in known]):
            continue
        if not order.resend and any(_age(entry["sent_at"]) < timedelta(hours=mail.quiet_hours) for entry in earlier):
            result.lines.append(f"{len(new)} new for {destination} wait for the end of mail.quiet_hours")
            continue
        result.lines.append(f"{'To' if order.deliver else 'Would tell'} {destination}:")
        result.lines += [f"  {finding['headline']}" for finding in new]
        if order.deliver:
            token = digest(told.memory.salt, destination, list(map(_key, new)), len(earlier))
            if problem := _tell(destination, new, mail, token):
                result.problems.append(f"Not sent to {destination}: {problem}")
            else:
                told.note(destination, new)
    result.lines = result.lines or ["Nothing is new."]


def _key(finding: Finding) -> str:
    return f"{finding['kind']}|{finding['subject'].lower()}|{finding['since'] or ''}"


def _identity(entry: Entry) -> tuple[str, ...]:
    return entry["scope"][0], entry["to"], entry["key"], entry["sent_at"]


def _age(moment: str) -> timedelta:
    return datetime.now(UTC) - datetime.fromisoformat(moment)


def _is_cleared(entry: Entry) -> bool:
    return _age(entry["seen_at"]) >= (REMEMBERED_INCIDENTS if entry["key"].startswith("incident|") else FLAPPING)


def _destinations(owner: str | None, mail: Mail, webhooks: Webhooks) -> list[str]:
    """Addresses and names of webhook variables: the owner's own, else the company's."""
    addresses, hook = mail.addresses_of(owner, webhooks.teams), webhooks.variable(owner) if owner else None
    if not addresses and not hook:
        addresses, hook = mail.to, WEBHOOK if os.environ.get(WEBHOOK) else None
    return list(dict.fromkeys([*(bare_address(to).lower() for to in addresses), *filter(None, [hook])]))


def _tell(destination: str, findings: list[Finding], mail: Mail, token: str) -> str | None:
    entries = [
        {
            "title": f["headline"],
            "amount": "",
            "link": f.get("link"),
            "detail": ". ".join(filter(None, [f["action"], f["owner"] and f"Owner: {f['owner']}"])),
        }
        for f in findings[:MOST_LISTED]
    ]
    subject = findings[0]["headline"] + f" (and {len(findings) - 1} more)" * (len(findings) > 1)
    rest = f"{len(findings) - MOST_LISTED} more are in the report. " * (len(findings) > MOST_LISTED)
    body = Body.of(
        subject,
        [text_block("New since the last notice", "label"), {"type": "Items", "entries": entries}],
        f"{rest}Made with Meterbook.",
    )
    if destination.startswith(WEBHOOK):
        try:
            post_to_webhook(destination, body.text)
        except MeterbookError as error:
            return str(error)
        return None
    postman = Postman(mail)
    return postman.send(compose(body, str(mail.sender), [destination], token, {}), [destination], lambda _: None).get(
        destination
    )

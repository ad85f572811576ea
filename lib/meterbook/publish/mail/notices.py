"""Telling each owner only what is new, by mail or webhook."""

import os
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from meterbook.engine.cache import digest
from meterbook.model.errors import InputError, MeterbookError
from meterbook.model.mail import WEBHOOK, Mail, bare_address
from meterbook.model.progress import Progress
from meterbook.publish.mail.body import Body, text_block
from meterbook.publish.mail.memory import Memory, now, remembered
from meterbook.publish.mail.message import compose
from meterbook.publish.mail.sending import Order, Result
from meterbook.publish.mail.smtp import Postman
from meterbook.publish.mail.web import post_to_webhook
from meterbook.publish.plan import Request
from meterbook.publish.report import build

RECORD = "notices.json"
MOST_LISTED = 20
# An alert that clears and returns within this time is the same one.
FLAPPING = timedelta(hours=36)
REMEMBERED_INCIDENTS = timedelta(days=400)
Finding = dict[str, Any]


def notify(request: Request, mail: Mail, order: Order, progress: Progress) -> Result:
    if not (mail.to or mail.teams or any(name.startswith(WEBHOOK) for name in os.environ)):
        raise InputError(f"Nobody to tell. Set mail.to or mail.teams, or {WEBHOOK} in the environment.")
    overrides = request.overrides | ({} if request.given.get("month") else {"month": "latest"})
    (report,) = build(replace(request, overrides=overrides), progress)
    findings = [finding for finding in report.summary["findings"] if finding["action"] or finding["kind"] == "incident"]
    routes: dict[str, list[Finding]] = {}
    for finding in findings:
        for destination in _destinations(finding, mail):
            routes.setdefault(destination, []).append(finding)
    # A daily run's folder changes with the month, and what was said must outlast that.
    record = (report.folder if request.out else report.folder.parent) / RECORD
    result, scope = Result(), [report.summary["report"], report.summary["team"]]
    result.problems += [
        f"Nobody to tell of: {f['headline']}. Set mail.to." for f in findings if not _destinations(f, mail)
    ]
    with remembered(record) as memory:
        _forget_cleared(memory, scope, {_key(finding) for finding in findings})
        for destination, own in routes.items():
            told = [entry for entry in memory.entries if entry["to"] == destination and entry["scope"] == scope]
            known = set() if order.resend else {entry["key"] for entry in told}
            if not (new := [finding for finding in own if _key(finding) not in known]):
                continue
            if not order.resend and any(_age(entry["sent_at"]) < timedelta(hours=mail.quiet_hours) for entry in told):
                result.lines.append(f"{len(new)} new for {destination} wait for the end of mail.quiet_hours")
                continue
            result.lines += [
                f"{'To' if order.deliver else 'Would tell'} {destination}:",
                *(f"  {f['headline']}" for f in new),
            ]
            if order.deliver:
                memory.save()
                if problem := _tell(
                    destination, new, mail, digest(memory.salt, destination, list(map(_key, new)), len(told))
                ):
                    result.problems.append(f"Not sent to {destination}: {problem}")
                    continue
                memory.entries += [
                    {"scope": scope, "to": destination, "key": _key(f), "sent_at": now(), "seen_at": now()} for f in new
                ]
                memory.save()
        if order.deliver:
            memory.save()
    result.lines = result.lines or ["Nothing is new."]
    return result


def _key(finding: Finding) -> str:
    return f"{finding['kind']}|{finding['subject'].lower()}|{finding['since'] or ''}"


def _age(moment: str) -> timedelta:
    return datetime.now(UTC) - datetime.fromisoformat(moment)


def _forget_cleared(memory: Memory, scope: list[str | None], current: set[str]) -> None:
    for entry in memory.entries:
        if entry["scope"] == scope and entry["key"] in current:
            entry["seen_at"] = now()
    memory.entries = [
        e
        for e in memory.entries
        if _age(e["seen_at"]) < (REMEMBERED_INCIDENTS if e["key"].startswith("incident|") else FLAPPING)
    ]


def _destinations(finding: Finding, mail: Mail) -> list[str]:
    """Addresses and names of webhook variables: the owner's own, else the company's."""
    owner = (finding["owner"] or "").lower()
    hook = f"{WEBHOOK}_{re.sub(r'[^A-Z0-9]', '_', owner.upper())}"
    own = mail.addresses_of(owner)
    hooks = [hook] if os.environ.get(hook) else []
    if not own and not hooks:
        own, hooks = mail.to, [WEBHOOK] if os.environ.get(WEBHOOK) else []
    return list(dict.fromkeys([*(bare_address(to).lower() for to in own), *hooks]))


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

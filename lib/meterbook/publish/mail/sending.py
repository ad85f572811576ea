"""Drafting a report's mails, and delivering those that are outstanding."""

import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from meterbook.engine.cache import digest
from meterbook.model.errors import InputError, MeterbookError
from meterbook.model.loading import validate
from meterbook.model.mail import Mail, bare_address
from meterbook.model.progress import Progress
from meterbook.publish import folders
from meterbook.publish.mail.body import Body, blocks_of, text_block
from meterbook.publish.mail.memory import Memory, now, remembered
from meterbook.publish.mail.message import compose
from meterbook.publish.mail.smtp import Postman
from meterbook.publish.plan import Request
from meterbook.publish.report import Report, build

DRAFT_SENDER = "meterbook@example.invalid"
RECORD = "deliveries.json"


@dataclass(frozen=True)
class Order:
    deliver: bool = False
    resend: bool = False
    allow_incomplete: bool = False


@dataclass
class Result:
    """`lines` are for the user. With `problems` or `held`, someone did not get their mail."""

    lines: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    held: str | None = None


@dataclass(frozen=True)
class Letter:
    report: Report
    to: list[str]
    body: Body
    attachments: dict[str, bytes]

    @property
    def key(self) -> dict[str, Any]:
        """A daily report is a new mail each day."""
        summary = self.report.summary
        period = summary["as_of"][:10] if "as_of" in summary else summary.get("month", "undated")
        return {"report": summary["report"], "month": period, "team": (summary["team"] or "").lower() or None}


def mail_settings(request: Request) -> Mail:
    return validate(Mail, request.given.get("mail") or {}, "Parameters: mail")


def send(request: Request, mail: Mail, order: Order, progress: Progress) -> Result:
    only_team = request.given.get("team")
    postman = Postman(mail) if order.deliver else None
    if order.deliver and not (_recipients(mail, only_team) or (not only_team and any(mail.teams.values()))):
        raise InputError(
            f"Nobody to send to. Set mail.teams.{only_team}."
            if only_team
            else "Nobody to send to. Set mail.to or mail.teams."
        )
    request = replace(request, also=[name for name in mail.attach if name != "html"])
    try:
        reports = build(request, progress, [] if only_team else list(mail.teams))
    except InputError as error:
        raise InputError(str(error) if only_team else re.sub("^team is", "mail.teams has", str(error))) from None
    letters, result = [_letter(report, mail) for report in reports], Result()
    for letter in letters:
        draft = compose(
            letter.body, mail.sender or DRAFT_SENDER, letter.to, digest(letter.key, now()), letter.attachments
        )
        folders.add({"mail/draft.eml": draft, "mail/preview.html": letter.body.preview.encode()}, letter.report.folder)
        result.lines += [
            letter.body.subject,
            f"  To: {', '.join(letter.to) or 'nobody'}",
            f"  Draft and preview: {letter.report.folder / 'mail'}",
        ]
    summary = reports[0].summary
    if summary.get("provisional") and "as_of" not in summary and not order.allow_incomplete:
        result.held = (
            f"The data for {summary['month']} is incomplete, so the mail is held. "
            f"Send it anyway with --allow-incomplete."
        )
    if not postman:
        result.lines += [*filter(None, [result.held]), "Nothing was sent. Add --deliver to send."]
        return replace(result, held=None)
    for letter in [letter for letter in letters if letter.to and not result.held]:
        progress(f"Checking the mail to {', '.join(letter.to)}")
        with remembered(letter.report.folder / RECORD) as memory:
            _deliver(letter, mail, postman, memory, order.resend, result)
    return result


def _recipients(mail: Mail, team: str | None) -> list[str]:
    return mail.addresses_of(team) if team else mail.to


def _letter(report: Report, mail: Mail) -> Letter:
    summary = report.summary
    team, title = summary["team"], summary.get("title") or f"{summary['report']} {summary.get('month', '')}"
    comment = mail.comment_for(team) if team else mail.comment
    stem = f"{summary['report']}-{summary.get('month', 'report')}"
    attachments = {f"{stem}.{kind}": report.files[f"report.{kind}"] for kind in mail.attach}
    blocks = [text_block(comment, "comment")] if comment else []
    blocks += blocks_of(json.loads(report.files["report.ipynb"]))
    footer = "The full report is attached. " * bool({"html", "pdf"} & set(mail.attach)) + "Made with Meterbook."
    return Letter(
        report, _recipients(mail, team), Body.of(f"{team}, {title}" if team else title, blocks, footer), attachments
    )


def _deliver(letter: Letter, mail: Mail, postman: Postman, memory: Memory, resend: bool, result: Result) -> None:
    earlier = [entry for entry in memory.entries if letter.key.items() <= entry.items()]
    served = set() if resend else {entry["recipient"] for entry in earlier}
    addresses = list({bare_address(to).lower(): bare_address(to) for to in letter.to}.values())
    result.lines += [f"Already sent to {address}" for address in addresses if address.lower() in served]
    if not (outstanding := [address for address in addresses if address.lower() not in served]):
        return
    # If the record cannot be written, find out before the mail goes.
    memory.save()

    def note(accepted: list[str]) -> None:
        memory.entries += [{**letter.key, "recipient": address.lower(), "sent_at": now()} for address in accepted]
        memory.save()
        result.lines += [f"Sent to {address}" for address in accepted]

    message = compose(
        letter.body, str(mail.sender), letter.to, digest(memory.salt, letter.key, len(earlier)), letter.attachments
    )
    refused = postman.send(message, outstanding, note)
    result.problems += [f"Not sent to {address}: {why}" for address, why in refused.items()]


def tell_operator(mail: Mail, report: str, what: str, why: str) -> str | None:
    """Gives what went wrong with that, if anything."""
    if not mail.operator:
        return None
    subject = f"Meterbook: {Path(report).stem} {what}"
    body = Body.of(
        subject,
        [text_block(subject, "title"), text_block(why)],
        "Once that is put right, run the same command again.",
    )
    try:
        postman = Postman(mail)
        message = compose(body, str(mail.sender), mail.operator, digest(subject, why, now()), {})
        refused = postman.send(message, [bare_address(to) for to in mail.operator], lambda _: None)
    except MeterbookError as error:
        return f"The operator could not be told: {error}"
    return f"The operator could not be told: {', '.join(refused.values())}" if refused else None

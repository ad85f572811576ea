"""Drafting a report's mails, and delivering those that are outstanding."""

import json
import re
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path

from meterbook.display import words
from meterbook.model.errors import InputError, MeterbookError
from meterbook.model.loading import validate
from meterbook.model.mail import Mail, bare_address
from meterbook.model.periods import Month
from meterbook.model.progress import Progress
from meterbook.publish import folders
from meterbook.publish.mail.body import Block, Body, blocks_of, text_block
from meterbook.publish.mail.figures import Change, changes
from meterbook.publish.mail.memory import Entry, now
from meterbook.publish.mail.message import compose, message_id
from meterbook.publish.mail.record import Posting, Record, keep, known_deliveries, opened
from meterbook.publish.mail.sender import Sender
from meterbook.publish.mail.smtp import Postman
from meterbook.publish.plan import Request
from meterbook.publish.report import Report, build
from meterbook.reading.cache import digest

DRAFT_SENDER = "meterbook@example.invalid"
HOW_TO_CORRECT = (
    "No correction was sent. Add --correction to send one to those whose figures changed. "
    "If this is another mail altogether, such as another company's, give it a name in mail.series."
)
INFERRED = "The earlier figures are those of the report that was kept with that mail."


@dataclass(frozen=True)
class Order:
    deliver: bool = False
    resend: bool = False
    allow_incomplete: bool = False
    correction: bool = False


@dataclass
class Result:
    """`lines` are for the user. With `problems` or `held`, someone did not get their mail.

    `outdated` says who has figures that have since changed.
    """

    lines: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    held: str | None = None
    outdated: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Batch:
    """Recipients who have had the same. `thread` holds the Message-IDs of that, and `changes` what is wrong in it."""

    addresses: list[str]
    thread: list[str]
    changes: list[Change]
    last: Entry


@dataclass(frozen=True)
class Letter:
    report: Report
    posting: Posting
    to: list[str]
    blocks: list[Block]
    footer: str
    attachments: dict[str, bytes]

    @cached_property
    def body(self) -> Body:
        summary = self.report.summary
        team, title = summary["team"], summary.get("title") or f"{summary['report']} {summary.get('month', '')}"
        return Body.of(f"{team}, {title}" if team else title, self.blocks, self.footer)

    @property
    def name(self) -> str:
        summary = self.report.summary
        month = f" of {Month.parse(summary['month']).title}" if "month" in summary else ""
        team = f" for {summary['team']}" if summary["team"] else ""
        return f"{summary['report']} report{month}{team}"

    def correction(self, batch: Batch) -> Body:
        main = batch.changes[0]
        subject = f"Correction: {main.label} in the {self.name} is {main.after}, not {main.before}"
        sent = words.day(date.fromisoformat(batch.last["sent_at"][:10]), year=True)
        opening = f"This is a correction. It replaces the {self.name} that was sent to you on {sent}."
        return Body.of(subject, [text_block(f"{opening} {_what_changed(batch)}", "warning"), *self.blocks], self.footer)

    def batches(self, entries: list[Entry]) -> list[Batch]:
        earlier = self.posting.among(entries)
        batches: dict[tuple[str, ...], Batch] = {}
        for lowered, address in {bare_address(to).lower(): bare_address(to) for to in self.to}.items():
            own = [entry for entry in earlier if entry["recipient"] == lowered]
            thread, last = [entry["message_id"] for entry in own], own[-1] if own else {}
            changed = changes(last.get("figures", {}), self.posting.figures)
            batches.setdefault(tuple(thread), Batch([], thread, changed, last)).addresses.append(address)
        return list(batches.values())

    def outdated(self, batch: Batch) -> str:
        return f"The {self.name} has changed since it was sent to {', '.join(batch.addresses)}. {_what_changed(batch)}"


def _what_changed(batch: Batch) -> str:
    sentences = " ".join(map(str, batch.changes))
    return f"{sentences} {INFERRED}" if batch.last.get("is_inferred") else sentences


def mail_settings(request: Request) -> Mail:
    return validate(Mail, request.given.get("mail") or {}, "Parameters: mail")


def send(request: Request, mail: Mail, order: Order, progress: Progress) -> Result:
    sender, only_team = Sender.of(request, mail), request.given.get("team")
    postman = Postman(mail) if order.deliver else None
    if order.deliver and not (_recipients(sender, only_team) or (not only_team and any(mail.teams.values()))):
        raise InputError(
            f"Nobody to send to. Set mail.teams.{only_team}."
            if only_team
            else "Nobody to send to. Set mail.to or mail.teams."
        )
    known = known_deliveries(sender)
    keep(sender, known)
    mailed = [(entry["team"], entry["month"]) for entry in known if entry["report"] == sender.notebook.name]
    request = replace(request, also=[name for name in mail.attach if name != "html"], mailed=mailed)
    try:
        reports = build(request, progress, [] if only_team else list(mail.teams))
    except InputError as error:
        raise InputError(str(error) if only_team else re.sub("^team is", "mail.teams has", str(error))) from None
    letters, result = [_letter(report, sender) for report in reports], Result()
    for letter in letters:
        result.lines += _draft(letter, mail, order, known)
    held = None if order.allow_incomplete else _reason_to_hold(letters)
    if not postman:
        result.lines += [*filter(None, [held]), "Nothing was sent. Add --deliver to send."]
        return result
    if held:
        news = [letter.outdated(batch) for letter in letters for batch in letter.batches(known) if batch.changes]
        return replace(result, held="\n".join([held, *news]))
    for letter in [letter for letter in letters if letter.to]:
        progress(f"Checking the mail to {', '.join(letter.to)}")
        with opened(letter.posting, letter.report.folder, known) as record:
            for batch in letter.batches(record.memory.entries):
                if batch.changes and not (order.correction or order.resend):
                    result.outdated.append(letter.outdated(batch))
                elif batch.thread and not (batch.changes or order.resend):
                    result.lines += [f"Already sent to {address}" for address in batch.addresses]
                else:
                    _deliver(letter, batch, postman, record, result)
    return result


def _recipients(sender: Sender, team: str | None) -> list[str]:
    return sender.mail.addresses_of(str(team), sender.teams) if team else sender.mail.to


def _letter(report: Report, sender: Sender) -> Letter:
    summary, mail = report.summary, sender.mail
    comment = mail.comment_for(summary["team"], sender.teams) if summary["team"] else mail.comment
    stem = f"{summary['report']}-{summary.get('month', 'report')}"
    blocks = [text_block(comment, "comment")] if comment else []
    attached = "The full report is attached. " if {"html", "pdf"} & set(mail.attach) else ""
    return Letter(
        report=report,
        posting=Posting.of(sender, summary),
        to=_recipients(sender, summary["team"]),
        blocks=blocks + blocks_of(json.loads(report.files["report.ipynb"])),
        footer=f"{attached}Made with Meterbook.",
        attachments={f"{stem}.{kind}": report.files[f"report.{kind}"] for kind in mail.attach},
    )


def _draft(letter: Letter, mail: Mail, order: Order, known: list[Entry]) -> list[str]:
    """Write the draft, and say what it is. With --correction, it is the correction if one is due."""
    outdated = [batch for batch in letter.batches(known) if batch.changes]
    body, to, thread = letter.body, letter.to, []
    if outdated and (order.correction or order.resend):
        body, to, thread = letter.correction(outdated[0]), outdated[0].addresses, outdated[0].thread
    token = digest(letter.posting.key, now())
    draft = compose(body, mail.sender or DRAFT_SENDER, to, token, letter.attachments, thread)
    folders.add({"mail/draft.eml": draft, "mail/preview.html": body.preview.encode()}, letter.report.folder)
    lines = [
        body.subject,
        f"  To: {', '.join(to) or 'nobody'}",
        f"  Draft and preview: {letter.report.folder / 'mail'}",
    ]
    return lines if order.deliver else lines + [f"  {letter.outdated(batch)}" for batch in outdated]


def _reason_to_hold(letters: list[Letter]) -> str | None:
    """It quotes the report's own warning, which says what is lacking."""
    summary = letters[0].report.summary
    if not summary.get("provisional") or "as_of" in summary:
        return None
    warnings = [block["text"] for block in letters[0].blocks if block.get("style") == "warning"]
    held = f"The data for {summary['month']} is incomplete, so the mail is held."
    return " ".join([held, *warnings[:1], "Send it anyway with --allow-incomplete."])


def _deliver(letter: Letter, batch: Batch, postman: Postman, record: Record, result: Result) -> None:
    sender = str(postman.mail.sender)
    token = digest(record.memory.salt, letter.posting.key, letter.posting.figures, batch.thread)
    if batch.changes:
        message = compose(letter.correction(batch), sender, batch.addresses, token, letter.attachments, batch.thread)
    else:
        message = compose(letter.body, sender, letter.to, token, letter.attachments)

    def note(accepted: list[str]) -> None:
        record.note(accepted, message_id(token, sender))
        result.lines += [f"{'Sent a correction' if batch.changes else 'Sent'} to {address}" for address in accepted]

    refused = postman.send(message, batch.addresses, note)
    result.problems += [f"Not sent to {address}: {why}" for address, why in refused.items()]


def tell_operator(mail: Mail, report: str, what: str, why: str) -> str | None:
    """Gives what went wrong with that, if anything."""
    if not mail.operator:
        return None
    subject = f"Meterbook: {Path(report).stem} {what}"
    body = Body.of(
        subject,
        [text_block(subject, "title"), text_block(why)],
        "Made with Meterbook.",
    )
    try:
        postman = Postman(mail)
        message = compose(body, str(mail.sender), mail.operator, digest(subject, why, now()), {})
        refused = postman.send(message, [bare_address(to) for to in mail.operator], lambda _: None)
    except MeterbookError as error:
        return f"The operator could not be told: {error}"
    return f"The operator could not be told: {', '.join(refused.values())}" if refused else None

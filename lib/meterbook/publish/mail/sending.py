"""Drafting a report's mails, and delivering those that are outstanding."""

import json
import re
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path

from meterbook.display import words
from meterbook.display.blocks import Text
from meterbook.display.spending import conditions
from meterbook.model.errors import InputError, MeterbookError
from meterbook.model.loading import validate
from meterbook.model.mail import Mail, bare_address
from meterbook.model.period_names import parse_period
from meterbook.model.progress import Progress
from meterbook.publish import folders
from meterbook.publish.mail.body import LONGEST_TEXT, SIGNATURE, Block, Body, blocks_of
from meterbook.publish.mail.figures import Change, Summary, changes
from meterbook.publish.mail.message import compose, message_id
from meterbook.publish.mail.record import Mailing, Record, add_to_record, known_deliveries, opened
from meterbook.publish.mail.sender import Sender
from meterbook.publish.mail.smtp import SmtpClient
from meterbook.publish.mail.stored import Delivery, now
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
class Options:
    """The flags of `meterbook send`."""

    deliver: bool = False
    resend: bool = False
    allow_incomplete: bool = False
    correction: bool = False


@dataclass
class Result:
    """What a send did. `lines` are for the user. With `problems` or `held`, someone did not get their mail.

    `outdated` says who has figures that have since changed.
    """

    lines: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    held: str | None = None
    outdated: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Batch:
    """Recipients who have had the same `earlier` mails. `changes` is what is wrong in the last of those."""

    addresses: list[str]
    earlier: list[Delivery]
    changes: list[Change]

    @property
    def thread(self) -> list[str]:
        return [entry.message_id for entry in self.earlier]

    @property
    def what_changed(self) -> str:
        sentences = " ".join(map(str, self.changes))
        return f"{sentences} {INFERRED}" if self.earlier[-1].is_inferred else sentences


@dataclass(frozen=True)
class Letter:
    """One report's mail, with its recipients."""

    folder: Path
    mailing: Mailing
    to: list[str]
    blocks: list[Block]
    footer: str
    attachments: dict[str, bytes]

    @cached_property
    def body(self) -> Body:
        summary = self.mailing.summary
        title = summary.title or f"{summary.report} {summary.month or ''}"
        return Body.of(f"{summary.team}, {title}" if summary.team else title, self.blocks, self.footer)

    @property
    def name(self) -> str:
        summary = self.mailing.summary
        period = f" of {parse_period(summary.month).title}" if summary.month else ""
        if summary.variant and summary.against and summary.parameters.get("against"):
            period += f" against {parse_period(summary.against).title}"
        team = f" for {summary.team}" if summary.team else ""
        where = f" (where {conditions(summary.where)})" if summary.where else ""
        return f"{summary.report} report{period}{team}{where}"

    def correction(self, batch: Batch) -> Body:
        main = batch.changes[0]
        subject = f"Correction: {main.label} in the {self.name} is {main.after}, not {main.before}"
        sent = words.day(date.fromisoformat(batch.earlier[-1].sent_at[:10]), year=True)
        opening = f"This is a correction. It replaces the {self.name} that was sent to you on {sent}."
        return Body.of(subject, [Text(f"{opening} {batch.what_changed}", "warning"), *self.blocks], self.footer)

    def batches(self, entries: list[Delivery]) -> list[Batch]:
        earlier = self.mailing.among(entries)
        batches: dict[tuple[str, ...], Batch] = {}
        for lowered, address in {bare_address(to).lower(): bare_address(to) for to in self.to}.items():
            own = [entry for entry in earlier if entry.recipient == lowered]
            batch = Batch([], own, changes(own[-1].figures, self.mailing.summary.figures) if own else [])
            batches.setdefault(tuple(batch.thread), batch).addresses.append(address)
        return list(batches.values())

    def news_of(self, batch: Batch) -> str:
        return f"The {self.name} has changed since it was sent to {', '.join(batch.addresses)}. {batch.what_changed}"


def mail_settings(request: Request) -> Mail:
    return validate(Mail, request.given.get("mail") or {}, "Parameters: mail")


def send(request: Request, mail: Mail, options: Options, progress: Progress) -> Result:
    sender, only_team = Sender.of(request, mail), request.given.get("team")
    client = SmtpClient(mail) if options.deliver else None
    if options.deliver and not (_recipients(sender, only_team) or (not only_team and any(mail.teams.values()))):
        missing = f"mail.teams.{only_team}" if only_team else "mail.to or mail.teams"
        raise InputError(f"Nobody to send to. Set {missing}.")
    known = known_deliveries(sender)
    add_to_record(sender, known)
    mailed = [(entry.team, entry.month) for entry in known if entry.report == sender.notebook.name]
    request = replace(request, also=[name for name in mail.attach if name != "html"], mailed=mailed)
    try:
        reports = build(request, progress, [] if only_team else list(mail.teams))
    except InputError as error:
        raise InputError(str(error) if only_team else re.sub("^team is", "mail.teams has", str(error))) from None
    letters, result = [_letter(report, sender) for report in reports], Result()
    for letter in letters:
        result.lines += _draft(letter, mail, options, known)
    held = None if options.allow_incomplete else _reason_to_hold(letters[0])
    if not client:
        result.lines += [*filter(None, [held]), "Nothing was sent. Add --deliver to send."]
        return result
    if held:
        news = [letter.news_of(batch) for letter in letters for batch in letter.batches(known) if batch.changes]
        return replace(result, held="\n".join([held, *news]))
    for letter in [letter for letter in letters if letter.to]:
        progress(f"Checking the mail to {', '.join(letter.to)}")
        with opened(letter.mailing, letter.folder, known) as record:
            for batch in letter.batches(record.file.entries):
                if batch.changes and not (options.correction or options.resend):
                    result.outdated.append(letter.news_of(batch))
                elif batch.thread and not (batch.changes or options.resend):
                    result.lines += [f"Already sent to {address}" for address in batch.addresses]
                else:
                    _deliver(letter, batch, client, record, result)
    return result


def _recipients(sender: Sender, team: str | None) -> list[str]:
    return sender.mail.addresses_of(str(team), sender.teams) if team else sender.mail.to


def _letter(report: Report, sender: Sender) -> Letter:
    summary, mail = Summary.model_validate(report.summary), sender.mail
    comment = mail.comment_for(summary.team, sender.teams) if summary.team else mail.comment
    stem = f"{summary.report}-{summary.month or 'report'}"
    blocks = blocks_of(json.loads(report.files["report.ipynb"]))
    return Letter(
        folder=report.folder,
        mailing=Mailing(sender, summary),
        to=_recipients(sender, summary.team),
        blocks=[Text(comment, "comment"), *blocks] if comment else blocks,
        footer=f"The full report is attached. {SIGNATURE}" if {"html", "pdf"} & set(mail.attach) else SIGNATURE,
        attachments={f"{stem}.{kind}": report.files[f"report.{kind}"] for kind in mail.attach},
    )


def _draft(letter: Letter, mail: Mail, options: Options, known: list[Delivery]) -> list[str]:
    """Write the draft, and say what it is. With --correction, it is the correction if one is due."""
    outdated = [batch for batch in letter.batches(known) if batch.changes]
    body, to, thread = letter.body, letter.to, []
    if outdated and (options.correction or options.resend):
        body, to, thread = letter.correction(outdated[0]), outdated[0].addresses, outdated[0].thread
    token = digest(letter.mailing.key, now())
    draft = compose(body, mail.sender or DRAFT_SENDER, to, token, letter.attachments, thread)
    folders.add({"mail/draft.eml": draft, "mail/preview.html": body.preview.encode()}, letter.folder)
    lines = [body.subject, f"  To: {', '.join(to) or 'nobody'}", f"  Draft and preview: {letter.folder / 'mail'}"]
    return lines if options.deliver else lines + [f"  {letter.news_of(batch)}" for batch in outdated]


def _reason_to_hold(letter: Letter) -> str | None:
    """Why the mail must wait, if it must. It quotes the report's own warning, which says what is lacking."""
    summary = letter.mailing.summary
    if not summary.provisional or summary.as_of:
        return None
    warnings = [block.text for block in letter.blocks if isinstance(block, Text) and block.style == "warning"]
    held = f"The data for {summary.month} is incomplete, so the mail is held."
    return " ".join([held, *warnings[:1], "Send it anyway with --allow-incomplete."])


def _deliver(letter: Letter, batch: Batch, client: SmtpClient, record: Record, result: Result) -> None:
    sender = str(client.mail.sender)
    token = digest(record.file.salt, letter.mailing.key, letter.mailing.summary.figures, batch.thread)
    if batch.changes:
        message = compose(letter.correction(batch), sender, batch.addresses, token, letter.attachments, batch.thread)
    else:
        message = compose(letter.body, sender, letter.to, token, letter.attachments)

    def note(accepted: list[str]) -> None:
        record.note(accepted, message_id(token, sender))
        result.lines += [f"{'Sent a correction' if batch.changes else 'Sent'} to {address}" for address in accepted]

    refused = client.send(message, batch.addresses, note)
    result.problems += [f"Not sent to {address}: {why}" for address, why in refused.items()]


def tell_operator(mail: Mail, report: str, what: str, why: str) -> str | None:
    """Mail the operator. The result is what went wrong with that, if anything."""
    if not mail.operator:
        return None
    subject = f"Meterbook: {Path(report).stem} {what}"
    body = Body.of(subject, [Text(subject, "title"), Text(why[:LONGEST_TEXT])])
    try:
        problem = SmtpClient(mail).tell(body, to=mail.operator, token=digest(subject, why, now()))
    except MeterbookError as error:
        problem = str(error)
    return problem and f"The operator could not be told: {problem}"

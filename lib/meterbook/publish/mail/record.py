"""Who was sent which mail, with which figures.

The record is one file. Each report's folder has a copy of its own entries, which serves a machine that keeps
nothing but its reports.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from meterbook.publish.mail.figures import UNDATED, Summary, changes
from meterbook.publish.mail.message import message_id
from meterbook.publish.mail.sender import Sender
from meterbook.publish.mail.stored import Delivery, SentFile, locked, now, read_sent
from meterbook.publish.past_reports import summary_in
from meterbook.reading.cache import digest


def known_deliveries(sender: Sender) -> list[Delivery]:
    """All in the record and its copies. Read them before a build, which replaces the figures of version 1's."""
    folders = [sender.record_folder, *sender.folders_with(Delivery.file_name)]
    return _distinct(entry for folder in folders for entry in _upgraded(read_sent(Delivery, folder), sender))


def _upgraded(file: SentFile[Delivery], sender: Sender) -> list[Delivery]:
    """Its entries, with what version 1 lacked: the Message-ID, and the figures of the report beside it."""
    if file.version > 1:
        return file.entries
    stored, entries = summary_in(file.path.parent), []
    summary = Summary.model_validate({"report": ""} | stored)
    for entry in file.entries:
        key = {"report": entry.report, "month": entry.month, "team": entry.team}
        times = [other.sent_at for other in file.entries if key.items() <= dict(other).items()]
        token = digest(file.salt, key, times.index(entry.sent_at))
        found: dict[str, Any] = {"message_id": message_id(token, sender.mail.sender or "")}
        if entry.report == sender.notebook.name:
            found["origin"] = sender.origin
        is_its_report = summary.report == entry.report and sender.teams.same(summary.team, entry.team)
        if is_its_report and not summary.variant and entry.month in (summary.period, UNDATED):
            found |= {"month": summary.period, "figures": summary.figures, "is_inferred": True}
        entries.append(entry.model_copy(update=found))
    return entries


def _distinct(entries: Iterable[Delivery]) -> list[Delivery]:
    """Each delivery once, oldest first. Of two entries for one, the first given holds."""
    found: dict[tuple[str, ...], Delivery] = {}
    for entry in entries:
        found.setdefault((entry.recipient, entry.sent_at, entry.message_id.split("@")[0]), entry)
    return sorted(found.values(), key=lambda entry: entry.sent_at)


@dataclass(frozen=True)
class Mailing:
    """One mail, whatever folder it was built in. With its recipient, this is a delivery's identity."""

    sender: Sender
    summary: Summary

    @property
    def key(self) -> dict[str, Any]:
        summary, team = self.summary, self.sender.teams.key(self.summary.team)
        plain = {"report": summary.report, "month": summary.period, "team": team, "series": self.sender.mail.series}
        return plain | ({"variant": summary.variant} if summary.variant else {})

    def has_report_of(self, entry: Delivery) -> bool:
        summary = self.summary
        is_same = (entry.report, entry.month, entry.variant) == (summary.report, summary.period, summary.variant)
        return is_same and self.sender.teams.same(entry.team, summary.team)

    def among(self, entries: Iterable[Delivery]) -> list[Delivery]:
        """Its own deliveries. Equal figures show that a copied parameter file is no other company's."""
        return [
            entry
            for entry in entries
            if self.has_report_of(entry)
            and entry.series == self.sender.mail.series
            and (self._has_figures_of(entry) or not self.sender.is_another(entry))
        ]

    def _has_figures_of(self, entry: Delivery) -> bool:
        return any(self.summary.figures.values()) and not changes(entry.figures, self.summary.figures)


@dataclass(frozen=True)
class Record:
    """The record, opened for one mail, with the copy in that mail's folder."""

    mailing: Mailing
    file: SentFile[Delivery]
    copy: SentFile[Delivery]

    def note(self, recipients: Iterable[str], identifier: str) -> None:
        mailing = self.mailing
        facts = mailing.key | {"figures": mailing.summary.figures, "origin": mailing.sender.origin}
        self.file.entries += [
            Delivery(recipient=address.lower(), sent_at=now(), message_id=identifier, **facts) for address in recipients
        ]
        self.save()

    def save(self) -> None:
        held = {(entry.recipient, entry.sent_at, entry.report, entry.team) for entry in self.copy.entries}
        self.copy.entries = [
            entry
            for entry in self.file.entries
            if self.mailing.has_report_of(entry) or (entry.recipient, entry.sent_at, entry.report, entry.team) in held
        ]
        self.copy.save(for_team=bool(self.mailing.summary.team))
        self.file.save()


@contextmanager
def opened(mailing: Mailing, folder: Path, known: list[Delivery]) -> Iterator[Record]:
    """The record, locked. It is saved at once: if it cannot be written, that must show before any mail goes."""
    with locked(Delivery, mailing.sender.made_record_folder(), folder) as (file, copy):
        file.entries = _distinct([*file.entries, *known, *_upgraded(copy, mailing.sender)])
        record = Record(mailing, file, copy)
        record.save()
        yield record


def add_to_record(sender: Sender, known: list[Delivery]) -> None:
    """Put into the record what only copies know."""
    if known:
        with locked(Delivery, sender.made_record_folder()) as (file,):
            if (entries := _distinct([*_upgraded(file, sender), *known])) != file.entries:
                file.entries = entries
                file.save()

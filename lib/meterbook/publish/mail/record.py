"""Who was sent which mail, with which figures.

The record is one file. Each report's folder has a copy of its own entries, which serves a machine that keeps
nothing but its reports.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from meterbook.publish.mail.figures import Figures, changes, figures_of
from meterbook.publish.mail.memory import DELIVERIES, Entry, Memory, now, recall, remembered
from meterbook.publish.mail.message import message_id
from meterbook.publish.mail.sender import Sender
from meterbook.publish.past_reports import summary_in
from meterbook.reading.cache import digest

UNDATED = "undated"


def period_of(summary: Mapping[str, Any]) -> str:
    """A daily report is a new mail each day. A notebook that shows no answer has the month that it was given."""
    if "as_of" in summary:
        return str(summary["as_of"][:10])
    return str(summary.get("month") or summary.get("parameters", {}).get("month") or UNDATED)


def known_deliveries(sender: Sender) -> list[Entry]:
    """Read before a build, since it replaces the summaries that hold the figures of version 1's entries."""
    paths = [sender.record_folder / DELIVERIES, *sender.copies(DELIVERIES)]
    return _distinct(entry for path in paths for entry in _upgraded(recall(path), sender))


def _upgraded(memory: Memory, sender: Sender) -> list[Entry]:
    """Version 1 kept no Message-ID, which can be worked out again, and no figures, which the report beside it has."""
    if memory.version > 1:
        return memory.entries
    summary, entries = summary_in(memory.path.parent), []
    for entry in memory.entries:
        key = {name: entry[name] for name in ("report", "month", "team")}
        times = [other["sent_at"] for other in memory.entries if key.items() <= other.items()]
        token = digest(memory.salt, key, times.index(entry["sent_at"]))
        found: Entry = {"message_id": message_id(token, sender.mail.sender or "")}
        if entry["report"] == sender.notebook.name:
            found["origin"] = sender.origin
        is_its_report = summary.get("report") == entry["report"] and sender.teams.same(summary["team"], entry["team"])
        if is_its_report and entry["month"] in (period_of(summary), UNDATED):
            found |= {"month": period_of(summary), "figures": figures_of(summary), "is_inferred": True}
        entries.append(entry | found)
    return entries


def _distinct(entries: Iterable[Entry]) -> list[Entry]:
    """Oldest first. Of two entries for one delivery, the first given holds."""
    found: dict[tuple[str, ...], Entry] = {}
    for entry in entries:
        found.setdefault((entry["recipient"], entry["sent_at"], entry.get("message_id", "").split("@")[0]), entry)
    return sorted(found.values(), key=lambda entry: entry["sent_at"])


@dataclass(frozen=True)
class Posting:
    """One mail, whatever folder it was built in. With its recipient, this is a delivery's identity."""

    sender: Sender
    report: str
    period: str
    team: str | None
    figures: Figures

    @classmethod
    def of(cls, sender: Sender, summary: Mapping[str, Any]) -> "Posting":
        team = sender.teams.key(summary["team"])
        return cls(sender, summary["report"], period_of(summary), team, figures_of(summary))

    @property
    def key(self) -> Entry:
        return {"report": self.report, "month": self.period, "team": self.team, "series": self.sender.mail.series}

    def is_of_report(self, entry: Entry) -> bool:
        return entry["report"] == self.report and self.sender.teams.same(entry["team"], self.team)

    def among(self, entries: Iterable[Entry]) -> list[Entry]:
        """Its own deliveries. Equal figures show that a copied parameter file is no other company's."""
        return [
            entry
            for entry in entries
            if self.is_of_report(entry)
            and (entry["month"], entry.get("series")) == (self.period, self.sender.mail.series)
            and (self._has_figures_of(entry) or not self.sender.is_another(entry))
        ]

    def _has_figures_of(self, entry: Entry) -> bool:
        return any(self.figures.values()) and not changes(entry.get("figures", {}), self.figures)


@dataclass(frozen=True)
class Record:
    """The record, opened for one mail, with the copy in that mail's folder."""

    posting: Posting
    memory: Memory
    copy: Memory

    def note(self, recipients: Iterable[str], identifier: str) -> None:
        facts = {"message_id": identifier, "figures": self.posting.figures, "origin": self.posting.sender.origin}
        self.memory.entries += [
            {**self.posting.key, "recipient": address.lower(), "sent_at": now(), **facts} for address in recipients
        ]
        self.save()

    def save(self) -> None:
        held = {(entry["recipient"], entry["sent_at"], entry["report"], entry["team"]) for entry in self.copy.entries}
        self.copy.entries = [
            # A file's name is not for a team to see.
            {name: value for name, value in entry.items() if name != "origin" or not self.posting.team}
            for entry in self.memory.entries
            if (self.posting.is_of_report(entry) and entry["month"] == self.posting.period)
            or (entry["recipient"], entry["sent_at"], entry["report"], entry["team"]) in held
        ]
        self.copy.save()
        self.memory.save()


@contextmanager
def opened(posting: Posting, folder: Path, known: list[Entry]) -> Iterator[Record]:
    """It is saved at once: if the record cannot be written, that must show before any mail goes."""
    with remembered(posting.sender.open_record(DELIVERIES), folder / DELIVERIES) as (memory, copy):
        if not memory.path.exists():
            memory.salt = copy.salt
        memory.entries = _distinct([*memory.entries, *known, *_upgraded(copy, posting.sender)])
        record = Record(posting, memory, copy)
        record.save()
        yield record


def keep(sender: Sender, known: list[Entry]) -> None:
    """Put into the record what only copies know."""
    if known:
        with remembered(sender.open_record(DELIVERIES)) as (memory,):
            if (entries := _distinct([*_upgraded(memory, sender), *known])) != memory.entries:
                memory.entries = entries
                memory.save()

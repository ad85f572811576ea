"""Whose mail a command sends, and where it is recorded."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from meterbook.model.allocation import Spellings
from meterbook.model.errors import InputError
from meterbook.model.group import as_list
from meterbook.model.loading import read_parameter_file, validate
from meterbook.model.mail import Mail
from meterbook.model.teams import Teams
from meterbook.publish.folders import mark
from meterbook.publish.mail.stored import Entry
from meterbook.publish.notebooks import Notebook
from meterbook.publish.past_reports import summary_in
from meterbook.publish.plan import Request
from meterbook.reading.paths import OUTPUT_MARKER
from meterbook.remote.buckets import is_bucket, located

RECORD_FOLDER = "meterbook-sent"
# How many folders below the working directory a first run looks for reports that were sent.
SEARCHED_DEPTH = 4


@dataclass(frozen=True)
class Sender:
    """A command's request, with its mail settings and its notebook."""

    request: Request
    mail: Mail
    teams: Teams
    notebook: Notebook

    @classmethod
    def of(cls, request: Request, mail: Mail) -> "Sender":
        teams = Teams(validate(Spellings, request.given.get("spellings") or {}, "Parameters: spellings").values)
        try:
            mail.check_teams(teams)
        except ValueError as error:
            raise InputError(f"Parameters: mail.{error}.") from None
        return cls(request, mail, teams, request.notebook)

    @property
    def _base(self) -> Path:
        return Path(self.request.parameter_file).parent if self.request.parameter_file else Path()

    @property
    def record_folder(self) -> Path:
        """The record's folder. It moves with a checkout, and not with the report or the working directory."""
        if self.mail.record:
            return located(self.mail.record) if is_bucket(self.mail.record) else self._base / located(self.mail.record)
        for folder in (self._base, Path()):
            if (folder / RECORD_FOLDER).is_dir() or os.access(folder, os.W_OK):
                return folder / RECORD_FOLDER
        return located(self.request.out or "outputs") / RECORD_FOLDER

    def made_record_folder(self) -> Path:
        """The record's folder, made and marked so that no report takes it for an input."""
        folder = self.record_folder
        if not (folder / OUTPUT_MARKER).exists():
            mark(folder)
        return folder

    def folders_with(self, name: str) -> list[Path]:
        """The reports' folders that hold this file. They may know of mail that the record does not."""
        parents = [base / "outputs" / self.notebook.name for base in (self._base, Path())]
        folders = [folder for parent in parents for folder in (parent, *_folders_in(parent))]
        outs = [located(self.request.out)] if self.request.out else []
        if not (self.record_folder / name).exists():
            outs += self._earlier_outs()
        folders += [folder for out in outs for folder in (out, *_folders_in(out / "teams"))]
        return list(dict.fromkeys(folder for folder in folders if (folder / name).exists()))

    def _earlier_outs(self) -> list[Path]:
        found, level = [], [Path()]
        for _ in range(SEARCHED_DEPTH):
            level = [folder for parent in level for folder in _folders_in(parent) if not folder.is_symlink()]
            found += [folder for folder in level if os.access(folder / OUTPUT_MARKER, os.R_OK)]
        ours = _sources(self.request.given)
        return [folder for folder in found if ours & _sources(summary_in(folder).get("parameters") or {})]

    @property
    def origin(self) -> dict[str, str]:
        """The files that tell this sender from another. Relative paths stay true in a moved checkout."""
        files = {
            "parameters": self.request.parameter_file,
            "notebook": None if self.notebook.is_built_in else self.notebook.path,
        }
        return {name: os.path.relpath(path) for name, path in files.items() if path}

    def is_another(self, entry: Entry) -> bool:
        """Whether it was evidently sent from another notebook, or for another company.

        Another company has a parameter file of its own, which names none of our inputs.
        """
        origin = entry.origin or {}
        notebook, file = (Path(origin.get(name, "")) for name in ("notebook", "parameters"))
        if notebook.is_file() and notebook.read_bytes() != self.notebook.path.read_bytes():
            return True
        if not (self.request.parameter_file and file.is_file()) or file.samefile(self.request.parameter_file):
            return False
        theirs = _sources(read_parameter_file(file))
        return bool(theirs) and not theirs & _sources(self.request.given)


def _folders_in(parent: Path) -> list[Path]:
    try:
        return sorted((path for path in parent.iterdir() if not path.name.startswith(".") and path.is_dir()), key=str)
    except OSError:
        return []


def _sources(parameters: dict[str, Any]) -> set[str]:
    named = [*as_list(parameters.get("inputs") or []), parameters.get("history")]
    return {str(entry) if "://" in str(entry) else os.path.realpath(str(entry)) for entry in named if entry}

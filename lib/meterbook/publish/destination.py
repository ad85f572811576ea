"""Where one report goes, and where its earlier months are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from meterbook.model.errors import InputError, needs_extra, quoted
from meterbook.publish import folders, past_reports
from meterbook.publish.plan import Plan
from meterbook.remote.buckets import located

# These do not make a run an ad-hoc variant.
ROUTINE = ("month", "as_of", "inputs", "history", "mail", "engine")
FORMATS = ("xlsx", "pdf")


@dataclass(frozen=True)
class Destination:
    """The place of one report: `out` if the user named a folder, else one named by the month and `suffix`."""

    out: Path | None
    report: str
    suffix: str
    team: str | None
    month: str | None

    @classmethod
    def of(cls, plan: Plan) -> "Destination":
        """The plan's place, checked before any work. An extra team's report lies under `teams` in `out`."""
        request, parameters = plan.request, plan.parameters
        for name in set(request.also) - set(FORMATS):
            raise InputError(f"--also is {quoted(name)}. Choose from: {', '.join(FORMATS)}.")
        if "pdf" in request.also:
            with needs_extra("pdf", "A PDF"):
                import playwright  # noqa: F401
        out = located(request.out) if request.out else None
        own = {"team": parameters.team} if parameters.team else {}
        if out and plan.is_extra:
            out = out / "teams" / folders.variant_suffix(own).removeprefix("-team-").lstrip("-")
        if out:
            folders.check_free(out)
        variation = {name: value for name, value in request.overrides.items() if name not in ROUTINE} | own
        return cls(out, plan.notebook.name, folders.variant_suffix(variation), parameters.team, parameters.month)

    def published(self) -> dict[str, dict[str, Any]]:
        """What the earlier builds of this report said, by month."""
        if not self.out:
            earlier = list(Path("outputs", self.report).glob(f"????-??{self.suffix}"))
        else:
            # The same place under another month's name, or this very folder a month ago.
            out = self.out.absolute()
            earlier = [out]
            if dated := next((folder for folder in (out, *out.parents) if past_reports.is_month(folder)), None):
                below = out.parts[len(dated.parts) :]
                earlier += [month.joinpath(*below) for month in past_reports.months(dated.parent)]
        return past_reports.published(self.report, self.team, earlier)

    def place(self, files: Mapping[str, bytes], summary: Mapping[str, Any]) -> Path:
        month = summary.get("month") or self.month or "undated"
        folder = self.out or Path("outputs", self.report, month + self.suffix)
        folders.place(files, folder)
        if past_reports.is_month(folder):
            past_reports.write_index(folder.parent, self.report)
        return folder


def check_apart(destinations: Sequence[Destination]) -> None:
    """No report may land on another's, even where the file system ignores case."""
    taken: dict[str, Destination] = {}
    for one in destinations:
        other = taken.setdefault(str(one.out or one.report + one.suffix).casefold(), one)
        if other is not one:
            raise InputError(
                f"The reports of {quoted(other.team)} and {quoted(one.team)} would share a folder. "
                "Rename one of them in mail.teams, and give its old name in spellings.values."
            )

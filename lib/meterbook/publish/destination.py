"""Where one report goes, and where its earlier months are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from meterbook.model.errors import InputError, needs_extra, quoted
from meterbook.publish import folders, shelf
from meterbook.publish.plan import Plan
from meterbook.remote.buckets import located

# These do not make a run an ad-hoc variant.
ROUTINE = ("month", "as_of", "inputs", "history", "mail", "engine")
FORMATS = ("xlsx", "pdf")


@dataclass(frozen=True)
class Destination:
    """`out` is a folder that the user named. Without one, the month and `suffix` name it."""

    out: Path | None
    report: str
    suffix: str
    team: str | None
    month: str | None

    @classmethod
    def of(cls, plan: Plan) -> "Destination":
        """It is checked before any work. An extra team's report lies under the named folder's `teams`."""
        request, parameters = plan.request, plan.arguments.parameters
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
        if not self.out:
            earlier = list(Path("outputs", self.report).glob(f"????-??{self.suffix}"))
        else:
            # The same place under another month's name, or this very folder a month ago.
            out = self.out.absolute()
            dated = [folder for folder in (out, *out.parents) if shelf.MONTH_FOLDER.fullmatch(folder.name)][:1]
            months = [(other, out.parts[len(month.parts) :]) for month in dated for other in shelf.months(month.parent)]
            earlier = [out, *(month.joinpath(*below) for month, below in months)]
        return shelf.published(self.report, self.team, earlier)

    def place(self, files: Mapping[str, bytes], summary: Mapping[str, Any]) -> Path:
        folder = self.out or Path(
            "outputs", self.report, (summary.get("month") or self.month or "undated") + self.suffix
        )
        folders.place(files, folder)
        if shelf.MONTH_FOLDER.fullmatch(folder.name):
            shelf.write_index(folder.parent, self.report)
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

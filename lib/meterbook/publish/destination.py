"""Where one report goes, and where its earlier periods are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from meterbook.model.errors import InputError, needs_extra, quoted
from meterbook.publish import folders, past_reports
from meterbook.publish.plan import Plan
from meterbook.remote.buckets import located

# These do not make a run an ad-hoc variant.
ROUTINE = ("month", "period", "fiscal_year_starts", "as_of", "inputs", "history", "mail", "engine")
# In any other report, a parameter file's `by` of one dimension is how that company always groups its costs.
AD_HOC_REPORT = "explore"
FORMATS = ("xlsx", "pdf")


@dataclass(frozen=True)
class Destination:
    """The place of one report: `out` if the user named a folder, else one named by the period and `suffix`."""

    out: Path | None
    report: str
    suffix: str
    team: str | None
    period: str | None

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
        suffix, period = folders.variant_suffix(_variation(plan) | own), parameters.asked_period
        return cls(out, plan.notebook.name, suffix, parameters.team, str(period) if period else parameters.month)

    def published(self) -> dict[str, dict[str, Any]]:
        """What the earlier builds of this report said, by period."""
        if not self.out:
            earlier = past_reports.periods(Path("outputs", self.report), self.suffix)
        else:
            # The same place under another period's name, or this very folder as it was last built.
            out = self.out.absolute()
            earlier = [out]
            if dated := next((folder for folder in (out, *out.parents) if past_reports.is_period(folder)), None):
                below = out.parts[len(dated.parts) :]
                earlier += [other.joinpath(*below) for other in past_reports.periods(dated.parent)]
        return past_reports.published(self.report, self.team, earlier)

    def place(self, files: Mapping[str, bytes], summary: Mapping[str, Any]) -> Path:
        period = summary.get("month") or self.period or "undated"
        folder = self.out or Path("outputs", self.report, period + self.suffix)
        folders.place(files, folder)
        if past_reports.is_period(folder):
            past_reports.write_index(folder.parent, self.report)
        return folder


def _variation(plan: Plan) -> dict[str, Any]:
    """What sets a report apart from the period's plain one. A filter or comparison does, wherever it was given."""
    parameters, overrides = plan.parameters, plan.request.overrides
    found = {name: value for name, value in overrides.items() if name not in (*ROUTINE, "against", "where")}
    is_usual_grouping = parameters.by == [parameters.main_dimension] and plan.notebook.name != AD_HOC_REPORT
    if plan.request.given.get("by") and ("by" in overrides or not is_usual_grouping):
        found["by"] = ",".join(parameters.by)
    # A filter can name other teams.
    return found | parameters.variation | ({"where": plan.variant} if plan.team and parameters.where else {})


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

"""An answer as a notebook displays it. The page, the summary and the tables all derive from that."""

import json
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from meterbook.display.blocks import Section, Text
from meterbook.display.description import describe
from meterbook.display.html import to_html
from meterbook.display.spreadsheet import write_csv
from meterbook.display.stylesheet import stylesheet
from meterbook.model import handover
from meterbook.model.findings import Finding


@dataclass(frozen=True, repr=False)
class Answer:
    """One section of a report. `team` is the team that its book was confined to.

    `company_teams` names all teams. It goes to the runner alone, and into no output.
    """

    section: Section
    totals: Mapping[str, Any]
    team: str | None = None
    company_teams: Collection[str] = ()

    @property
    def summary(self) -> dict[str, Any]:
        return {**self.totals, **self.section.summary}

    @property
    def tables(self) -> Mapping[str, pd.DataFrame]:
        return self.section.tables

    @property
    def frame(self) -> pd.DataFrame:
        """The first of its tables."""
        return next(iter(self.tables.values())).copy()

    @property
    def findings(self) -> Sequence[Finding]:
        return self.section.findings

    @cached_property
    def html(self) -> str:
        return f"<style>{stylesheet()}</style>{to_html(self.section.blocks)}"

    def __repr__(self) -> str:
        texts = [block for block in self.section.blocks if isinstance(block, Text)]
        leads = [block for block in texts if block.style in ("title", "lead")]
        return "\n".join(block.text for block in leads or texts)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        # Full tables go to side files, since papermill rewrites the whole notebook at each cell.
        if folder := os.environ.get(handover.FOLDER_VARIABLE):
            (Path(folder) / handover.TEAM_NAMES).write_text(json.dumps(sorted(self.company_teams)))
            for name, table in self.tables.items():
                write_csv(table, Path(folder) / handover.TABLES / f"{name}.csv")
                texts = [column for column in table if any(isinstance(value, str) for value in table[column])]
                (Path(folder) / handover.TABLES / name).with_suffix(handover.TEXT_COLUMNS).write_text(json.dumps(texts))
        data: dict[str, Any] = {"summary": self.summary, "findings": [_described(finding) for finding in self.findings]}
        data |= {"team": self.team, "blocks": describe(self.section.blocks)}
        plain = json.loads(json.dumps(data, default=_plain, allow_nan=False))
        return {"text/html": self.html, "text/plain": repr(self), handover.MIME_TYPE: plain}


def _described(finding: Finding) -> dict[str, Any]:
    return {name: value for name, value in asdict(finding).items() if name not in ("urgent", "is_shared")}


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal) else value.item()

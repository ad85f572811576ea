"""An answer as a notebook displays it. The page, the summary and the tables all derive from that."""

import json
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from textwrap import wrap
from typing import Any

import altair as alt
import pandas as pd

from meterbook.display.blocks import Section, Text
from meterbook.display.description import describe
from meterbook.display.frames import ordinary
from meterbook.display.html import charts_in, styled_html
from meterbook.display.spreadsheet import hand_over
from meterbook.model import handover
from meterbook.model.errors import MeterbookError
from meterbook.model.findings import Finding

CHART_WIDTH, TITLE_CHARACTERS = 560, 76


@dataclass(frozen=True, repr=False)
class Answer:
    """One section of a report. `team` is the team that its book was confined to.

    `company_teams` names all teams. It goes to the runner alone, and into no output.
    A follow-up has `totals` of its own, and `report_totals` has those of its book.
    """

    section: Section
    totals: Mapping[str, Any]
    team: str | None = None
    company_teams: Collection[str] = ()
    report_totals: Mapping[str, Any] | None = None

    @property
    def summary(self) -> dict[str, Any]:
        return {**self.totals, **self.section.summary}

    @property
    def tables(self) -> Mapping[str, pd.DataFrame]:
        """Its tables by name, exactly as they are exported."""
        return self.section.tables

    @property
    def frames(self) -> dict[str, pd.DataFrame]:
        """Its tables by name, as copies with float, integer and datetime columns."""
        return {name: ordinary(table) for name, table in self.tables.items()}

    @property
    def frame(self) -> pd.DataFrame:
        """The first of `frames`, which is its main table."""
        if not self.tables:
            raise self._lack("table", "For rows, ask book.costs() or book.sql().")
        return ordinary(next(iter(self.tables.values())))

    @property
    def charts(self) -> list[alt.Chart | alt.LayerChart]:
        """Its charts in Altair. The theme styles them, since a chart with a style of its own cannot be combined."""
        return [
            chart.draw(CHART_WIDTH).properties(width=CHART_WIDTH, title=wrap(chart.title, TITLE_CHARACTERS))
            for chart in charts_in(self.section.blocks)
        ]

    @property
    def chart(self) -> alt.Chart | alt.LayerChart:
        """The first of `charts`."""
        if not (charts := self.charts):
            raise self._lack("chart", "Draw one with altair.Chart(answer.frame)." if self.tables else "")
        return charts[0]

    @property
    def findings(self) -> Sequence[Finding]:
        return self.section.findings

    @cached_property
    def html(self) -> str:
        return styled_html(self.section.blocks)

    def record(self) -> dict[str, Any]:
        """What the executed notebook keeps of it for publishing. A follow-up's figures are not the report's."""
        record = {"team": self.team, "blocks": describe(self.section.blocks), "tables": self._hand_over()}
        if self.report_totals is not None:
            return record | {"summary": dict(self.report_totals), "findings": [], "is_follow_up": True}
        return record | {"summary": self.summary, "findings": [_described(finding) for finding in self.findings]}

    def __repr__(self) -> str:
        texts = [block for block in self.section.blocks if isinstance(block, Text)]
        leads = [block for block in texts if block.style in ("title", "lead")]
        return "\n".join(block.text for block in leads or texts)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        plain = json.loads(json.dumps(self.record(), default=_plain, allow_nan=False))
        return {"text/html": self.html, "text/plain": repr(self), handover.MIME_TYPE: plain}

    def _hand_over(self) -> dict[str, str]:
        """Each table's key with the runner. They go by files, since papermill rewrites the notebook at each cell."""
        if not (folder := os.environ.get(handover.FOLDER_VARIABLE)):
            return {}
        (Path(folder) / handover.TEAM_NAMES).write_text(json.dumps(sorted(self.company_teams)))
        return {name: hand_over(table, Path(folder) / handover.TABLES) for name, table in self.tables.items()}

    def _lack(self, what: str, advice: str) -> MeterbookError:
        """The error for a table or chart that is not there. Where data is missing, the answer itself says why."""
        blocks = self.section.blocks
        if len(blocks) == 1 and isinstance(blocks[0], Text):
            advice = blocks[0].text
        return MeterbookError(f"This answer has no {what}. {advice}".strip())


def _described(finding: Finding) -> dict[str, Any]:
    return {name: value for name, value in asdict(finding).items() if name not in ("urgent", "is_shared")}


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal) else value.item()

"""What a section is made of. Blocks hold plain text, and the renderer escapes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from meterbook.model.findings import Finding
from meterbook.model.scope import Scope

if TYPE_CHECKING:  # The mail reads blocks too, and needs no pandas.
    import pandas as pd

Style = Literal["body", "eyebrow", "title", "lead", "label", "heading", "method", "absent", "warning", "comment"]


@dataclass(frozen=True)
class Text:
    text: str
    style: Style = "body"


@dataclass(frozen=True)
class Stat:
    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Stats:
    stats: Sequence[Stat]


@dataclass(frozen=True)
class Item:
    title: str
    detail: str = ""
    amount: str = ""
    is_total: bool = False
    link: str | None = None


@dataclass(frozen=True)
class Items:
    entries: Sequence[Item]


@dataclass(frozen=True)
class Column:
    """A table's column. A `minor` one gives way on a phone."""

    label: str
    numeric: bool = True
    minor: bool = False


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: Sequence[Sequence[str]]
    total: Sequence[str] | None = None


@dataclass(frozen=True)
class Chart:
    """A chart. `draw` makes it in Altair for a width in pixels, so that a phone gets one of its own."""

    title: str
    alt: str
    draw: Callable[[int], Any]
    half: bool = False


@dataclass(frozen=True)
class Columns:
    """Groups of blocks, side by side where there is room."""

    columns: Sequence[Sequence["Block"]]


@dataclass(frozen=True)
class Cell:
    """A reading with its trend. `status` is ok, alert, muted or unknown."""

    text: str
    status: str
    note: str = ""
    trend: Sequence[float] = ()

    @property
    def points(self) -> str:
        """The trend in a box of 60 by 16. The scale includes zero, so that noise stays small."""
        low, high = min(0, *self.trend), max(0, *self.trend)
        step = 60 / (len(self.trend) - 1)
        return " ".join(
            f"{n * step:.1f},{15 - 14 * (v - low) / (high - low or 1):.1f}" for n, v in enumerate(self.trend)
        )


@dataclass(frozen=True)
class Board:
    labels: Sequence[str]
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Runbooks:
    """A title and a text by signal, each hidden until a link leads to it."""

    entries: Mapping[str, tuple[str, str]]


Block = Text | Stats | Items | Table | Chart | Columns | Board | Runbooks


@dataclass(frozen=True)
class Section:
    """An answer: what the page shows, and what it adds to `summary.json` and `tables/`."""

    blocks: Sequence[Block]
    summary: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, "pd.DataFrame"] = field(default_factory=dict)
    findings: Sequence[Finding] = ()


def absent(text: str) -> Section:
    return Section([Text(text, "absent")])


def words_column(label: str, minor: bool = False) -> Column:
    return Column(label, numeric=False, minor=minor)


@dataclass(frozen=True)
class Field:
    """A column of a frame, and how a table shows it."""

    column: Column
    name: str
    show: Callable[[Any], str]


def text_field(label: str, name: str, show: Callable[[Any], str] = str, minor: bool = False) -> Field:
    return Field(words_column(label, minor), name, lambda value: "" if value is None else show(value))


def number_field(label: str, name: str, show: Callable[[Any], str], minor: bool = False) -> Field:
    return Field(Column(label, minor=minor), name, show)


def table_of(frame: "pd.DataFrame", fields: Sequence[Field], most: int, summed: Sequence[str] = ()) -> Table:
    """The first rows, then one for all the others, so that the summed columns still add up to their total."""

    def sums(label: str, rows: "pd.DataFrame") -> list[str]:
        return [label, *(f.show(rows[f.name].dropna().sum()) if f.name in summed else "" for f in fields[1:])]

    most += len(frame) == most + 1
    shown = frame.head(most)
    records = shown.astype(object).where(shown.notna(), None).to_dict("records")
    rows = [[f.show(record[f.name]) for f in fields] for record in records]
    if len(frame) > most:
        rows.append(sums(f"{len(frame) - most:,} others", frame.iloc[most:]))
    return Table([f.column for f in fields], rows, sums("Total", frame) if summed and len(frame) > 1 else None)


def folded(texts: Sequence[str], most: int) -> str:
    rest = [f"and {len(texts) - most:,} more"] if len(texts) > most else []
    return "; ".join([*texts[:most], *rest])


def masthead(report: str, headline: str, scope: Scope, warning: str | None = None) -> list[Block]:
    eyebrow = " · ".join(filter(None, [report, scope.team, scope.period.title]))
    return [Text(eyebrow, "eyebrow"), Text(headline, "title"), *([Text(warning, "warning")] if warning else [])]

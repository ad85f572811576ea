"""What a mail says: a notebook's first screen, and then each later section's conclusion and main chart."""

import base64
import quopri
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import vl_convert
from pydantic import TypeAdapter

from meterbook.display.blocks import Items, Stats, Table, Text
from meterbook.model import handover
from meterbook.publish.page import template

MOST_CHARTS = 4
# Gmail clips a mail at 102 KB.
MOST_HTML_BYTES = 75_000
LONGEST_TEXT = 6_000
PIXEL_SCALE = 2.4
SIGNATURE = "Made with Meterbook."


@dataclass(frozen=True)
class Picture:
    """A chart as a notebook keeps it: as SVG, or as a PNG in base 64."""

    title: str = ""
    alt: str = "Chart"
    svg: str = ""
    encoded_png: str = ""

    @cached_property
    def png(self) -> bytes:
        return vl_convert.svg_to_png(self.svg, scale=PIXEL_SCALE) if self.svg else base64.b64decode(self.encoded_png)


Block = Text | Stats | Items | Table | Picture
STORED_TYPES = {"Text": Text, "Stats": Stats, "Items": Items, "Table": Table, "Chart": Picture}
READERS: dict[str, TypeAdapter[Block]] = {name: TypeAdapter(kind) for name, kind in STORED_TYPES.items()}


@dataclass(frozen=True)
class Body:
    """A mail's subject and content."""

    subject: str
    blocks: list[Block]

    @classmethod
    def of(cls, subject: str, blocks: Sequence[Block], footer: str = SIGNATURE) -> "Body":
        """A body of as many of the blocks as fit."""
        subject, ending = " ".join(subject.split())[:200], [Text(" ", "label"), Text(footer, "method")]
        for kept in range(len(blocks), -1, -1):
            body = cls(subject, [*blocks[:kept], *ending])
            sources = ["cid:" + "x" * 60 for _ in body.pictures]
            if len(quopri.encodestring(body.html(sources).encode())) < MOST_HTML_BYTES:
                break
        return body

    @property
    def pictures(self) -> list[bytes]:
        return [block.png for block in self.blocks if isinstance(block, Picture)]

    def html(self, sources: list[str]) -> str:
        """The body as a page. `sources` has each picture's address."""
        page = template("mail.html.j2", trim_blocks=True)
        return page.render(subject=self.subject, blocks=self.blocks, sources=iter(sources))

    @property
    def preview(self) -> str:
        return self.html([f"data:image/png;base64,{base64.b64encode(png).decode()}" for png in self.pictures])

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, ("\n".join(_lines(block)).strip() for block in self.blocks))) + "\n"


def _lines(block: Block) -> Iterator[str]:
    match block:
        case Text(text, style):
            yield text.upper() if style == "label" else text
        case Stats(stats):
            yield from (f"{s.label}: {s.value} ({s.note})" if s.note else f"{s.label}: {s.value}" for s in stats)
        case Items(entries):
            for item in entries:
                yield f"- {item.title}: {item.amount}" if item.amount else f"- {item.title}"
                if item.detail:
                    yield f"  {item.detail}"
                if item.link and item.link.startswith("http"):
                    yield f"  {item.link}"
        case Table(columns, rows, total):
            yield from (" | ".join(row) for row in [[column.label for column in columns], *rows, total] if row)
        case Picture(title):
            yield title


def stored_blocks(described: Sequence[dict[str, Any]]) -> list[Any]:
    """The blocks that an answer's record describes."""
    return [READERS[block["type"]].validate_python(block) for block in described]


def blocks_of(notebook: dict[str, Any]) -> list[Block]:
    """The blocks of an executed notebook's mail. A heading is left out if nothing follows it."""
    blocks: list[Block] = []
    heading: list[Block] = []
    is_first = True
    for cell in notebook["cells"]:
        if cell["cell_type"] == "markdown":
            parts = [part.strip()[:LONGEST_TEXT] for part in "".join(cell["source"]).split("\n\n")]
            heading = [Text(part.lstrip("# "), "label" if part.startswith("#") else "body") for part in parts]
        for output in cell.get("outputs", []):
            data = output.get("data", {})
            found: list[Block] = []
            if answer := data.get(handover.MIME_TYPE):
                stored = stored_blocks(answer["blocks"])
                found, is_first = stored if is_first or "has_additions" in answer else _gist(stored), False
            elif "image/svg+xml" in data:
                found = [Picture(svg="".join(data["image/svg+xml"]))]
            elif "image/png" in data:
                found = [Picture(encoded_png="".join(data["image/png"]))]
            elif output.get("name") == "stdout":
                found = [Text("".join(output["text"])[:LONGEST_TEXT])]
            for block in found:
                if not isinstance(block, Picture) or sum(isinstance(b, Picture) for b in blocks) < MOST_CHARTS:
                    blocks, heading = [*blocks, *heading, block], []
    return blocks


def _gist(blocks: list[Block]) -> list[Block]:
    """A section's conclusion and first chart, or two charts if it has no conclusion."""
    leads = [block for block in blocks if isinstance(block, Text) and block.style == "lead"]
    pictures = [block for block in blocks if isinstance(block, Picture)]
    return [*leads[:1], *pictures[: 1 if leads else 2]]

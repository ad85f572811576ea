"""What a mail says: a notebook's first screen, and then each later section's conclusion and main chart."""

import base64
import quopri
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import vl_convert

from meterbook.model import handover

MOST_CHARTS = 4
# Gmail clips a mail at 102 KB.
MOST_HTML_BYTES = 75_000
LONGEST_TEXT = 6_000
PIXEL_SCALE = 2.4
Block = dict[str, Any]


def text_block(text: str, style: str = "body") -> Block:
    return {"type": "Text", "text": text[:LONGEST_TEXT], "style": style}


@dataclass(frozen=True)
class Body:
    """Each chart's block has its `png`."""

    subject: str
    blocks: list[Block]

    @classmethod
    def of(cls, subject: str, blocks: list[Block], footer: str) -> "Body":
        """Blocks are dropped from the end until the mail fits."""
        drawn = [{**block, "png": _png(block)} if block["type"] == "Chart" else block for block in blocks]
        while True:
            body = cls(
                " ".join(subject.split())[:200], [*drawn, text_block(" ", "label"), text_block(footer, "method")]
            )
            if (
                not drawn
                or len(quopri.encodestring(body.html(["cid:" + "x" * 60] * len(body.pictures)).encode()))
                < MOST_HTML_BYTES
            ):
                return body
            drawn = drawn[:-1]

    @property
    def pictures(self) -> list[bytes]:
        return [block["png"] for block in self.blocks if "png" in block]

    def html(self, sources: list[str]) -> str:
        remaining = iter(sources)
        blocks = [{**block, "source": next(remaining)} if "png" in block else block for block in self.blocks]
        return _template().render(subject=self.subject, blocks=blocks)

    @property
    def preview(self) -> str:
        return self.html([f"data:image/png;base64,{base64.b64encode(png).decode()}" for png in self.pictures])

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, ("\n".join(_lines(block)).strip() for block in self.blocks))) + "\n"


@cache
def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).parents[1] / "template")
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True).get_template("mail.html.j2")


def _png(block: Block) -> bytes:
    return (
        vl_convert.svg_to_png(block["svg"], scale=PIXEL_SCALE) if "svg" in block else base64.b64decode(block["image"])
    )


def _lines(block: Block) -> Iterator[str]:
    if block["type"] == "Text":
        yield block["text"].upper() if block["style"] == "label" else block["text"]
    for stat in block.get("stats", []):
        yield f"{stat['label']}: {stat['value']}" + f" ({stat['note']})" * bool(stat["note"])
    for item in block.get("entries", []):
        yield f"- {item['title']}" + f": {item['amount']}" * bool(item["amount"])
        link = item.get("link") or ""
        yield from (f"  {text}" for text in (item["detail"], link * link.startswith("http")) if text)
    if block["type"] == "Table":
        labels = [column["label"] for column in block["columns"]]
        yield from (" | ".join(row) for row in [labels, *block["rows"], *filter(None, [block["total"]])])
    if block["type"] == "Chart":
        yield block["title"]


def blocks_of(notebook: dict[str, Any]) -> list[Block]:
    blocks: list[Block] = []
    heading: list[Block] = []
    is_first = True
    for cell in notebook["cells"]:
        if "notebook-only" in cell["metadata"].get("tags", []):
            continue
        if cell["cell_type"] == "markdown":
            parts = [part.strip() for part in "".join(cell["source"]).split("\n\n")]
            heading = [text_block(part.lstrip("# "), "label" if part.startswith("#") else "body") for part in parts]
        for output in cell.get("outputs", []):
            data = output.get("data", {})
            found: list[Block] = []
            if answer := data.get(handover.MIME_TYPE):
                found, is_first = (answer["blocks"] if is_first else _gist(answer["blocks"])), False
            elif "image/svg+xml" in data:
                found = [{"type": "Chart", "title": "", "alt": "Chart", "svg": "".join(data["image/svg+xml"])}]
            elif "image/png" in data:
                found = [{"type": "Chart", "title": "", "alt": "Chart", "image": "".join(data["image/png"])}]
            elif output.get("name") == "stdout":
                found = [text_block("".join(output["text"]))]
            for block in found:
                if block["type"] != "Chart" or sum(b["type"] == "Chart" for b in blocks) < MOST_CHARTS:
                    blocks, heading = [*blocks, *heading, block], []
    return blocks


def _gist(blocks: list[Block]) -> list[Block]:
    lead = [block for block in blocks if block.get("style") == "lead"][:1]
    return lead + [block for block in blocks if block["type"] == "Chart"][: 1 if lead else 2]

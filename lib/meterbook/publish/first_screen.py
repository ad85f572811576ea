"""Moving a user's own findings, tables and title from their cells to the report's first screen."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from nbformat.v4 import new_code_cell, new_output

from meterbook.display import words
from meterbook.display.blocks import Items, Text
from meterbook.display.description import describe
from meterbook.display.html import opening_length, styled_html, with_opening
from meterbook.model import handover
from meterbook.publish.mail.body import stored_blocks
from meterbook.publish.records import Record, is_addition, is_overview, record_in

SHOWN_FINDINGS = 10


def with_additions_moved(executed: Any, additions: list[Record]) -> Any:
    """The notebook with its additions under the overview's figures, or at its top if it has no overview."""
    notebook = deepcopy(executed)
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for cell in code_cells:
        cell.outputs = [output for output in cell.outputs if not is_addition(record_in(output))]
    screen = next((output for cell in code_cells for output in cell.outputs if is_overview(record_in(output))), None)
    if screen is None:
        screen = _bare_screen(additions)
        notebook.cells.insert(0, new_code_cell(id="first-screen", outputs=[screen]))
    _add_to(screen.data, additions)
    return notebook


def _bare_screen(additions: list[Record]) -> Any:
    """An output with only a masthead. Its title is the first finding, if there is one and the user set none."""
    first = additions[0]
    headlines = [finding["headline"] for addition in additions for finding in addition["findings"]]
    title = {"title": headlines[0]} if headlines and not _own_title(additions) else {}
    blocks = [
        block | {"text": title.get("title", "")} if block["style"] == "title" else block for block in first["masthead"]
    ]
    totals = {key: value for key, value in first["summary"].items() if key != "title"}
    record = {"team": first["team"], "blocks": blocks, "tables": {}, "summary": totals | title, "findings": []}
    return new_output("display_data", {"text/html": styled_html(stored_blocks(blocks)), handover.MIME_TYPE: record})


def _add_to(screen: dict[str, Any], additions: list[Record]) -> None:
    record, title = screen[handover.MIME_TYPE], _own_title(additions)
    blocks = stored_blocks(record["blocks"])
    length = opening_length(blocks)
    opening = [*_retitled(blocks[:length], title), *_own_blocks(additions)]
    screen["text/html"] = with_opening(screen["text/html"], opening)
    record["blocks"] = describe(opening) + record["blocks"][length:]
    record["findings"] = [finding for addition in additions for finding in addition["findings"]] + record["findings"]
    record["has_additions"] = True
    if title:
        record["summary"]["title"] = screen["text/plain"] = title


def _own_title(additions: list[Record]) -> str | None:
    """The last title that was set."""
    return next((addition["summary"]["title"] for addition in additions[::-1] if "title" in addition["summary"]), None)


def _retitled(opening: Sequence[Any], title: str | None) -> list[Any]:
    """The opening under the user's title. The report's own title is its main finding, and so becomes the lead."""
    blocks = []
    for block in opening:
        if not (isinstance(block, Text) and block.style == "title"):
            blocks.append(block)
        elif title:
            blocks += [Text(title, "title"), *([Text(words.sentence(block.text), "lead")] if block.text else [])]
        elif block.text:
            blocks.append(block)
    return blocks


def _own_blocks(additions: list[Record]) -> list[Any]:
    """All findings in one list, and then each table."""
    lists = [block for addition in additions if addition["findings"] for block in stored_blocks(addition["blocks"])]
    items = list(dict.fromkeys(item for block in lists if isinstance(block, Items) for item in block.entries))
    blocks: list[Any] = [Text("From the author", "label"), Items(items[:SHOWN_FINDINGS])] if items else []
    if len(items) > SHOWN_FINDINGS:
        blocks.append(Text(f"These are the first {SHOWN_FINDINGS} of {len(items):,}; summary.json has all.", "method"))
    return blocks + [
        block for addition in additions if addition["tables"] for block in stored_blocks(addition["blocks"])
    ]

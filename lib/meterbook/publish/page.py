"""The executed notebook as one HTML file that shows no code and loads nothing."""

from pathlib import Path
from typing import Any

import mistune
from nbconvert.exporters import TemplateExporter

from meterbook.version import __version__
from meterbook.views.stylesheet import stylesheet

TEMPLATE = Path(__file__).parent / "template" / "page.html.j2"


def render_page(notebook: Any, title: str, has_tables: bool) -> str:
    # The template extends none of nbconvert's, whose Markdown reads two dollar amounts as maths.
    exporter = TemplateExporter(raw_template=TEMPLATE.read_text(encoding="utf-8"), exclude_input=True)
    exporter.register_filter("prose", mistune.create_markdown(plugins=["table"]))
    footer = f"Made with Meterbook {__version__}." + " Every row is in the tables folder." * has_tables
    resources = {"title": title, "stylesheet": stylesheet(), "footer": footer}
    page, _ = exporter.from_notebook_node(notebook, resources)
    return page

"""The executed notebook as one HTML file that shows no code and loads nothing."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from meterbook.display.stylesheet import stylesheet
from meterbook.version import __version__

TEMPLATES = Path(__file__).parent / "template"


@cache
def template(name: str, trim_blocks: bool = False) -> jinja2.Template:
    loader = jinja2.FileSystemLoader(TEMPLATES)
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=trim_blocks).get_template(name)


@cache
def page_exporter() -> Any:
    """nbconvert's exporter, with the page's template. It is large, so it loads after the scan."""
    import mistune
    from nbconvert.exporters import TemplateExporter

    # The template extends none of nbconvert's, whose Markdown reads two dollar amounts as maths.
    source = (TEMPLATES / "page.html.j2").read_text(encoding="utf-8")
    exporter = TemplateExporter(raw_template=source, exclude_input=True, default_preprocessors=[])
    exporter.register_filter("prose", mistune.create_markdown(plugins=["table"]))
    return exporter


def render_page(notebook: Any, title: str, has_tables: bool) -> str:
    footer = f"Made with Meterbook {__version__}."
    if has_tables:
        footer += " Every row is in the tables folder."
    resources = {"title": title, "stylesheet": stylesheet(), "footer": footer}
    page, _ = page_exporter().from_notebook_node(notebook, resources)
    return page

"""The executed notebook as one HTML file that shows no code and loads nothing."""

from pathlib import Path
from typing import Any

from meterbook.display.stylesheet import stylesheet
from meterbook.version import __version__

TEMPLATE = Path(__file__).parent / "template" / "page.html.j2"


def page_exporter() -> Any:
    """Slow to make, so it is made while the notebook runs."""
    import mistune
    from nbconvert.exporters import TemplateExporter

    # The template extends none of nbconvert's, whose Markdown reads two dollar amounts as maths.
    template = TEMPLATE.read_text(encoding="utf-8")
    exporter = TemplateExporter(raw_template=template, exclude_input=True, default_preprocessors=[])
    exporter.register_filter("prose", mistune.create_markdown(plugins=["table"]))
    exporter.template  # noqa: B018  (This compiles it.)
    return exporter


def render_page(exporter: Any, notebook: Any, title: str, has_tables: bool) -> str:
    footer = f"Made with Meterbook {__version__}." + " Every row is in the tables folder." * has_tables
    resources = {"title": title, "stylesheet": stylesheet(), "footer": footer}
    page, _ = exporter.from_notebook_node(notebook, resources)
    return page

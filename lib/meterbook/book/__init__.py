"""The Python API: joins the engine's tables to the analyses, and their results to the views."""

from meterbook.book.book import Book
from meterbook.book.entry import from_notebook, load

__all__ = ["Book", "from_notebook", "load"]

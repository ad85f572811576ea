"""FinOps reports for data platforms.

`load` gives a Book, whose answers display in a notebook cell; `run` builds a whole report.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from meterbook.version import __version__

if TYPE_CHECKING:
    from meterbook.book import Book
    from meterbook.model.errors import InputError, MeterbookError
    from meterbook.opening import from_notebook, load
    from meterbook.publish.report import Report, run
    from meterbook.recording import record

__all__ = ["Book", "InputError", "MeterbookError", "Report", "__version__", "from_notebook", "load", "record", "run"]

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "book": ("Book",),
    "opening": ("from_notebook", "load"),
    "model.errors": ("InputError", "MeterbookError"),
    "recording": ("record",),
    "publish.report": ("Report", "run"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"meterbook.{module}"), name)
    raise AttributeError(f"module 'meterbook' has no attribute {name!r}")

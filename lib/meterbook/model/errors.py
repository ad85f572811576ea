"""Failures that a user can act on, shown without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class MeterbookError(Exception):
    """A run failed for a reason other than its input."""

    exit_status = 3

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback."""
        return str(self).splitlines()


class InputError(MeterbookError):
    """A file or parameter is wrong. The message names it, the value and the fix."""

    exit_status = 2


@contextmanager
def needs_extra(extra: str, what: str) -> Iterator[None]:
    """Around the imports of an optional package."""
    try:
        yield
    except ImportError:
        raise InputError(f'{what} needs the {extra} extra. In a clone: pip install ".[{extra}]"') from None


def suggest(name: str, known: Iterable[str]) -> str:
    """Propose the nearest valid name, or list the valid ones.

    >>> suggest("mnth", ["month", "team"])
    'Did you mean month?'
    """
    choices = {choice.lower(): choice for choice in sorted(known)}
    if close := get_close_matches(name.lower(), choices, n=1):
        return f"Did you mean {choices[close[0]]}?"
    return f"Choose from: {', '.join(list(choices.values())[:30])}." if choices else ""


def quoted(value: object) -> str:
    """A user's value as it appears in a message: short, and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")

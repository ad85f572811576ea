"""Numbers, dates and lists as a reader would say them. Money is formatted nowhere else."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal
from functools import partial

from babel.numbers import get_currency_symbol

from meterbook.model.money import cents
from meterbook.model.periods import Month
from meterbook.model.scope import Scope

UNKNOWN = "–"
MOST_SPANS = 4
Number = Decimal | float


@dataclass(frozen=True)
class Money:
    """Amounts in one currency, as text.

    >>> money = Money("USD")
    >>> money.exact(-1234.5), money.rough(20217.6), money.rough(4.5), money.signed(3)
    ('−$1,234.50', '$20,218', '$4.50', '+$3.00')
    """

    currency: str

    @classmethod
    def of(cls, scope: Scope) -> "Money":
        return cls(scope.currency)

    @property
    def symbol(self) -> str:
        symbol = get_currency_symbol(self.currency, "en_US")
        return f"{symbol}\N{NO-BREAK SPACE}" if symbol[-1].isalpha() else symbol

    def exact(self, amount: Number | None) -> str:
        return UNKNOWN if amount is None else self._written(cents(amount))

    def rough(self, amount: Number | None) -> str:
        """Whole units, except for amounts so small that the cents matter."""
        if amount is None or 0 < abs(float(amount)) < 100:
            return self.exact(amount)
        return self._written(cents(amount).quantize(Decimal(1), ROUND_HALF_UP))

    def price(self, amount: Number | None) -> str:
        """A unit price, to three figures where cents are too coarse."""
        if amount is None or abs(float(amount)) >= 1:
            return self.exact(amount)
        figures = Decimal(f"{amount:.3g}").normalize()
        return self._written(cents(figures) if figures == cents(figures) else figures)

    def about(self, amount: float) -> str:
        """Three figures, for a forecast."""
        return self.rough(float(f"{amount:.3g}"))

    def signed(self, amount: Number | None) -> str:
        return ("+" if amount is not None and cents(amount) > 0 else "") + self.exact(amount)

    def _written(self, amount: Decimal) -> str:
        return f"{'−' if amount < 0 else ''}{self.symbol}{abs(amount):,f}"


def day(when: date | None, year: bool = False) -> str:
    return UNKNOWN if when is None else f"{when.day} {when:%B}" + (f" {when.year}" if year else "")


def short_day(when: date | None, year: bool = True) -> str:
    text = UNKNOWN if when is None else f"{when.day} {when:%b}" + (f" {when.year}" if year else "")
    return text.replace(" ", "\N{NO-BREAK SPACE}")


def day_ranges(days: Sequence[date]) -> str:
    """Days in order, as spans. They have their years only where those differ.

    >>> day_ranges([date(2026, 6, d) for d in (2, 5, 6, 7)])
    '2 and 5–7 June'
    >>> day_ranges([date(2026, 6, 2), date(2026, 6, 30), date(2026, 7, 1)])
    '2 June and 30 June to 1 July'
    """
    given, first, last = set(days), days[0], days[-1]
    starts = [d for d in days if d - timedelta(1) not in given]
    spans = list(zip(starts, [d for d in days if d + timedelta(1) not in given], strict=True))
    if Month.of(first) == Month.of(last):
        if len(spans) > MOST_SPANS:
            return f"{len(days)} days of {first:%B}"
        return listed([f"{a.day}" if a == b else f"{a.day}–{b.day}" for a, b in spans]) + f" {first:%B}"
    named = partial(day, year=first.year != last.year)
    if len(spans) > MOST_SPANS:
        return f"{len(days):,} days between {named(first)} and {named(last)}"
    return listed([named(a) if a == b else f"{named(a)} to {named(b)}" for a, b in spans])


def percent(share: Number | None) -> str:
    """A share in per cent. It never rounds to all or nothing what is not.

    >>> percent(0.809), percent(0.9999), percent(0.0001)
    ('81%', 'over 99%', 'under 1%')
    """
    if share is None:
        return UNKNOWN
    return "over 99%" if 0.995 <= share < 1 else "under 1%" if 0 < share < 0.005 else f"{share:,.0%}"


def signed_percent(share: float | None) -> str:
    return UNKNOWN if share is None else f"{share:+,.0%}".replace("-", "−") if abs(share) >= 0.005 else "0%"


def number(value: Number | None) -> str:
    """A number to three figures, or whole if it is larger.

    >>> number(312.0), number(31.2), number(4.875), number(1555.3)
    ('312', '31.2', '4.88', '1,555')
    """
    if value is None:
        return UNKNOWN
    return f"{value:,.0f}" if abs(float(value)) >= 100 else f"{float(f'{value:.3g}'):g}".replace("-", "−")


def compact(value: float) -> str:
    """A large number in thousands, millions and so on.

    >>> compact(1_904_000), compact(52_300), compact(0.0123)
    ('1.9M', '52.3k', '0.0123')
    """
    for least, scale, suffix in ((1e12, 1e12, "T"), (1e9, 1e9, "B"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if abs(value) >= least:
            return number(value / scale) + suffix
    return number(value)


def times(ratio: float) -> str:
    if 0 < ratio < 0.05:
        return "under 0.1×"
    return f"{ratio:,.0f}×" if ratio >= 9.95 else f"{ratio:.1f}×".replace(".0×", "×")


def minutes(value: float | None) -> str:
    return UNKNOWN if value is None else f"{round(value):,}\N{NO-BREAK SPACE}min".replace("-", "−")


def seconds(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if value < 600:
        return f"{value:.{int(value < 9.95)}f}".removesuffix(".0") + "\N{NO-BREAK SPACE}s"
    return minutes(value / 60) if value < 7200 else f"{number(round(value / 3600, 1))}\N{NO-BREAK SPACE}h"


def clock(after_midnight: timedelta) -> str:
    total = int(after_midnight.total_seconds() + 0.5) // 60
    return f"{total // 60 % 24:02}:{total % 60:02}"


def duration(hours: float) -> str:
    whole, rest = divmod(int(hours * 60 + 1e-6), 60)
    if not whole:
        return minutes(rest)
    return f"{whole}\N{NO-BREAK SPACE}h {minutes(rest)}" if rest else f"{whole}\N{NO-BREAK SPACE}h"


def count(n: int, noun: str, plural: str | None = None) -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def sentence(text: str) -> str:
    return text if text.endswith((".", "!", "?")) else f"{text}."


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def size(value: float | None) -> str:
    """A number of bytes, in decimal units."""
    if value is None:
        return UNKNOWN
    units = ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB"))
    scale, unit = next(((scale, unit) for scale, unit in units if abs(value) >= scale), (1, "B"))
    return f"{number(value / scale)}\N{NO-BREAK SPACE}{unit}"


def periods(scope: Scope) -> str:
    """What opens a title: the period, and the one that it is compared with unless that is the usual one."""
    period, against = scope.period, scope.against
    return period.name if against == period.previous else f"{period.name} against {against.name}"


def since(scope: Scope) -> str:
    """The days over which incidents and queries are counted, such as "in November"."""
    if scope.since == scope.period.first_day:
        return scope.period.during
    return f"since {day(scope.since, year=True)}"


def chance(share: float | None) -> str:
    """A forecast's chance, no more exactly than it is known.

    >>> chance(0.0), chance(0.37), chance(1.0)
    ('under 5%', 'about 35%', 'over 95%')
    """
    if share is None:
        return UNKNOWN
    return "under 5%" if share < 0.05 else "over 95%" if share > 0.95 else f"about {round(20 * share) * 5}%"


def runs_out(status: str, breach_date: date | None) -> str:
    """When a margin runs out: the forecast's date, else its status."""
    if status != "eroding":
        return status.capitalize()
    return short_day(breach_date) if breach_date else "Over a year away"

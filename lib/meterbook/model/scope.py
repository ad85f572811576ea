"""What a report is about."""

from dataclasses import dataclass, field
from datetime import date

from meterbook.model.dimensions import Filter
from meterbook.model.periods import Month, Period


@dataclass(frozen=True)
class Scope:
    """A `period`, the one that it is compared `against`, and the team, or None for the company.

    `as_of` is the period's last day with data. Incidents and queries are counted from `since`, which may be earlier.
    With `where`, it is about the costs that match each of those filters. They are for wording, and in a
    team's report lack what could name another team: `Dataset.costs` applies the real ones.
    """

    period: Period
    against: Period
    since: date
    as_of: date
    currency: str
    timezone: str
    team: str | None
    where: tuple[Filter, ...] = field(default=(), hash=False)

    @property
    def month(self) -> Month:
        """The month of the period's last data. The outlook starts there, and "a month" has its length."""
        return Month.of(self.as_of)

    @property
    def noun(self) -> str:
        """What a sentence calls either of the two periods."""
        return self.period.noun if self.period.noun == self.against.noun else "period"

    @property
    def is_part(self) -> bool:
        """Whether it is about only some of the company's costs."""
        return bool(self.team or self.where)

    @property
    def is_unequal(self) -> bool:
        """Whether the periods' lengths differ by more than the calendar makes two months or quarters differ."""
        shorter, longer = sorted((self.period.length, self.against.length))
        return shorter * 31 < longer * 28

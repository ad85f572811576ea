"""What a report is about."""

from dataclasses import dataclass
from datetime import date

from meterbook.model.periods import Period


@dataclass(frozen=True)
class Scope:
    """A `period`, the one that it is compared `against`, and the team, or None for the company.

    `as_of` is the period's last day with data. Incidents and queries are counted from `since`, which may be earlier.
    """

    period: Period
    against: Period
    since: date
    as_of: date
    currency: str
    timezone: str
    team: str | None

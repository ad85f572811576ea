"""How much usage commitments cover, and how much of them goes unused."""

from dataclasses import dataclass
from decimal import Decimal

import pandas as pd

from meterbook.model.money import ZERO, cents


@dataclass(frozen=True)
class Commitments:
    """Effective cost. `on_demand` is the uncovered usage of the services that commitments cover in part."""

    used: Decimal
    unused: Decimal
    on_demand: Decimal

    @property
    def coverage(self) -> float | None:
        return float(self.used / (self.used + self.on_demand)) if self.used + self.on_demand > 0 else None

    @property
    def utilisation(self) -> float:
        return float(self.used / (self.used + self.unused))


def commitments(lines: pd.DataFrame) -> Commitments | None:
    """`lines` has service, category, commitment and effective."""
    covered = lines.service.isin(set(lines.service[lines.commitment == "used"]))
    uncovered = covered & lines.commitment.isna() & (lines.category == "usage")
    used, unused, on_demand = (
        cents(sum(lines.effective[rows], ZERO))
        for rows in (lines.commitment == "used", lines.commitment == "unused", uncovered)
    )
    return Commitments(used, unused, on_demand) if used + unused > 0 else None

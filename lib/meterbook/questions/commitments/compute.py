"""How much usage commitments cover, and how much of them goes unused."""

import re
from dataclasses import dataclass
from decimal import Decimal

import pandas as pd

from meterbook.model.money import ZERO, cents

# What compute and database services bill beside the capacity that a plan or reservation buys.
NEVER_COVERED = re.compile(
    r"(?i)\bebs|storage|volume|snapshot|backup|\bdisks?\b|iops|iousage|transfer|bytes|bandwidth|egress|request"
    r"|nat ?gateway|load ?balanc|lcuusage|elasticip|ipv4|cpucredits|spot|low priority|licen[cs]e"
)


@dataclass(frozen=True)
class Commitments:
    """Effective cost. `on_demand` is the usage that a commitment could have covered, and did not."""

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
    """`lines` has service, sku, unit, is_usage, commitment and effective."""
    covered = lines[lines.commitment == "used"]
    skus, units = (set(zip(covered.service, covered[column], strict=True)) for column in ("sku", "unit"))

    def can_be_covered(service: str | None, sku: str | None, unit: str | None) -> bool:
        if (service, unit) not in units:
            return False
        return (service, sku) in skus or not NEVER_COVERED.search(sku or "")

    coverable = list(map(can_be_covered, lines.service, lines.sku, lines.unit))
    uncovered = pd.Series(coverable, lines.index, bool) & lines.commitment.isna() & lines.is_usage.astype(bool)
    used, unused, on_demand = (
        cents(sum(lines.effective[rows], ZERO))
        for rows in (lines.commitment == "used", lines.commitment == "unused", uncovered)
    )
    return Commitments(used, unused, on_demand) if used + unused > 0 else None

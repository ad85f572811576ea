"""Cost for each run, order or customer: whether growth is healthy."""

from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class UnitCost:
    """`subject` is the team or pipeline whose cost is divided, or None for all of it."""

    unit: str
    subject: str | None
    cost: Decimal
    quantity: float
    previous_cost: Decimal | None
    previous_quantity: float | None

    @property
    def current(self) -> float:
        return float(self.cost) / self.quantity

    @property
    def previous(self) -> float | None:
        return (
            float(self.previous_cost) / self.previous_quantity
            if self.previous_cost and self.previous_quantity
            else None
        )

    @property
    def growth(self) -> float | None:
        return self.current / self.previous - 1 if self.previous else None

    @property
    def weight(self) -> tuple[float, Decimal]:
        """What the change in unit cost came to."""
        return abs(self.current - (self.previous or self.current)) * self.quantity, self.cost

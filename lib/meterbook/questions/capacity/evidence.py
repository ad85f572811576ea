"""Whether the exported jobs are all that a reservation serves, and whether its slots are already paid for."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from meterbook.analysis.autoscale import DAY
from meterbook.questions.capacity.reservations import Reservation

FULL_UTILISATION = 0.9
# Charges within this ratio of the model agree with it.
AGREEING_RATIO = 1.25
# Any commitment takes a fifth or more off the list price.
UNCOMMITTED_PRICE_SHARE = 0.9

Gap = Literal["unexplained_charges", "idle_baseline"]


@dataclass(frozen=True)
class BilledSlots:
    """What the bill says of BigQuery's slots, on the days of the timeline."""

    daily_cost: float | None = None
    has_commitment: bool = False


@dataclass(frozen=True)
class Evidence:
    """What is known around the `reserved` reservations. `price` is of a slot-hour in today's edition.

    No export says whether it holds every project: several may be one folder's, or a few that were joined by hand.
    So the jobs are taken to be all of the load only where the user says that the export `has_all_projects`.
    """

    reserved: list[Reservation]
    has_all_projects: bool
    billed: BilledSlots
    price: float | None
    is_list_price: bool

    @property
    def _bill_ratio(self) -> float | None:
        """The bill over the model, for all reservations together."""
        if not (self.billed.daily_cost and self.price and self.reserved):
            return None
        spans = [each.record.span for each in self.reserved]
        days = (max(span.stop for span in spans) - min(span.start for span in spans)) / DAY
        return self.billed.daily_cost * days / self.price / sum(each.modelled_slot_hours for each in self.reserved)

    def _charge_ratio(self, reservation: Reservation) -> float | None:
        """What was charged over the model: by RESERVATIONS_TIMELINE, else by the bill."""
        recorded = reservation.recorded_slot_hours
        return self._bill_ratio if recorded is None else recorded / reservation.modelled_slot_hours

    def gap(self, reservation: Reservation) -> Gap | None:
        """A sign that other projects' jobs use the reservation too."""
        if self.has_all_projects or reservation.is_on_demand:
            return None
        if (self._charge_ratio(reservation) or 0) > AGREEING_RATIO:
            return "unexplained_charges"
        return "idle_baseline" if baseline_use(reservation) < FULL_UTILISATION else None

    def is_whole(self, reservation: Reservation) -> bool:
        """Whether no other jobs can be there. Without a baseline, they would show in the charges."""
        if self.has_all_projects or reservation.is_on_demand:
            return True
        ratio = self._charge_ratio(reservation) or 0
        return not reservation.today.baseline and 1 / AGREEING_RATIO <= ratio <= AGREEING_RATIO

    def is_overpriced(self, reservation: Reservation) -> bool:
        """Whether far fewer slots were charged than modelled, as when they are borrowed or scale fluidly."""
        recorded = reservation.recorded_slot_hours
        return recorded is not None and AGREEING_RATIO * recorded < reservation.modelled_slot_hours

    def borrowers(self, lender: Reservation) -> list[str]:
        """The reservations that went above their own baseline while this one's stood idle for them to take."""
        is_idle, place = lender.record.used < (lender.today.baseline or 0), lender.name.rpartition(".")[0]
        return [
            each.name
            for each in self.reserved
            if each is not lender
            and (each.name.rpartition(".")[0], each.today.edition) == (place, lender.today.edition)
            and (each.record.used[is_idle] > (each.today.baseline or 0)).any()
        ]

    def may_be_committed(self, reservation: Reservation) -> bool:
        """Whether a commitment that the parameters do not describe may be running."""
        if reservation.settings.commitment or reservation.is_on_demand:
            return False
        pays_list = self.is_list_price and UNCOMMITTED_PRICE_SHARE <= (self._bill_ratio or 0) <= AGREEING_RATIO
        return self.billed.has_commitment or (bool(reservation.today.baseline) and not pays_list)


def baseline_use(reservation: Reservation) -> float:
    """The share of the baseline that the jobs used, or 1 without a baseline."""
    record, baseline = reservation.record, reservation.today.baseline
    return float(np.minimum(record.used[record.span], baseline).mean() / baseline) if baseline else 1.0

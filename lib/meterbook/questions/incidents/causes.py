"""An incident's likely cause: what else differs between its days and the weeks before."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

import pandas as pd

from meterbook.questions.incidents.compute import Incident

BASELINE_DAYS = 28
SAMPLE_DAYS = 14
LEAST_GROWTH = 1.5
STEADY = 1.25
SIZES = ("xsmall", "small", "medium", "large", "xlarge", *(f"{n}xlarge" for n in range(2, 7)))


@dataclass(frozen=True)
class Window:
    """The days that stand for an incident, and those before it that they are compared with."""

    before: date
    started: date
    first: date
    last: date

    @classmethod
    def of(cls, incident: Incident, as_of: date) -> "Window":
        started, end = incident.started_on, incident.ended_on or as_of
        sample = timedelta(SAMPLE_DAYS - 1)
        # A ramp shows best at its top, and anything else at its start.
        first, last = (
            (max(started, end - sample), end) if incident.kind == "ramp" else (started, min(end, started + sample))
        )
        return cls(started - timedelta(BASELINE_DAYS), started, first, last)


@dataclass(frozen=True)
class Cause:
    """`before` and `after` measure the `kind`: attempts or rows a day, machines, credits an hour, a price."""

    kind: Literal["retries", "warehouse", "input", "machines", "price", "quantity", "new", "gone", "moved"]
    before: float | str | None = None
    after: float | str | None = None
    item: str | None = None


def run_cause(runs: pd.DataFrame, window: Window) -> Cause | None:
    days = runs.happened_at.dt.normalize()
    before = runs[days.between(pd.Timestamp(window.before), pd.Timestamp(window.started), inclusive="left")]
    during = runs[days.between(pd.Timestamp(window.first), pd.Timestamp(window.last))]
    if before.empty or during.empty:
        return None
    usual, attempts = (len(part) / part.happened_at.dt.normalize().nunique() for part in (before, during))
    if attempts >= 2 * usual and (during.status == "failed").mean() > 0.3:
        return Cause("retries", round(usual), round(attempts))
    was, now = (part[["rows_in", "rows_out", "nodes"]].median() for part in (before, during))
    if now.rows_in >= LEAST_GROWTH * was.rows_in > 0 and was.rows_out / STEADY <= now.rows_out <= was.rows_out * STEADY:
        return Cause("input", was.rows_in, now.rows_in)
    return Cause("machines", was.nodes, now.nodes) if now.nodes >= LEAST_GROWTH * was.nodes > 0 else None


def bill_cause(items: list, is_rise: bool) -> Cause | None:
    """`items` have service, sku, and the daily mean cost and quantity `before` and `during` the incident."""
    if not items:
        return None
    ranked = sorted(items, key=lambda item: item.during - item.before, reverse=is_rise)
    top, other = ranked[0], ranked[-1]
    label = ", ".join(dict.fromkeys(filter(None, [top.service, top.sku]))) or None
    sizes = [_size(item.sku) for item in (other, top)]
    if is_rise and top.service == other.service and other.during < other.before and 0 <= sizes[0] < sizes[1]:
        return Cause("warehouse", other.sku, top.sku)
    if label is None:
        return None
    if not top.before or not top.during:
        return Cause("new" if top.during else "gone", item=label)
    if not (top.quantity_before and top.quantity_during):
        return Cause("moved", item=label)
    was, now = top.before / top.quantity_before, top.during / top.quantity_during
    by_price, by_quantity = (now - was) * top.quantity_during, (top.quantity_during - top.quantity_before) * was
    if abs(by_price) > abs(by_quantity):
        return Cause("price", was, now, label)
    return Cause("quantity", top.quantity_before, top.quantity_during, label)


def warehouse_cause(was: float | None, now: float | None, warehouse: str) -> Cause | None:
    """From the most credits that it used in an hour, which doubles with each size."""
    return Cause("warehouse", was, now, warehouse) if was and now and now >= 1.9 * was else None


def _size(sku: str | None) -> int:
    found = re.search(r"(?:(\d)?x[-_ ]?)?(?:small|medium|large)", (sku or "").lower())
    name = re.sub(r"[-_ ]", "", found[0]) if found else ""
    return SIZES.index(name) if name in SIZES else -1

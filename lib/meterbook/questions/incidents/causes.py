"""An incident's likely cause: what else differs between its days and the weeks before."""

import re
from dataclasses import dataclass, field
from datetime import date
from typing import Literal, NamedTuple

import pandas as pd

LEAST_GROWTH = 1.5
STEADY = 1.25
SIZES = ("xsmall", "small", "medium", "large", "xlarge", *(f"{n}xlarge" for n in range(2, 7)))


class Window(NamedTuple):
    """The days that stand for an incident, and those before it that they are compared with."""

    before: date
    started: date
    first: date
    last: date


class BillItem(NamedTuple):
    """A SKU's mean daily cost and quantity, before and during an incident, and whether it was ever billed before."""

    service: str | None
    sku: str | None
    before: float
    during: float
    quantity_before: float
    quantity_during: float
    has_past: bool


class Peak(NamedTuple):
    """The most credits that a warehouse used in an hour, which doubles with each size."""

    warehouse: str
    before: float | None
    during: float | None


@dataclass(frozen=True)
class Evidence:
    runs: pd.DataFrame | None
    items: list[BillItem] = field(default_factory=list)
    peaks: list[Peak] = field(default_factory=list)


@dataclass(frozen=True)
class Cause:
    """`before` and `after` measure the `kind`: attempts or rows a day, machines, credits an hour, a price."""

    kind: Literal[
        "retries", "warehouse", "input", "machines", "price", "quantity", "new", "gone", "moved", "more", "less"
    ]
    before: float | str | None = None
    after: float | str | None = None
    item: str | None = None


def causes_of(evidence: Evidence, window: Window, is_rise: bool, ratio: float | None) -> tuple[Cause, ...]:
    """What the runs show, then what the bill shows. `ratio` is the incident's size, as the page states it."""
    from_runs = None if evidence.runs is None else _run_cause(evidence.runs, window)
    from_bill = _warehouse_cause(evidence.peaks) or _bill_cause(evidence.items, is_rise, ratio)
    return tuple(filter(None, [from_runs, from_bill]))


def _run_cause(runs: pd.DataFrame, window: Window) -> Cause | None:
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


def _bill_cause(items: list[BillItem], is_rise: bool, ratio: float | None) -> Cause | None:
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
    # A monthly or yearly fee may be absent from the weeks before, and yet not be new.
    if not top.during or not top.has_past:
        return Cause("new" if top.during else "gone", item=label)
    if not (top.before and top.quantity_before and top.quantity_during):
        return Cause("moved", item=label)
    was, now = top.before / top.quantity_before, top.during / top.quantity_during
    by_price, by_quantity = (now - was) * top.quantity_during, (top.quantity_during - top.quantity_before) * was
    if abs(by_price) > abs(by_quantity):
        return Cause("price", was, now, label)
    # The weeks before may hold a launch or another incident, and a figure from them would contradict the stated one.
    before, during = sum(item.before for item in items), sum(item.during for item in items)
    if not ratio or not ratio * before / STEADY <= during <= ratio * before * STEADY:
        return Cause("more" if by_quantity > 0 else "less", item=label)
    return Cause("quantity", top.quantity_before, top.quantity_during, label)


def _warehouse_cause(peaks: list[Peak]) -> Cause | None:
    return next(
        (Cause("warehouse", was, now, name) for name, was, now in peaks if was and now and now >= 1.9 * was), None
    )


def _size(sku: str | None) -> int:
    found = re.search(r"(?:(\d)?x[-_ ]?)?(?:small|medium|large)", (sku or "").lower())
    name = re.sub(r"[-_ ]", "", found[0]) if found else ""
    return SIZES.index(name) if name in SIZES else -1

"""Snowflake's warehouses under other auto-suspend settings, at the rate that each was metered."""

from dataclasses import dataclass
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd

from meterbook.analysis.autoscale import HOUR
from meterbook.analysis.capacity.suspension import billed_until, replay_suspension
from meterbook.model.querying import SIZE_CREDITS

SUSPEND_SECONDS = (30, 60, 120, 300, 600, 1800)
# A second-generation or Snowpark warehouse uses up to half as much again as its size. Beyond that, the replay is wrong.
LEAST_RATE_RATIO, MOST_RATE_RATIO = 0.8, 1.6
MOST_UNEXPLAINED_SHARE = 0.05
COLUMNS = ["warehouse", "auto_suspend_seconds", "busy_hours", "idle_hours", "minimum_hours", "resumes", "credits"]


@dataclass(frozen=True)
class Suspensions:
    """The `replays` of the warehouses that the meter confirms, or if it confirms none, of those that it lacks.

    The other warehouses are only named: `adaptive` ones have no such setting, and the meter contradicts `unmatched`.
    """

    replays: pd.DataFrame
    today_seconds: int
    is_metered: bool
    adaptive: list[str]
    unmatched: list[str]
    unmetered: list[str]

    @property
    def today(self) -> pd.DataFrame:
        rows = self.replays[self.replays.auto_suspend_seconds == self.today_seconds]
        return rows.sort_values("credits", ascending=False)

    @property
    def idle_share(self) -> float:
        unused = self.today.idle_hours.sum() + self.today.minimum_hours.sum()
        return unused / (self.today.busy_hours.sum() + unused or 1)


def suspensions(
    queries: pd.DataFrame, metering: pd.DataFrame, today_seconds: int, price: Decimal | None
) -> Suspensions:
    adaptive, unmatched, unmetered, rates, metered = [], [], {}, {}, {}
    warehouses = {str(name): own for name, own in queries.groupby("warehouse")}
    # Only the time that both exports cover can be compared.
    first = max(queries.starts.min() // HOUR * HOUR, metering.hour.min()) if len(metering) else 0
    last = min(queries.ends.max() + today_seconds, metering.hour.max() + 1) if len(metering) else 0
    shared = metering[(metering.hour >= first) & (metering.hour < last) & (metering.credits > 0)]
    for name, own in warehouses.items():
        listed, hours = own["size"].map(SIZE_CREDITS).dropna().median(), shared[shared.warehouse == name]
        if (own["size"] == "adaptive").any():
            adaptive.append(name)
        elif hours.empty:
            unmetered[name] = listed
        elif rate := _metered_rate(own, hours, today_seconds, listed, (first, np.ceil(last / HOUR) * HOUR)):
            rates[name], metered[name] = rate, hours.credits.sum()
        else:
            unmatched.append(name)
    rows = []
    for name, rate in (rates or unmetered).items():
        for setting in sorted({*SUSPEND_SECONDS, today_seconds}):
            replay = replay_suspension(warehouses[name].starts.to_numpy(), warehouses[name].ends.to_numpy(), setting)
            parts = (seconds / HOUR for seconds in (replay.busy, replay.idle, replay.minimum))
            rows.append((name, setting, *parts, replay.resumes, replay.billed / HOUR * rate))
    replays = pd.DataFrame(rows, columns=COLUMNS)
    replays["cost"] = replays.credits * float(price or "nan")
    replays["credits_an_hour"] = replays.warehouse.map(rates or unmetered).astype(float)
    replays["metered_credits"] = replays.warehouse.map(metered).astype(float)
    return Suspensions(replays, today_seconds, bool(rates), adaptive, unmatched, list(unmetered))


def _metered_rate(
    queries: pd.DataFrame, hours: pd.DataFrame, setting: int, listed: float, between: tuple[float, float]
) -> float | None:
    """The credits for each hour of the replay, unless the meter ran without it or at an impossible rate."""
    billed = partial(billed_until, queries.starts.to_numpy(), queries.ends.to_numpy(), setting)
    is_asleep = billed(hours.hour.to_numpy() + HOUR) == billed(hours.hour.to_numpy())
    if hours.credits[is_asleep].sum() > MOST_UNEXPLAINED_SHARE * hours.credits.sum():
        return None
    rate = float(hours.credits.sum() / (np.ptp(billed(np.array(between))) / HOUR))
    return rate if LEAST_RATE_RATIO <= rate / listed <= MOST_RATE_RATIO else None

"""Daily series for the detector, with unknown days marked as unknown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from meterbook.analysis.detector import Episode
from meterbook.model.coverage import Coverage
from meterbook.model.periods import days_between

LEAST_DAYS = 8
FEED_MEMORY_DAYS = 35
LATE_DAYS = 3
USUAL_DAYS = 14
PARTIAL_RATIO = 0.7
PARTIAL_SHARE = 0.6


class Rename(NamedTuple):
    old: str
    new: str
    day: date


@dataclass(frozen=True)
class Series:
    """`values` has a row for each name and a column for each day. NaN is unknown.

    For a per-run signal, `runs` counts the runs behind each value. `renames` are in order of time.
    """

    signal: str
    names: list[str]
    first_day: date
    values: np.ndarray
    runs: np.ndarray | None = None
    renames: tuple[Rename, ...] = ()

    def day(self, index: int) -> date:
        return self.first_day + timedelta(int(index))

    def name_on(self, name: str, day: date) -> str:
        """What a series was called on a day, given its latest name."""
        for rename in reversed(self.renames):
            if rename.new == name and day < rename.day:
                name = rename.old
        return name

    def latest_name(self, name: str) -> str:
        for rename in self.renames:
            if rename.old == name:
                name = rename.new
        return name


def scan_together(every: Sequence[Series], scan: Callable[[np.ndarray, date], list[Episode]]) -> list[list[Episode]]:
    """Each one's episodes. A scan takes a step for each day, so those with the same days share one."""
    found: list[list[Episode]] = [[] for _ in every]
    spans = [(series.first_day, series.values.shape[1]) for series in every]
    for span in dict.fromkeys(spans):
        alike = [n for n in range(len(every)) if spans[n] == span]
        rows = [(n, row) for n in alike for row in range(len(every[n].values))]
        stacked = np.vstack([every[n].values for n in alike]) if len(alike) > 1 else every[alike[0]].values
        for episode in scan(stacked, span[0]):
            n, row = rows[episode.series]
            found[n].append(replace(episode, series=row))
    return found


def day_index(days: pd.Series, first: date) -> np.ndarray:
    return (days.to_numpy("datetime64[D]") - np.datetime64(first)).astype(int)


def cost_series(daily: pd.DataFrame, coverage: Coverage, first: date, last: date) -> list[Series]:
    """The bill's series, if it has enough days. A day without a row in `daily` cost nothing, if its feed covers it."""
    if daily.day.nunique() < LEAST_DAYS:
        return []
    days = days_between(first, last)
    row, names = pd.factorize(daily.name, sort=True)
    cell = row * len(days) + day_index(daily.day, first)
    values = np.bincount(cell, daily.cost, len(names) * len(days)).reshape(len(names), len(days))
    known, lacking = np.zeros(values.shape, bool), np.zeros(values.shape, bool)
    for feed, covered_days in coverage.days.items():
        covered = np.array([day in covered_days for day in days])
        spent = np.zeros(values.shape, bool)
        spent.flat[cell[(daily.feed == feed).to_numpy()]] = True
        own = np.flatnonzero(spent.any(axis=1))
        known[own] |= covered
        if not covered.all():
            latest = np.maximum.accumulate(np.where(spent[own], np.arange(len(days)), -(10**6)), axis=1)
            lacking[own] |= ~covered & (np.arange(len(days)) - latest <= FEED_MEMORY_DAYS)
    values = np.where(known & ~lacking, values, np.nan)
    values[:, partial_days(values)] = np.nan
    return [Series("cost", list(names), first, values)]


def partial_days(values: np.ndarray) -> np.ndarray:
    """Days on which most steady series fall at once: the mark of data that is late, not of an incident.

    A fall that outlasts a few days is real, and is let through.
    """
    partial = np.zeros(values.shape[1], bool)
    reach = USUAL_DAYS + LATE_DAYS - 1
    if values.shape[1] > reach:
        usual = np.fmin.reduce(sliding_window_view(values, USUAL_DAYS, axis=1), axis=2)[:, :-LATE_DAYS]
        steady = (usual > 0) & ~np.isnan(values[:, reach:])
        fallen = (steady & (values[:, reach:] < PARTIAL_RATIO * usual)).sum(axis=0)
        partial[reach:] = (fallen >= 2) & (fallen >= PARTIAL_SHARE * steady.sum(axis=0))
    return partial


def run_series(runs: pd.DataFrame, last: date, with_cost: bool) -> list[Series]:
    """Each day's mean successful run, for each signal that the runs record. A day without one is unknown.

    A median would hide a third of an hourly job's runs going wrong.
    """
    done = runs[(runs.status == "success") & (runs.happened_at < pd.Timestamp(last + timedelta(1)))]
    if done.empty:
        return []
    # A share of the day's bill would only repeat the bill's own series.
    own_cost = done.cost.where(done.cost_basis != "bill") if with_cost else np.nan
    signals = done[["rows_in", "rows_out"]].assign(duration=done.hours * 3600, run_cost=own_cost)
    first = done.happened_at.min().date()
    row, names = pd.factorize(done.pipeline, sort=True)
    shape = len(names), (last - first).days + 1
    by_cell = signals.groupby(row * shape[1] + day_index(done.happened_at, first))
    means, counts = by_cell.mean(), np.zeros(shape)
    counts.flat[means.index] = by_cell.size().to_numpy()
    found = []
    for signal in means.columns[means.notna().any()]:
        values = np.full(shape, np.nan)
        values.flat[means.index] = means[signal].to_numpy(float)
        found.append(Series(signal, list(names), first, values, counts))
    return found

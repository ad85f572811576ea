"""An incident: each episode of unusual cost once, with what it has cost."""

import calendar
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property

import numpy as np
import pandas as pd

from meterbook.analysis.detector import Episode
from meterbook.analysis.detector.schedule import CONFIRMING_RUNS
from meterbook.model.money import cents
from meterbook.model.verdicts import Verdict
from meterbook.questions.incidents.causes import Cause, Window
from meterbook.questions.incidents.series import Series

# Providers deliver up to two days late, and until then a fall may only be missing rows.
SETTLING_DAYS = 2
# Below a few cents a day, rounding alone doubles a figure.
LEAST_DAILY_COST = 0.025
OPENING_DAYS = 3
PACE_DAYS = 28
CONTEXT_DAYS = 45
BASELINE_DAYS = 28
SAMPLE_DAYS = 14
# A rise that has held for this long is the new level. A ramp has held unless it grew by the ratio in that time.
LASTING_DAYS, CLIMBING_RATIO = 90, 1.25
# A step has reached another level once that has held for some runs, this far off in ratio and in standard errors.
LEVEL_RUNS, LEVEL_RATIO, LEVEL_ERRORS = 5, 1.15, 6
# A share of the spend that no reader would miss.
NEGLIGIBLE_SHARE = 0.0001


@dataclass(frozen=True)
class Trace:
    """A series around an incident. `own` leaves out what later incidents added on top.

    `cycle_days` is the time between its charges, where they come regularly and a week or more apart.
    """

    first_day: date
    actual: np.ndarray
    own: np.ndarray
    expected: np.ndarray
    spread: float
    cycle_days: float | None = None

    @property
    def excess(self) -> np.ndarray:
        return np.nan_to_num(self.own - self.expected)

    def ratio(self, days: slice) -> float | None:
        """The median of actual over expected, on some of the days on which another amount was expected."""
        judged = np.flatnonzero((self.expected > 0) & (self.own != self.expected))[days]
        return float(np.median(self.actual[judged] / self.expected[judged])) if len(judged) else None

    @cached_property
    def last_level(self) -> np.ndarray | None:
        """The days of its latest level, if it has changed level since it began."""
        days = np.flatnonzero((self.expected > 0) & (self.own > 0))
        logs, first = np.log(self.own[days] / self.expected[days]), 0
        while shift := _shift(logs[first:]):
            first += shift
        return days[first:] if first else None

    def part(self, shares: pd.Series) -> "Trace":
        """One payer's part, by its share of each day. Days that it did not pay for are unknown."""
        share = shares.where(shares > 0).reindex(self.frame().day).to_numpy()
        return replace(self, actual=self.actual * share, own=self.own * share, expected=self.expected * share)

    def frame(self) -> pd.DataFrame:
        days = pd.date_range(self.first_day, periods=len(self.actual))
        return pd.DataFrame({"day": days, "actual": self.actual, "expected": self.expected})

    def excess_since(self, day: date) -> float:
        return float(self.excess[max((day - self.first_day).days, 0) :].sum())


def _shift(logs: np.ndarray) -> int:
    """The position of the clearest change of level, or 0 if there is none."""
    cuts = np.arange(LEVEL_RUNS, len(logs) - LEVEL_RUNS + 1)
    if not len(cuts):
        return 0
    weights = np.sqrt(len(logs) / (cuts * (len(logs) - cuts)))
    best = np.argmax(np.abs(np.cumsum(logs - logs.mean())[cuts - 1]) * weights)
    before, after = np.split(logs, [cuts[best]])
    error = np.hstack([before - before.mean(), after - after.mean()]).std() * weights[best]
    is_clear = abs(np.median(after) - np.median(before)) > max(np.log(LEVEL_RATIO), LEVEL_ERRORS * error)
    return int(cuts[best]) if is_clear else 0


@dataclass(frozen=True)
class Move:
    """The `share` of a change that only moved from or to other series. `others` are those that may be named."""

    share: float
    others: tuple[str, ...]


@dataclass(frozen=True)
class Incident:
    """`expected` and `actual` are sums over the incident's days. It is open while `ended_on` is None.

    `also` holds the same cause as other signals showed it. It `is_part` if its amounts are one team's share.
    `cost_trace`, and so every amount of money, is net of its `move`. `name` is the one it began under.
    """

    name: str
    signal: str
    kind: str
    started_on: date
    detected_on: date
    ended_on: date | None
    trace: Trace
    owner: str | None = None
    cost_trace: Trace | None = None
    also: tuple["Incident", ...] = ()
    verdict: Verdict | None = None
    causes: tuple[Cause, ...] = ()
    is_part: bool = False
    sharing_teams: int = 0
    move: Move | None = None
    renamed_to: str | None = None

    @property
    def latest_name(self) -> str:
        return self.renamed_to or self.name

    @property
    def sightings(self) -> tuple["Incident", ...]:
        return self, *self.also

    @property
    def cost_name(self) -> str | None:
        """The name of its series on the bill, if it shows there."""
        return next((one.name for one in self.sightings if one.signal == "cost"), None)

    @property
    def id(self) -> str:
        """A short, lasting id. The kind is left out, since a spike can mature into a step."""
        return hashlib.sha256(f"{self.name.lower()}|{self.signal}|{self.started_on}".encode()).hexdigest()[:8]

    @property
    def expected(self) -> float:
        return float(np.nansum(self.trace.expected))

    @property
    def actual(self) -> float:
        return self.expected + float(self.trace.excess.sum())

    @property
    def opening_ratio(self) -> float | None:
        """The size of the jump: actual over expected on the first days, else on all."""
        return self.trace.ratio(slice(OPENING_DAYS)) or (self.actual / self.expected if self.expected else None)

    @property
    def latest_ratio(self) -> float | None:
        return self.trace.ratio(slice(-7, None))

    @property
    def stepped_ratio(self) -> float | None:
        """The size of an open step that has since risen further."""
        if self.kind != "step" or self.ended_on or (days := self.trace.last_level) is None:
            return None
        ratio = float(np.median(self.trace.own[days] / self.trace.expected[days]))
        return ratio if ratio > LEVEL_RATIO * max(self.opening_ratio or 1, 1) else None

    @property
    def sunken_ratio(self) -> float | None:
        """The size of a fall that went further than it did at first."""
        days = np.flatnonzero((self.trace.expected > 0) & (self.trace.own > 0))[-LEVEL_RUNS:]
        if self.kind != "step" or not self.is_fall or not len(days):
            return None
        ratio = float(np.median(self.trace.own[days] / self.trace.expected[days]))
        return ratio if LEVEL_RATIO * ratio < (self.opening_ratio or 0) else None

    @property
    def stated_ratio(self) -> float | None:
        """Its size as a page gives it: at the end if it climbed or sank, and else at the start."""
        reached = self.latest_ratio if self.kind == "ramp" else self.stepped_ratio or self.sunken_ratio
        return reached or self.opening_ratio

    @property
    def new_weekdays(self) -> list[str]:
        """The weekdays that used to cost nothing, if its excess lies on those alone."""
        risen = self.trace.frame()[self.trace.excess != 0]
        return [] if self.kind == "new" or risen.expected.any() else _weekday_names(risen.day)

    @property
    def idle_weekdays(self) -> list[str]:
        """The weekdays that now cost nothing, if its saving began on those alone."""
        fallen = self.trace.frame()[self.trace.excess != 0]
        first_week = fallen[fallen.day < pd.Timestamp(self.started_on + timedelta(7))]
        return [] if self.kind != "step" or first_week.actual.any() else _weekday_names(first_week.day)

    @property
    def is_fall(self) -> bool:
        return self.actual < self.expected

    @property
    def is_move(self) -> bool:
        """Whether nothing happened but that cost moved."""
        return self.move is not None and self.move.share == 1

    @property
    def is_lasting(self) -> bool:
        """Whether it is a rise that has held for long enough to be the new level."""
        if self.is_fall or not (then := self._quarter_ago(self.trace)):
            return False
        own = pd.Series(self.trace.own)
        latest = own[np.isfinite(self.trace.expected)].tail(SAMPLE_DAYS)
        return not (self.kind == "ramp" and latest.mean() > CLIMBING_RATIO * own.iloc[then].mean())

    @property
    def held_daily_cost(self) -> float:
        """The excess that a ramp already had a quarter ago, which is no longer news."""
        if self.is_fall or self.is_lasting or not self.cost_trace or not (then := self._quarter_ago(self.cost_trace)):
            return 0
        return max(float(self.cost_trace.excess[then].mean()), 0)

    def _quarter_ago(self, trace: Trace) -> slice | None:
        """The fortnight around the day a quarter before its last, if it had begun by then."""
        last = (self.ended_on - trace.first_day).days if self.ended_on else len(trace.actual) - 1
        day = last + 1 - LASTING_DAYS
        return slice(max(day - 7, 0), day + 7) if day >= (self.started_on - trace.first_day).days else None

    def recent_excess(self, since: date) -> Decimal | None:
        """Its excess from a day on, above the level that has held for a quarter."""
        if not (trace := self.cost_trace) or not (held := self.held_daily_cost):
            return self.excess_since(since)
        days = np.flatnonzero(np.isfinite(trace.expected))[-LASTING_DAYS:]
        days = days[days >= (since - trace.first_day).days]
        return cents(max(float((trace.excess[days] - held).sum()), 0))

    @property
    def excess_cost(self) -> Decimal | None:
        return self.excess_since(self.started_on)

    def excess_since(self, day: date) -> Decimal | None:
        return cents(round(self.cost_trace.excess_since(day), 6)) if self.cost_trace else None

    @property
    def daily_excess_cost(self) -> float | None:
        """The pace of an open incident, at its latest level, over whole weeks or cycles where it is old enough."""
        if self.ended_on or not (trace := self.cost_trace) or self.kind == "spike":
            return None
        if self.kind == "new" and np.count_nonzero(trace.excess) < CONFIRMING_RUNS:
            return None  # it may be a one-off
        days = (trace.first_day - self.started_on).days + len(trace.actual)
        if self.kind == "step" and trace.last_level is not None:
            days = len(trace.actual) - trace.last_level[0]
        due = np.flatnonzero(trace.expected[-days:] > 0)
        if trace.cycle_days and len(due) and not np.delete(trace.excess[-days:], due).any():
            return float(trace.excess[-days:][due[due > due[-1] - PACE_DAYS]].mean()) / trace.cycle_days
        days = min(PACE_DAYS, days if days < 7 else days - days % 7)
        known = int(np.isfinite(trace.actual[-days:]).sum())
        return float(trace.excess[-days:].sum()) / known if known else None

    @property
    def yearly_cost(self) -> Decimal | None:
        return None if (pace := self.daily_excess_cost) is None else cents(pace * 365)

    def window(self, as_of: date) -> Window:
        """The days to look at for its cause. A ramp shows best at its top, and anything else at its start."""
        started, end, sample = self.started_on, self.ended_on or as_of, timedelta(SAMPLE_DAYS - 1)
        before = started - timedelta(BASELINE_DAYS)
        if self.kind == "ramp":
            return Window(before, started, first=max(started, end - sample), last=end)
        return Window(before, started, first=started, last=min(end, started + sample))

    def is_listed(self, since: date) -> bool:
        """Whether a report lists it: a rise until it ends or is accepted, a stop, move or newcomer only once."""
        if self.detected_on >= since:
            return True
        if self.verdict and self.verdict.verdict in ("accepted", "not real"):
            return False
        if self.is_move:
            return False
        is_rise = self.kind not in ("drop", "new") and self.actual > self.expected
        return self.ended_on >= since if self.ended_on and self.kind != "new" else is_rise


def _weekday_names(days: pd.Series) -> list[str]:
    return [calendar.day_name[weekday] for weekday in sorted(set(days.dt.day_of_week))]


def incidents_of(series: Series, episodes: list[Episode], owners: Mapping[str, str | None]) -> list[Incident]:
    by_series: dict[int, list[Episode]] = {}
    for episode in sorted(episodes, key=lambda episode: episode.started):
        by_series.setdefault(episode.series, []).append(episode)
    found = []
    for row, own in by_series.items():
        for position, episode in enumerate(own):
            name = series.name_on(series.names[row], series.day(episode.started))
            trace = _trace(series, episode, own[position + 1 :])
            detected = episode.detected
            is_fall = trace.excess[(series.day(episode.started) - trace.first_day).days] < 0
            if series.signal == "cost" and is_fall:
                detected = max(detected, episode.started + SETTLING_DAYS)
            by_then = trace.excess[: (series.day(detected) - trace.first_day).days + 1]
            is_small_change = series.signal == "cost" and np.abs(by_then).max() < LEAST_DAILY_COST
            if detected >= series.values.shape[1] or is_small_change:
                continue
            ended_on = None if episode.ended is None else series.day(episode.ended)
            dates = series.day(episode.started), series.day(detected), ended_on
            cost_trace = _in_money(series, row, trace)
            found.append(Incident(name, series.signal, episode.kind, *dates, trace, owners.get(name), cost_trace))
    return found


def as_paid(incident: Incident, paid: pd.DataFrame | None) -> Incident | None:
    """The part of the incident that the report paid for, if any, with its owner. `paid` is from `paid_shares`."""
    if paid is None or not (trace := incident.cost_trace):
        return incident
    # A day without cost stays with those who paid last.
    paid = paid.reindex(trace.frame().day, method="ffill")
    during = paid[np.isfinite(trace.expected)]
    if (own_days := during[during.share > 0]).empty:
        return None
    last = own_days.iloc[-1]
    owner = last.owner if pd.notna(last.owner) else None
    if (paid.share.dropna() == 1).all():
        return replace(incident, owner=owner, sharing_teams=int(last.teams))
    ended_on = incident.ended_on if own_days.index[-1] == during.index[-1] else own_days.index[-1].date()
    share = paid.share

    def part(one: Incident) -> Incident:
        own = one.trace.part(share) if one.signal == "cost" else one.trace
        money = one.cost_trace.part(share) if one.cost_trace else None
        return replace(one, trace=own, cost_trace=money, owner=owner, is_part=True, also=tuple(map(part, one.also)))

    return replace(part(incident), ended_on=ended_on)


def _in_money(series: Series, row: int, trace: Trace) -> Trace | None:
    if series.signal != "run_cost" or series.runs is None:
        return trace if series.signal == "cost" else None
    runs = series.runs[row, (trace.first_day - series.first_day).days :][: len(trace.actual)]
    return replace(
        trace, actual=np.nan_to_num(trace.actual) * runs, own=trace.own * runs, expected=trace.expected * runs
    )


def _trace(series: Series, episode: Episode, later: list[Episode]) -> Trace:
    first = max(episode.started - CONTEXT_DAYS, 0)
    end = episode.started + len(episode.expected)
    actual = series.values[episode.series, first : end + CONTEXT_DAYS // 3]
    own, expected = actual.copy(), np.full(len(actual), np.nan)
    expected[episode.started - first : end - first] = episode.expected
    for other in reversed(later if episode.kind != "drop" else []):
        covered = own[other.started - first :][: len(other.expected)]
        covered[:] = other.expected[: len(covered)]
    expected[~(actual >= 0)] = np.nan  # A net credit hides the day's usage.
    cycle_days = _cycle_days(series.values[episode.series, : episode.started]) if series.signal == "cost" else None
    return Trace(series.day(first), actual, own, expected, episode.spread, cycle_days)


def _cycle_days(values: np.ndarray) -> float | None:
    gaps = np.diff(np.flatnonzero(values > 0)[-4:])
    if not len(gaps) or gaps.min() < 7:
        return None
    gap, month = float(np.median(gaps)), 365 / 12
    if np.abs(gaps - gap).max() > gap / 3:  # further than a late invoice strays
        return None
    whole_months = round(gap / month) * month
    return whole_months if abs(gap - whole_months) < 2 else gap

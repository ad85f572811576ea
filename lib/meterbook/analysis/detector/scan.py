"""`detect`: the scan of a table of series, and the episodes made from what it found."""

import datetime
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import median

import numpy as np
from threadpoolctl import threadpool_limits

from meterbook.analysis.detector.calendars import Calendars, calendars
from meterbook.analysis.detector.episode import SPIKE_RUNS, Episode, Kind, as_table, readings
from meterbook.analysis.detector.excursions import Excursion
from meterbook.analysis.detector.schedule import Stop, find_launches, find_rests, find_stops, timetables
from meterbook.analysis.detector.tracker import JUMP_NOISES, JUMP_SIZE, Tracker
from meterbook.analysis.detector.weekly import WeeklyChange, extra_runs, weekly_rise, weekly_stop

CHUNK_CELLS = 1_300_000  # bounds memory, while keeping each day's arrays long enough to be cheap
STOPPED_DAYS = 3  # a stop this long, and still going, ends whatever else was open


def detect(values: np.ndarray, first_day: datetime.date, *, sensitivity: float = 1.0) -> list[Episode]:
    """Find the incidents in a [series, day] table, in order of series and start.

    0 means that nothing was spent, and NaN that the day is unknown. A `sensitivity` of 2 halves the
    thresholds on amounts, and 0.5 doubles them.

    >>> nightly = np.array([[74.88] * 40 + [748.80] * 30])
    >>> [step] = detect(nightly, datetime.date(2025, 2, 20))
    >>> step.kind, step.detected, step.ended, round(float(sum(nightly[0, 40:] - step.expected)), 2)
    ('step', 40, None, 20217.6)
    """
    table = as_table(values)
    if not 0 < sensitivity < math.inf:
        raise ValueError(f"sensitivity must be a number above 0, but it is {sensitivity}")
    if not table.size:
        return []
    series, days = table.shape
    shared = calendars(first_day, days)
    size = max(CHUNK_CELLS // days, 1)
    episodes: list[Episode] = []
    with threadpool_limits(limits=1, user_api="blas"):  # on small matrices, threads cost more than they save
        for first in range(0, series, size):
            episodes += _scan(readings(table[first : first + size]), first, shared, sensitivity)
    return sorted(episodes, key=lambda episode: (episode.series, episode.started, episode.detected))


def _scan(values: np.ndarray, first: int, shared: Calendars, sensitivity: float) -> Iterator[Episode]:
    pausing = np.flatnonzero((values == 0).any(axis=1) & (values > 0).any(axis=1))
    tables = timetables(values[pausing], shared)
    likely = np.zeros(values.shape, dtype=bool)
    likely[pausing] = tables.likely
    # Until its first idle day a series has no timetable to speak of, whatever comes later.
    likely &= np.logical_or.accumulate(values == 0, axis=1)
    tracker = Tracker(values, likely, shared, sensitivity)
    launches = {row: find_launches(values[row]) for row in pausing.tolist()}
    launched: dict[int, list[tuple[int, int]]] = {}
    for row, found in launches.items():
        for started, detected in found:
            launched.setdefault(detected, []).append((row, started))
    for day in range(values.shape[1]):
        for row, started in launched.get(day, ()):
            tracker.forget_trials(row, started, day)
        tracker.judge_day(day)
    place = {row: nth for nth, row in enumerate(pausing.tolist())}
    for row, spend in enumerate(values):
        raised = [one for one in (*tracker.excursions.closed[row], *tracker.excursions.open[row]) if one.detected]
        builder = _EpisodeBuilder(tracker, row, first + row, spend, stops=[], rests=[], last_run=None)
        if (nth := place.get(row)) is None:
            yield from builder.changes(raised, extra=[])
            continue
        is_new = any(not (spend[:day] > 0).any() for day, _ in launches[row])
        stops = find_stops(spend, tables.due[nth], tables.calendar[nth], shared, is_new=is_new)
        rests = find_rests(spend, tables.likely[nth]) if raised else []
        builder = replace(builder, stops=stops, rests=rests, last_run=_final_run(spend, stops))
        changes = {one.started: one for one in builder.changes(raised, list(extra_runs(spend)))}
        for started, detected in launches[row]:
            following = next((day for day, _ in launches[row] if day > started), None)
            jump = changes.get(started)  # the launch may first have been seen as a jump from its trial runs
            changes[started] = builder.newcomer(started, jump.detected if jump else detected, following)
        yield from changes.values()


def _final_run(values: np.ndarray, stops: list[Stop]) -> int | None:
    """The day of the last run of a series that has stopped, or None if it goes on."""
    runs = np.flatnonzero(values > 0)
    dropped = bool(stops) and stops[-1].ended is None
    pause = 0 if dropped else np.diff(runs[-12:]).max(initial=1) - 1
    return int(runs[-1]) if np.count_nonzero(values[runs[-1] :] == 0) >= 2 * pause + STOPPED_DAYS else None


@dataclass(frozen=True)
class _EpisodeBuilder:
    """The builder of one series' episodes, which gives each its kind, last day and expected values."""

    tracker: Tracker
    row: int  # in the tracker
    series: int  # in the whole table
    values: np.ndarray
    stops: list[Stop]
    rests: list[int]  # the runs after which a series without a timetable went quiet
    last_run: int | None  # set if the series has stopped

    def newcomer(self, started: int, detected: int, next_launch: int | None) -> Episode:
        ended = self.last_run if next_launch is None else int(np.flatnonzero(self.values[:next_launch] > 0)[-1])
        return Episode(self.series, "new", started, detected, ended, np.zeros(len(self._days(started, ended))), 1.0)

    def drop(self, stop: Stop) -> Episode:
        tracker, row = self.tracker, self.row
        level = tracker.level_by_day[stop.started, row]
        if stop.ended is None and self.last_run is not None:
            # The incidents that it ended no longer account for the gap to the healthy level.
            raised = (one for one in tracker.excursions.open[row] if one.detected)
            level = next((one.usual + max(one.growth.values(), default=0) for one in raised), level)
        expected = stop.share * np.exp(level + self._weekdays(stop.started, stop.started + np.arange(len(stop.share))))
        spread = self._spread(tracker.noise_by_day[stop.started, row])
        return Episode(self.series, "drop", stop.started, stop.detected, stop.ended, expected, spread)

    def changes(self, raised: list[Excursion], extra: list[tuple[WeeklyChange, int]]) -> list[Episode]:
        """The episodes of excursions, stops and `extra` runs. What comes back each week is one episode."""
        episodes = [*{one.started: self._change(one, one.detected) for one in raised if one.detected}.values()]
        episodes += map(self.drop, self.stops)
        logs, days = np.log(np.where(self.values > 0, self.values, np.nan)), np.arange(len(self.values))
        for rise, detected in extra:
            episodes = self._with_weekly(episodes, rise, detected, logs, np.zeros(len(days)))
        for one in sorted(raised, key=lambda one: one.started):
            first = next((e for e in episodes if e.started == one.started and e.expected[0] > 0), None)
            if one.sign > 0 and one.ended is not None and first:
                usual = one.usual + self._weekdays(one.started, days)
                if weekly := weekly_rise(logs - usual, one.started, one.ended):
                    episodes = self._with_weekly(episodes, weekly, first.detected, logs - usual, np.exp(usual))
        for drop in sorted((one for one in episodes if one.kind == "drop"), key=lambda one: one.started):
            if drop.ended is not None and any(one is drop for one in episodes):
                usual = np.exp(self.tracker.level_by_day[drop.started, self.row] + self._weekdays(drop.started, days))
                if weekly := weekly_stop(self.values, usual, drop.started):
                    episodes = self._with_weekly(episodes, weekly, drop.detected, logs, usual)
        return episodes

    def _with_weekly(
        self, episodes: list[Episode], change: WeeklyChange, detected: int, excess: np.ndarray, usual: np.ndarray
    ) -> list[Episode]:
        """The episodes, with a weekly change in place of its parts. It has no excess on the week's other days."""
        detected = min([detected, *(one.detected for one in episodes if one.started == change.started)])
        others = [one for one in episodes if one.started != change.started and not _is_part_of(change, one, excess)]
        ended = self.last_run if change.ended is None else change.ended
        days = self._days(change.started, ended)
        healthy = np.nan_to_num(self.values)
        for other in sorted(others, key=lambda other: -other.started):
            if other.started > change.started:
                healthy[other.started :][: len(other.expected)] = other.expected
            else:  # an earlier incident has no excess on days that were, or now are, without a run
                idle = days[change.falls_on(days) & (change.is_stop | (usual[days] == 0))]
                idle = idle[idle < other.started + len(other.expected)]
                other.expected[idle - other.started] = usual[idle]
        is_changed = change.falls_on(days) & (self.values[days] >= 0 if change.is_stop else healthy[days] > 0)
        kind: Kind = "step" if change.is_stop or is_changed.sum() > SPIKE_RUNS else "spike"
        expected = np.where(is_changed, usual[days], healthy[days])
        spread = self._spread(self.tracker.noise_by_day[change.started, self.row])
        return [*others, Episode(self.series, kind, change.started, detected, ended, expected, spread)]

    def _change(self, excursion: Excursion, detected: int) -> Episode:
        started = excursion.started
        rest = next((day for day in self.rests if day >= detected), None) if excursion.sign > 0 else None
        ended = min((day for day in (excursion.ended, rest, self.last_run) if day is not None), default=None)
        days = self._days(started, ended)
        actual = self.values[days]
        usual = np.exp(excursion.usual + self._weekdays(started, days) + self.tracker.habit[days, self.row])
        if growth := excursion.growth:
            usual *= np.exp(np.interp(days, list(growth), list(growth.values())))
        ran = actual > 0
        share = ran.astype(float)
        for stop in self.stops:
            if started < stop.started < started + len(days):
                missed = share[stop.started - started :][: len(stop.share)]
                missed += stop.share[: len(missed)]
        kind = _kind(excursion, np.log(actual[ran] / usual[ran]), len(actual))
        return Episode(self.series, kind, started, detected, ended, usual * share, self._spread(excursion.noise))

    def _days(self, started: int, ended: int | None) -> np.ndarray:
        return np.arange(started, len(self.values) if ended is None else ended + 1)

    def _weekdays(self, started: int, days: np.ndarray) -> np.ndarray:
        """The weekly rhythm on some days, as it was known at an incident's start, since the incident may bend it."""
        return self.tracker.weekday[started - started % 7 + days % 7, self.row]

    def _spread(self, noise: float) -> float:
        return math.exp(min(math.hypot(JUMP_SIZE, JUMP_NOISES * noise) * self.tracker.strictness, 20))


def _is_part_of(change: WeeklyChange, episode: Episode, excess: np.ndarray) -> bool:
    """Whether an episode is only a weekly change coming round again, or going away."""
    days = episode.started + np.arange(len(episode.expected))
    if episode.started < change.started or not change.falls_on(days).all():
        return False
    if change.is_stop:
        return episode.kind == "drop" and (change.ended is None or episode.started <= change.ended)
    if change.ended is None or episode.started <= change.ended:
        opening = np.arange(change.started, min(change.started + 7, episode.started))
        return bool(excess[episode.started] < np.nanmax(excess[opening[change.falls_on(opening)]]) + JUMP_SIZE)
    return episode.started <= change.ended + 28 and not abs(excess[episode.started]) >= JUMP_SIZE


def _kind(excursion: Excursion, excess: np.ndarray, days: int) -> Kind:
    brief = len(excess) <= 1 or (len(excess) <= SPIKE_RUNS and days <= 7)
    if excursion.sign < 0:
        return "drop" if brief or median(excess) < math.log(0.01) else "step"
    if not excursion.gradual or (excursion.ended is not None and days <= 14):
        return "spike" if brief else "step"
    # With more days to look at, a ramp shows by how little of its excess it had at first.
    opening = excess[: max(42 * len(excess) // max(days, 42), min(len(excess), 6))]
    if days < 28 or len(opening) < 6:
        return "ramp" if excursion.is_ramp else "step"
    third = len(opening) // 3
    return "ramp" if median(opening[:third]) < 0.65 * median(opening[-third:]) else "step"

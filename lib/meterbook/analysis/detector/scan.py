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
from meterbook.analysis.detector.weekly import WeeklyRise, weekly_rise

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
        stops, rests, last_run = [], [], None
        if (nth := place.get(row)) is not None:
            misses, is_new = tables.misses_to_raise[nth], any(not (spend[:day] > 0).any() for day, _ in launches[row])
            stops = find_stops(spend, misses, tables.calendar[nth], shared, is_new=is_new)
            rests = find_rests(spend, tables.likely[nth] | (misses > 0)) if any(one.sign > 0 for one in raised) else []
            last_run = _final_run(spend, stops)
        builder = _EpisodeBuilder(tracker, row, first + row, spend, stops, rests=rests, last_run=last_run)
        changes = builder.changes(raised)
        own = launches.get(row, [])
        for started, detected in own:
            following = next((day for day, _ in own if day > started), None)
            jump = changes.pop(started, None)  # the launch may first have been seen as a jump from its trial runs
            yield builder.newcomer(started, jump.detected if jump else detected, following)
        yield from map(builder.drop, stops)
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
        expected = np.zeros((len(self.values) if ended is None else ended + 1) - started)
        return Episode(self.series, "new", started, detected, ended, expected, 1.0)

    def drop(self, stop: Stop) -> Episode:
        tracker, row = self.tracker, self.row
        level = tracker.level_by_day[stop.started, row]
        if stop.ended is None and self.last_run is not None:
            # The incidents that it ended no longer account for the gap to the healthy level.
            raised = (
                e.usual + max(e.growth.values(), default=0)
                for e in tracker.excursions.open[row]
                if e.detected is not None
            )
            level = next(raised, level)
        expected = stop.share * np.exp(level + self._weekdays(stop.started, len(stop.share)))
        spread = self._spread(tracker.noise_by_day[stop.started, row])
        return Episode(self.series, "drop", stop.started, stop.detected, stop.ended, expected, spread)

    def changes(self, raised: list[Excursion]) -> dict[int, Episode]:
        """The episodes by first day. A jump that comes back each week is one episode."""
        episodes = {one.started: self._change(one, one.detected) for one in raised if one.detected}
        for one in sorted(raised, key=lambda one: one.started):
            if one.sign < 0 or one.ended is None or one.started not in episodes:
                continue
            usual = one.usual + self.tracker.weekday[self._week_of(one.started, np.arange(len(self.values))), self.row]
            excess = np.log(np.where(self.values > 0, self.values, np.nan)) - usual
            if rise := weekly_rise(excess, one.started, one.ended):
                first = episodes[one.started]
                episodes = {day: other for day, other in episodes.items() if not _is_part_of(rise, other, excess)}
                episodes[one.started] = self._weekly(first, rise, np.exp(usual), list(episodes.values()))
        return episodes

    def _weekly(self, first: Episode, rise: WeeklyRise, usual: np.ndarray, others: list[Episode]) -> Episode:
        """The episode of a weekly rise, which has no excess on the week's other days."""
        ended = self.last_run if rise.ended is None else rise.ended
        days = np.arange(rise.started, len(self.values) if ended is None else ended + 1)
        healthy = np.nan_to_num(self.values)
        for other in sorted([*others, *map(self.drop, self.stops)], key=lambda other: -other.started):
            if other.started > rise.started:
                healthy[other.started :][: len(other.expected)] = other.expected
        is_risen = rise.falls_on(days) & (healthy[days] > 0)
        kind: Kind = "step" if is_risen.sum() > SPIKE_RUNS else "spike"
        return replace(first, kind=kind, ended=ended, expected=np.where(is_risen, usual[days], healthy[days]))

    def _change(self, excursion: Excursion, detected: int) -> Episode:
        started = excursion.started
        rest = next((day for day in self.rests if day >= detected), None) if excursion.sign > 0 else None
        ended = min((day for day in (excursion.ended, rest, self.last_run) if day is not None), default=None)
        days = slice(started, len(self.values) if ended is None else ended + 1)
        actual = self.values[days]
        usual = np.exp(excursion.usual + self._weekdays(started, len(actual)) + self.tracker.habit[days, self.row])
        if growth := excursion.growth:
            usual *= np.exp(np.interp(np.arange(days.start, days.stop), list(growth), list(growth.values())))
        ran = actual > 0
        share = ran.astype(float)
        for stop in self.stops:
            if started < stop.started < days.stop:
                missed = share[stop.started - started :][: len(stop.share)]
                missed += stop.share[: len(missed)]
        kind = _kind(excursion, np.log(actual[ran] / usual[ran]), len(actual))
        return Episode(self.series, kind, started, detected, ended, usual * share, self._spread(excursion.noise))

    def _weekdays(self, started: int, days: int) -> np.ndarray:
        """The weekly rhythm as it was known at the start, since an incident may bend it."""
        return self.tracker.weekday[self._week_of(started, np.arange(started, started + days)), self.row]

    @staticmethod
    def _week_of(started: int, days: np.ndarray) -> np.ndarray:
        return started - started % 7 + days % 7

    def _spread(self, noise: float) -> float:
        return math.exp(min(math.hypot(JUMP_SIZE, JUMP_NOISES * noise) * self.tracker.strictness, 20))


def _is_part_of(rise: WeeklyRise, episode: Episode, excess: np.ndarray) -> bool:
    """Whether an episode is only a weekly rise coming round again, or going away."""
    days = episode.started + np.arange(len(episode.expected))
    if episode.started < rise.started or not rise.falls_on(days).all():
        return False
    if rise.ended is None or episode.started <= rise.ended:
        return bool(excess[episode.started] < np.nanmax(excess[rise.started :][: rise.length]) + JUMP_SIZE)
    return bool(episode.started <= rise.ended + 28 and abs(excess[episode.started]) < JUMP_SIZE)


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

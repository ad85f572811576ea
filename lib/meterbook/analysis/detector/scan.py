"""Runs the detector over a table of series, and writes up what it found as episodes."""

import datetime
import math
from collections.abc import Iterator

import numpy as np

from meterbook.analysis.detector.calendars import Calendars, calendars
from meterbook.analysis.detector.episode import SPIKE_RUNS, Episode, Kind, as_table, readings
from meterbook.analysis.detector.excursions import Excursion
from meterbook.analysis.detector.robust import median
from meterbook.analysis.detector.schedule import Silence, launch, silences, timetables
from meterbook.analysis.detector.watch import JUMP_NOISES, JUMP_SIZE, Watch

CHUNK_CELLS = 1_300_000  # bounds memory, while keeping each day's arrays long enough to be cheap
STOPPED_DAYS = 3  # a silence this long, and still going, ends whatever else was open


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
    watch = Watch(values, likely, shared, sensitivity)
    place = {row: nth for nth, row in enumerate(pausing.tolist())}
    for row in range(len(values)):
        writer = _Writer(watch, values[row], row, first + row, sensitivity)
        stops: list[Silence] = []
        if row in place:
            began = launch(values[row])
            stops = silences(
                values[row],
                tables.misses_to_raise[place[row]],
                tables.calendar[place[row]],
                shared,
                bool(began),
            )
            writer.note_stop(stops)
            if began:
                yield writer.newcomer(*began)
        yield from map(writer.drop, stops)
        for excursion in (*watch.excursions.closed[row], *watch.excursions.open[row]):
            if excursion.detected is not None:
                yield writer.change(excursion, excursion.detected)


class _Writer:
    """Gives one series' findings their kind, last day and expected values."""

    def __init__(self, watch: Watch, values: np.ndarray, row: int, series: int, sensitivity: float) -> None:
        self._watch, self._values, self._row, self._series = watch, values, row, series
        self._sensitivity = sensitivity
        self._last_run: int | None = None  # set if the series has stopped
        self._stops: list[Silence] = []

    def note_stop(self, stops: list[Silence]) -> None:
        self._stops = stops
        runs = np.flatnonzero(self._values > 0)
        dropped = bool(stops) and stops[-1].ended is None
        pause = 0 if dropped else np.diff(runs[-12:]).max(initial=1) - 1
        if np.count_nonzero(self._values[runs[-1] :] == 0) >= 2 * pause + STOPPED_DAYS:
            self._last_run = int(runs[-1])

    def newcomer(self, started: int, detected: int) -> Episode:
        ended = self._last_run
        expected = np.zeros((len(self._values) if ended is None else ended + 1) - started)
        return Episode(self._series, "new", started, detected, ended, expected, 1.0)

    def drop(self, stop: Silence) -> Episode:
        watch, row = self._watch, self._row
        level = watch.level_by_day[stop.started, row]
        if stop.ended is None and self._last_run is not None:
            # The incidents that it ended no longer account for the gap to the healthy level.
            raised = (e.usual for e in watch.excursions.open[row] if e.detected is not None)
            level = next(raised, level)
        expected = stop.share * np.exp(level + self._weekdays(stop.started, len(stop.share)))
        spread = self._spread(watch.noise_by_day[stop.started, row])
        return Episode(self._series, "drop", stop.started, stop.detected, stop.ended, expected, spread)

    def change(self, excursion: Excursion, detected: int) -> Episode:
        started = excursion.started
        ended = self._last_run if excursion.ended is None else excursion.ended
        days = slice(started, len(self._values) if ended is None else ended + 1)
        actual = self._values[days]
        usual = np.exp(excursion.usual + self._weekdays(started, len(actual)) + self._watch.habit[days, self._row])
        ran = actual > 0
        share = ran.astype(float)
        for stop in self._stops:
            if started < stop.started < days.stop:
                missed = share[stop.started - started :][: len(stop.share)]
                missed += stop.share[: len(missed)]
        kind = _kind(excursion, np.log(actual[ran] / usual[ran]), len(actual))
        return Episode(self._series, kind, started, detected, ended, usual * share, self._spread(excursion.noise))

    def _weekdays(self, started: int, days: int) -> np.ndarray:
        """The weekly rhythm as it was known at the start, since an incident may bend it."""
        ahead = np.arange(started, started + days)
        week = started - started % 7 + ahead % 7
        return self._watch.weekday[week, self._row]

    def _spread(self, noise: float) -> float:
        return math.exp(min(math.hypot(JUMP_SIZE, JUMP_NOISES * noise) / self._sensitivity, 20))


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

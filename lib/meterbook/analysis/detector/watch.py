"""Walks through the days in order, judging all series at once against what was known the day before."""

import math
import statistics

import numpy as np

from meterbook.analysis.detector.calendars import Calendars
from meterbook.analysis.detector.excursions import BRIEF_DAYS, NEAR_HOME, NEVER, Excursion, Excursions
from meterbook.analysis.detector.habits import Habits
from meterbook.analysis.detector.levels import WARM_UP_RUNS, Footing, Levels
from meterbook.analysis.detector.onset import WINDOW_DAYS, Onsets, fit_onsets
from meterbook.analysis.detector.precedents import BURST_DAYS, Reset, burst_runs, is_regrowth, resets_often
from meterbook.analysis.detector.rhythm import weekday_effects
from meterbook.analysis.detector.robust import median

# Sizes are logs of ratios. Each test asks for a size that matters and for a multiple of the noise.
JUMP_SIZE, JUMP_NOISES = 0.38, 3.8
RISE_SIZE, RISE_CERTAINTY = 0.26, 3.4
FALL_SIZE, FALL_NOISES = 0.5, 2.5
HABIT_SIZE, HABIT_NOISES = 0.25, 2.0
COLLAPSE = math.log(10)
SAME_MOVE_DAYS = 35  # a slow rise this soon after the last is the same incident going on


class Watch:
    """Finds the excursions of the days on which series spend. Its tables are by [day, series]."""

    def __init__(self, values: np.ndarray, likely: np.ndarray, calendars: Calendars, sensitivity: float) -> None:
        series, days = values.shape
        logs = np.log(np.where(values > 0, values, np.nan))
        self.weekday = np.ascontiguousarray(weekday_effects(logs).T)
        self.logs = np.ascontiguousarray(logs.T) - self.weekday[:days]
        self.habit = np.zeros((days, series))
        self.level_by_day = np.zeros((days, series))
        self.noise_by_day = np.zeros((days, series), dtype=np.float32)
        self.levels = Levels(series)
        self.excursions = Excursions(self.levels)
        self._habits = Habits(calendars, series)
        self._healthy = np.full((WINDOW_DAYS + days, series), np.nan)  # offset by WINDOW_DAYS
        self._last_ordinary = np.zeros(series, dtype=int)
        self._values, self._likely, self._calendars = values, likely, calendars
        self._resets: list[list[Reset]] = [[] for _ in range(series)]
        self._first_run = (values > 0).argmax(axis=1)
        self._strictness = 1 / sensitivity
        for day in range(days):
            self._see(day)

    def _see(self, day: int) -> None:
        levels, excursions, logs = self.levels, self.excursions, self.logs[day]
        ran = ~np.isnan(logs)
        young = ran & (levels.runs < WARM_UP_RUNS)
        judged = ran & ~young
        if any_young := young.any():
            # A weekly or monthly job cannot wait for seven runs. Keeping a timetable vouches for it.
            seasoned = (levels.runs >= 4) & (day - self._first_run >= 28)
            judged |= young & (seasoned | (self._likely[:, day] & (levels.runs >= 2)))
        habitual = self._apply_habits(day, judged)
        logs = logs - self.habit[day]

        homeward, returned = excursions.weigh_return(day, logs, judged)
        for row in returned.nonzero()[0].tolist():
            self._come_home(row, day, logs[row])
        homeward &= ~returned
        self.level_by_day[day], self.noise_by_day[day] = levels.level, levels.noise
        self._habits.departures[:, day] = self.logs[day] - levels.level

        departure = logs - levels.level
        doubt = levels.doubt() * np.where(habitual, 1.3, 1.0)
        jump = departure > np.hypot(JUMP_SIZE, JUMP_NOISES * doubt) * self._strictness
        fall = departure < -np.maximum(FALL_SIZE, FALL_NOISES * doubt) * self._strictness
        overshot = excursions.sign * (logs - excursions.home) < -JUMP_SIZE - JUMP_NOISES * doubt
        surprised = judged & (jump | fall) & (~homeward | (jump & overshot))
        for row in surprised.nonzero()[0].tolist():
            self._surprise(row, day, logs[row])

        usable = judged & ~surprised & ~habitual & ~(homeward & (np.abs(departure) > 3 * doubt))
        if any_young:
            warming = young & ~surprised & (excursions.sign == 0)
            self._warm_up(day, warming.nonzero()[0])
            usable &= ~warming
        self._healthy[WINDOW_DAYS + day] = np.where(usable | (young & ~surprised), logs, np.nan)
        self._watch_drift(day, logs, usable, doubt)
        for row in (ran & ~homeward & (levels.runs >= excursions.review_run)).nonzero()[0].tolist():
            self._review(row, day)

    def _apply_habits(self, day: int, judged: np.ndarray) -> np.ndarray:
        departure = self.logs[day] - self.levels.level
        least = np.maximum(HABIT_SIZE, HABIT_NOISES * self.levels.noise)
        unusual = judged & (np.abs(departure) > least)
        self._last_ordinary[judged & ~unusual] = day
        if len(rows := unusual.nonzero()[0]):
            away = day - self._last_ordinary[rows]
            effect = self._habits.effect(day, rows, departure[rows], 0.8 * least[rows], away)
            # A habit excuses a departure. Falling short of one is no incident.
            self.habit[day, rows] = np.where(np.abs(effect) > np.abs(departure[rows]), departure[rows], effect)
        return self.habit[day] != 0

    def _warm_up(self, day: int, rows: np.ndarray) -> None:
        self.levels.warm_up(rows, self.logs[day, rows])
        ready = rows[self.levels.runs[rows] == WARM_UP_RUNS]
        self._habits.departures[ready, : day + 1] = (self.logs[: day + 1, ready] - self.levels.level[ready]).T
        for row in ready.tolist():
            outlying = np.abs(self._habits.departures[row, :day]) > 4 * self.levels.noise[row]
            self._healthy[WINDOW_DAYS : WINDOW_DAYS + day, row][outlying] = np.nan

    def _surprise(self, row: int, day: int, log: float) -> None:
        levels, top = self.levels, self.excursions.top(row)
        home = levels.footing(row)
        sign, size = (1 if log > home.level else -1), abs(log - home.level)
        levels.jump(row, log, day)
        if top and home.steady_runs < 3 and top.sign * (log - top.home.level) > 0:
            # The incident is still finding its level.
            top.size, top.moved = max(top.size, abs(log - top.home.level)), day
            if top.detected is None and top.sign == sign > 0 and not self._undoes(row, day, log):
                self._raise(top, day)
                self.excursions.review_run[row] = top.review_run
            return
        excursion = Excursion(row, sign, day, home, levels.noise[row], size, levels.runs[row], day)
        excursion.usual = self.usual(row, day, home.since, home.level)
        if sign < 0:
            excursion.review_run = excursion.first_run + self._runs_to_believe_a_fall(row, day) - 1
            if size > max(COLLAPSE, 6 * excursion.noise) and self._may_collapse(row, day, log):
                self._raise(excursion, day)
        elif top and top.sign < 0 and self._recovers(top, day, log):
            excursion.review_run = excursion.first_run + 2
        elif self._may_be_first_fee(row, day):
            excursion.review_run = excursion.first_run + 1
        else:
            self._raise(excursion, day)
        self.excursions.push(excursion, day)

    def usual(self, row: int, day: int, since: int, otherwise: float) -> float:
        """The median of the last healthy runs before a day: unlike the level, exact on a flat series."""
        before = self._healthy[max(since + WINDOW_DAYS, day) : WINDOW_DAYS + day, row]
        runs = before[~np.isnan(before)][-13:].tolist()
        return statistics.median(runs) if len(runs) >= 3 else otherwise

    def _raise(self, excursion: Excursion, day: int) -> None:
        """Raise it now or, if the series often bursts like this, once it outlasts the earlier times."""
        row, days = excursion.row, slice(max(excursion.started - BURST_DAYS, 0), excursion.started)
        unexplained = self._habits.departures[row, days] - self.habit[days, row]
        if patience := burst_runs(excursion.sign * unexplained, excursion.size):
            excursion.review_run = excursion.first_run + patience
        else:
            excursion.detected, excursion.review_run = day, NEVER

    def _review(self, row: int, day: int) -> None:
        """A quiet excursion has lasted: it is an incident, or else simply the new level."""
        stack, level = self.excursions.open[row], self.levels.level[row]
        top = stack[-1]
        top.review_run = self.excursions.review_run[row] = NEVER
        if top.detected is not None:
            return
        harmless = self._undoes(row, day, level)
        if top.sign < 0:
            size = top.home.level - level
            harmless |= size < FALL_SIZE * self._strictness or resets_often(self._resets[row], day, size)
            if size > RISE_SIZE and (len(stack) == 1 or stack[-2].sign < 0 or stack[-2].gradual):
                self._resets[row].append(Reset(day, top.home.level, size))
        if harmless:
            self.excursions.pop(row, day, None)
            self._close_those_home(row, day, top.started - 1, level)
        else:
            top.detected = day

    def _undoes(self, row: int, day: int, log: float) -> bool:
        """Whether the top excursion is only a recovery from the one beneath it."""
        stack = self.excursions.open[row]
        return len(stack) > 1 and stack[-2].sign != stack[-1].sign and self._recovers(stack[-2], day, log)

    @staticmethod
    def _recovers(excursion: Excursion, day: int, log: float) -> bool:
        """Whether a move to `log` only undoes some of an open excursion."""
        if excursion.sign < 0 and day - excursion.started > 28:
            return False
        return excursion.sign * (log - excursion.home.level) > -NEAR_HOME

    def _runs_to_believe_a_fall(self, row: int, day: int) -> int:
        # What is quiet at weekends is quiet over holidays too.
        rests = self.weekday[max(day - 6, 0) : day + 1, row].min() < -HABIT_SIZE
        return (8 if rests else 3) + int(12 * self.levels.noise[row])

    def _may_collapse(self, row: int, day: int, log: float) -> bool:
        """Whether nearly nothing is unlike the series' recent days, as well as unlike its level."""
        recent = self._values[row, max(day - 7, 0) : day]
        return self.levels.runs[row] > 14 and not (recent < 3 * self._values[row, day]).any()

    def _may_be_first_fee(self, row: int, day: int) -> bool:
        """Monthly fees fall on the 1st, and this is the first 1st that the series has seen."""
        starts = self._calendars.month_start
        return bool(starts[day]) and not (self._values[row, :day][starts[:day]] > 0).any()

    def _come_home(self, row: int, day: int, log: float) -> None:
        ended = int(self.excursions.last_away[row])
        self._close(row, day, ended, log)
        self._close_those_home(row, day, ended, log)

    def _close_those_home(self, row: int, day: int, ended: int, log: float) -> None:
        while (top := self.excursions.top(row)) and top.sign * (log - top.home.level) < min(
            NEAR_HOME, top.sign * (self.levels.level[row] - top.home.level) - 4 * top.noise
        ):
            self._close(row, day, ended, log)

    def _close(self, row: int, day: int, ended: int, log: float) -> None:
        excursion = self.excursions.pop(row, day, ended)
        home, days = excursion.home, slice(excursion.started, day)
        peak = self.level_by_day[ended, row]
        if excursion.gradual and peak - log > RISE_SIZE:
            self._resets[row].append(Reset(day, peak, peak - log))
        if ended - excursion.started < BRIEF_DAYS or ended == excursion.started:
            self._habits.revise(row, days, self.logs[days, row] - home.level)
        elif abs(log - home.level) > 2 * excursion.noise:
            level = (log + home.level) / 2 if abs(log - home.level) < NEAR_HOME else home.level
            home = Footing(level, level, 3, ended + 1)
        self._healthy[WINDOW_DAYS + excursion.started : WINDOW_DAYS + ended + 1, row] = np.nan
        self.levels.stand(row, home)

    def _watch_drift(self, day: int, logs: np.ndarray, usable: np.ndarray, doubt: np.ndarray) -> None:
        levels, size = self.levels, RISE_SIZE * self._strictness
        excess = np.minimum(logs, levels.level + 2.5 * doubt + size) - levels.baseline
        push = np.where(usable, excess - np.maximum(0.65 * size, 0.6 * doubt), 0.0)
        levels.pressure = np.maximum(levels.pressure + push, 0)
        # A level that hears from its series only now and then must move further each time.
        seldom = np.isnan(self.logs[max(day - 4, 0) : day]).all(axis=0)
        levels.learn(logs, usable, seldom | (self.excursions.climbing_until >= day))
        rising = (push > 0) & (levels.pressure > (0.1 + 3.5 * doubt) * self._strictness)
        sinking = usable & (levels.baseline - levels.level > np.maximum(FALL_SIZE, 2 * doubt) * self._strictness)
        if not len(rows := (rising | sinking).nonzero()[0]):
            return
        signs = np.where(sinking[rows], -1, 1)
        window = self._healthy[day + 1 : day + 1 + WINDOW_DAYS, rows].T
        window[np.arange(day + 1 - WINDOW_DAYS, day + 1) < levels.since[rows, None]] = np.nan
        onsets = fit_onsets(window * signs[:, None], levels.noise[rows])
        for nth, row in enumerate(rows.tolist()):
            self._drift(row, day, int(signs[nth]), window[nth], onsets, nth)

    def _drift(self, row: int, day: int, sign: int, window: np.ndarray, onsets: Onsets, nth: int) -> None:
        levels, top = self.levels, self.excursions.top(row)
        level, growth = levels.level[row], sign * onsets.growth[nth]
        goes_on = top is not None and top.sign == sign and day - top.moved <= SAME_MOVE_DAYS
        if top and (goes_on or (top.sign != sign and self._recovers(top, day, level))):
            levels.stand(row, Footing(level, level, 7, day if goes_on else levels.since[row]))
            if goes_on:
                top.size, top.moved, top.gradual = max(top.size, abs(level - top.home.level)), day, True
                self.excursions.mirror(row, day)
            return
        resets = self._resets[row]
        if is_regrowth(resets, day, level) if sign > 0 else resets_often(resets, day, FALL_SIZE):
            levels.stand(row, Footing(level, level, 7, levels.since[row]))
            return
        size = (RISE_SIZE if sign > 0 else FALL_SIZE) * self._strictness
        if onsets.excess[nth] < size or onsets.certainty[nth] < RISE_CERTAINTY * self._strictness:
            if sign * growth > 0:
                # Its own long-standing growth explains it, so the baseline catches up.
                levels.baseline[row] = sign * min(onsets.line[nth], sign * level)
                levels.pressure[row] = 0
            return
        age = int(onsets.age[nth])
        before = window[: -age - 1]
        days = np.flatnonzero(~np.isnan(before))[-21:]
        usual = float(median(before[days] + growth * (len(before) - days)))
        reached = sign * (onsets.line[nth] + onsets.excess[nth])
        home = Footing(usual, usual, levels.steady_runs[row], levels.since[row])
        closed = self.excursions.closed[row]
        started = max(day - age, (closed[-1].ended or 0) + 1 if closed else 0, top.started + 1 if top else 0)
        started = min(started, day)
        started += int((self._values[row, started : day + 1] > 0).argmax())
        excursion = Excursion(row, sign, started, home, levels.noise[row], abs(reached - usual), levels.runs[row], day)
        excursion.usual, excursion.gradual, excursion.is_ramp = usual, True, bool(onsets.is_ramp[nth])
        excursion.detected = day
        levels.stand(row, Footing(reached, reached, 5, day))
        self.excursions.push(excursion, day)

"""The day-by-day tracker, which judges all series at once against what was known the day before."""

import statistics
from dataclasses import replace

import numpy as np

from meterbook.analysis.detector import precedents
from meterbook.analysis.detector.calendars import Calendars
from meterbook.analysis.detector.excursions import BRIEF_DAYS, COLLAPSE, NEVER, RECOVERED_WITHIN, Excursion, Excursions
from meterbook.analysis.detector.habits import Habits
from meterbook.analysis.detector.known import mean_of_known
from meterbook.analysis.detector.levels import WARM_UP_RUNS, Baseline, Levels
from meterbook.analysis.detector.onset import WINDOW_DAYS, Onsets, fit_onsets
from meterbook.analysis.detector.precedents import BURST_DAYS, CALM_DAYS, Reset, is_regrowth, resets_often
from meterbook.analysis.detector.weekdays import weekday_effects

# Sizes are logs of ratios. Each test asks for a size that matters and for a multiple of the noise.
JUMP_SIZE, JUMP_NOISES = 0.38, 4.0
RISE_SIZE, RISE_CERTAINTY = 0.26, 3.4
CLEAR_SIZE, CLEAR_NOISES, CLEAR_DAYS = 0.14, 3.5, 7  # a smaller step counts on a series that was this smooth
FALL_SIZE, FALL_NOISES = 0.35, 3.2
HABIT_SIZE, HABIT_NOISES = 0.25, 2.0
ROUGH_NOISE = 0.12
WANDER_DAYS = 100  # a rough series wanders, so a slow change must last a day for each 0.01 of further noise
SAME_MOVE_DAYS = 35  # a slow rise this soon after the last is the same incident going on


class Tracker:
    """The levels, habits and excursions of some series, on the days when they spend. Tables are by [day, series]."""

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
        self._values, self._likely = values, likely
        self._resets: list[list[Reset]] = [[] for _ in range(series)]
        self._first_run = (values > 0).argmax(axis=1)
        self.strictness = 1 / sensitivity

    def judge_day(self, day: int) -> None:
        """Open and close excursions by this day's values, and learn from the rest. Days must come in order."""
        levels, excursions, logs = self.levels, self.excursions, self.logs[day]
        ran = ~np.isnan(logs)
        young = ran & (levels.runs < WARM_UP_RUNS)
        judged = ran & ~young
        if any_young := young.any():
            # A weekly or monthly job cannot wait for seven runs. Keeping a timetable vouches for it.
            seasoned = (levels.runs >= 4) & (day - self._first_run >= 28) & np.isnan(self.logs[day - 1])
            judged |= young & (seasoned | (self._likely[:, day] & (levels.runs >= 2)))
        habitual = self._apply_habits(day, judged)
        logs = logs - self.habit[day]

        recovering, recovered = excursions.weigh_recovery(day, logs, judged)
        for row in recovered.nonzero()[0].tolist():
            self._close_on_recovery(row, day, logs[row])
        recovering &= ~recovered
        self.level_by_day[day], self.noise_by_day[day] = levels.level, levels.noise
        self._habits.departures[:, day] = self.logs[day] - levels.level

        departure = logs - levels.level
        uncertainty = levels.uncertainty()
        stark = self._breaks_calm(day, judged & ~habitual & (departure > JUMP_SIZE * self.strictness))
        recovering &= ~stark
        jump = departure > np.hypot(JUMP_SIZE, JUMP_NOISES * uncertainty) * self.strictness
        fall = departure < -np.maximum(FALL_SIZE, FALL_NOISES * uncertainty) * self.strictness
        jumped = judged & (stark | jump | fall) & ~recovering
        for row in jumped.nonzero()[0].tolist():
            self._open_on_jump(row, day, logs[row], stark[row])

        usable = judged & ~jumped & ~habitual & ~(recovering & (np.abs(departure) > 3 * uncertainty))
        if any_young:
            warming = young & ~jumped & (excursions.sign == 0)
            self._warm_up(day, warming.nonzero()[0])
            usable &= ~warming
        self._healthy[WINDOW_DAYS + day] = np.where(usable | (young & ~jumped), logs, np.nan)
        self._learn_and_find_drift(day, logs, usable, uncertainty)
        for row in (ran & ~recovering & (levels.runs >= excursions.review_run)).nonzero()[0].tolist():
            self._review_unraised(row, day)
        if day % 14 == 0:
            excursions.follow_growth(day)

    def forget_trials(self, row: int, launched: int, day: int) -> None:
        """Learn a series afresh from its launch, since its trial runs say nothing of its level."""
        if (trials := np.flatnonzero(self._values[row, :launched] > 0)).size:
            while top := self.excursions.top(row):
                self.excursions.pop(row, day, int(trials[-1]) if top.started < launched else day - 1)
            self.levels.forget(row)
            self._first_run[row] = launched
            self._healthy[: WINDOW_DAYS + day, row] = np.nan

    def _breaks_calm(self, day: int, risen: np.ndarray) -> np.ndarray:
        """Which of the series that have risen stand far above a calm fortnight."""
        stark = np.zeros(len(risen), dtype=bool)
        if day >= CALM_DAYS and risen.any():
            days, past = slice(day - CALM_DAYS, day + 1), self._habits.departures[risen, max(day - BURST_DAYS, 0) : day]
            logs, weekday = self.logs[days, risen].T, self.weekday[days, risen].T
            stark[risen] = precedents.breaks_calm(logs, weekday, past, self.strictness)
        return stark

    def _apply_habits(self, day: int, judged: np.ndarray) -> np.ndarray:
        """Record how much of today's departures habits explain, and return the series for which they do."""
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

    def _open_on_jump(self, row: int, day: int, log: float, stark: bool) -> None:
        """Open an excursion for a jump, unless it continues the last one. A `stark` rise broke a calm."""
        levels, top = self.levels, self.excursions.top(row)
        baseline = levels.baseline(row)
        sign, size = (1 if log > baseline.level else -1), abs(log - baseline.level)
        levels.jump(row, log, day)
        is_sliding = top is not None and top.detected is None and top.sign == sign < 0 and size < COLLAPSE
        if top and not stark and (baseline.steady_runs < 3 or is_sliding) and top.sign * (log - top.baseline.level) > 0:
            # The incident is still finding its level.
            top.size, top.moved = max(top.size, abs(log - top.baseline.level)), day
            self.excursions.size[row] = top.size
            if top.detected is None and top.sign == sign > 0 and not self._undoes_previous(row, day, log):
                self._raise(top, day)
                self.excursions.review_run[row] = top.review_run
            return
        usual = self._usual_level(row, day, baseline.since, baseline.level)
        excursion = Excursion(row, sign, day, baseline, levels.noise[row], size, day, usual, first_run=levels.runs[row])
        if sign < 0:
            excursion.review_run = excursion.first_run + self._runs_to_believe_a_fall(row, day) - 1
            if size > max(COLLAPSE, 6 * excursion.noise) and self._may_collapse(row, day):
                self._raise(excursion, day)
        elif top and top.sign < 0 and not stark and self._recovers(top, day, log):
            excursion.review_run = excursion.first_run + 2
        elif stark:
            excursion.detected = day
        else:
            self._raise(excursion, day)
        self.excursions.push(excursion, day)

    def _usual_level(self, row: int, day: int, since: int, otherwise: float, most_runs: int = 13) -> float:
        """The median of the last healthy runs before a day: unlike the level, exact on a flat series."""
        before = self._healthy[max(since + WINDOW_DAYS, day) : WINDOW_DAYS + day, row]
        runs = before[~np.isnan(before)][-most_runs:].tolist()
        return statistics.median(runs) if len(runs) >= 3 else otherwise

    def _raise(self, excursion: Excursion, day: int) -> None:
        """Raise it now or, if the series often bursts like this, once it outlasts the earlier times."""
        row, days = excursion.row, slice(max(excursion.started - BURST_DAYS, 0), excursion.started)
        is_rough = excursion.noise > ROUGH_NOISE
        # A rough series keeps its habits loosely, so their days are precedents too.
        earlier = self._habits.departures[row, days] - (0 if is_rough else self.habit[days, row])
        if patience := precedents.burst_runs(excursion.sign * earlier, excursion.size, is_rough):
            excursion.review_run = excursion.first_run + patience
        else:
            excursion.detected, excursion.review_run = day, NEVER

    def _review_unraised(self, row: int, day: int) -> None:
        """Decide whether an unraised excursion that has lasted is an incident, or simply the new level."""
        stack, level = self.excursions.open[row], self.levels.level[row]
        top = stack[-1]
        top.review_run = self.excursions.review_run[row] = NEVER
        if top.detected is not None:
            return
        harmless = self._undoes_previous(row, day, level)
        if top.sign < 0:
            size = top.baseline.level - level
            harmless |= size < max(FALL_SIZE, FALL_NOISES * top.noise) * self.strictness
            harmless |= resets_often(self._resets[row], day, size)
            if size > RISE_SIZE and (len(stack) == 1 or stack[-2].sign < 0 or stack[-2].gradual):
                self._resets[row].append(Reset(day, top.baseline.level, size))
        if harmless:
            self.excursions.pop(row, day, None)
            self._close_recovered(row, day, top.started - 1, level)
        elif top.sign < 0:
            self._raise_fall(top, day)
        else:
            top.detected = day

    def _raise_fall(self, fall: Excursion, day: int) -> None:
        """Raise a fall that has lasted. A slide is one fall, dated from its start, whenever it passed for a jump."""
        row, stack = fall.row, self.excursions.open[fall.row]
        if len(stack) > 1 and (slide := stack[-2]).sign < 0 and slide.gradual and day - slide.moved <= SAME_MOVE_DAYS:
            slide.size, slide.moved = slide.baseline.level - self.levels.level[row], day
            self.excursions.pop(row, day, None)
            return
        fall.detected = day
        window = self._healthy[fall.started : fall.started + WINDOW_DAYS, row].copy()
        window[np.arange(fall.started - WINDOW_DAYS, fall.started) < fall.baseline.since] = np.nan
        # A slide is steadier in money than in logs.
        onset = fit_onsets(-np.exp(window - fall.baseline.slow_level)[None], np.array([fall.noise]))
        is_slide = onset.is_ramp[0] or onset.age[0] < CLEAR_DAYS
        if is_slide and onset.excess[0] > CLEAR_SIZE and onset.certainty[0] > RISE_CERTAINTY:
            beneath = stack[-2] if len(stack) > 1 else None
            fall.started = self._first_free_run(row, fall.started - 1 - int(onset.age[0]), fall.started, beneath)
            fall.usual = self._usual_level(
                row, fall.started, fall.baseline.since, fall.baseline.slow_level, most_runs=28
            )
            fall.baseline, fall.gradual = replace(fall.baseline, level=fall.usual, slow_level=fall.usual), True
            self.excursions.sync_arrays(row, day)

    def _first_free_run(self, row: int, onset: int, latest: int, beneath: Excursion | None) -> int:
        """The first run from an onset on that follows the series' earlier incidents."""
        closed = self.excursions.closed[row]
        started = max(onset, (closed[-1].ended or 0) + 1 if closed else 0, beneath.started + 1 if beneath else 0)
        started = min(started, latest)
        return started + int((self._values[row, started : latest + 1] > 0).argmax())

    def _undoes_previous(self, row: int, day: int, log: float) -> bool:
        """Whether the top excursion is only a recovery from the one beneath it."""
        stack = self.excursions.open[row]
        return len(stack) > 1 and stack[-2].sign != stack[-1].sign and self._recovers(stack[-2], day, log)

    @staticmethod
    def _recovers(excursion: Excursion, day: int, log: float) -> bool:
        """Whether a move to `log` only undoes some of an open excursion."""
        if excursion.sign < 0 and day - excursion.started > 28:
            return False
        return excursion.sign * (log - excursion.baseline.level) > -RECOVERED_WITHIN

    def _runs_to_believe_a_fall(self, row: int, day: int) -> int:
        # What is quiet at weekends is quiet over holidays too.
        rests = self.weekday[max(day - 6, 0) : day + 1, row].min() < -HABIT_SIZE
        return (8 if rests else 3) + int(12 * self.levels.noise[row])

    def _may_collapse(self, row: int, day: int) -> bool:
        """Whether nearly nothing is unlike the series' recent days, as well as unlike its level."""
        recent = self._values[row, max(day - 7, 0) : day]
        return self.levels.runs[row] > 14 and not (recent < 3 * self._values[row, day]).any()

    def _close_on_recovery(self, row: int, day: int, log: float) -> None:
        ended = int(self.excursions.last_away[row])
        self._close(row, day, ended, log)
        self._close_recovered(row, day, ended, log)

    def _close_recovered(self, row: int, day: int, ended: int, log: float) -> None:
        while top := self.excursions.top(row):
            clear_of_level = top.sign * (self.levels.level[row] - top.baseline.level) - 4 * top.noise
            if not top.sign * (log - top.baseline.level) < min(RECOVERED_WITHIN, clear_of_level):
                break
            self._close(row, day, ended, log)

    def _close(self, row: int, day: int, ended: int, log: float) -> None:
        excursion = self.excursions.pop(row, day, ended)
        baseline, days = excursion.baseline, slice(excursion.started, day)
        peak = self.level_by_day[ended, row]
        if excursion.gradual and peak - log > RISE_SIZE:
            self._resets[row].append(Reset(day, peak, peak - log))
        if ended - excursion.started < BRIEF_DAYS:
            self._habits.departures[row, days] = self.logs[days, row] - baseline.level
        self._healthy[WINDOW_DAYS + excursion.started : WINDOW_DAYS + ended + 1, row] = np.nan
        self.levels.reset_to(row, baseline)

    def _learn_and_find_drift(self, day: int, logs: np.ndarray, usable: np.ndarray, uncertainty: np.ndarray) -> None:
        """Update the levels, and examine the series that have slowly left their slow level."""
        levels, size = self.levels, RISE_SIZE * self.strictness
        excess = np.minimum(logs, levels.level + 2.5 * uncertainty + size) - levels.slow_level
        push = np.where(usable, excess - np.maximum(0.65 * size, 0.6 * uncertainty), 0.0)
        levels.cumulative_excess = np.maximum(levels.cumulative_excess + push, 0)
        # A level that hears from its series only now and then must move further each time.
        seldom = np.isnan(self.logs[max(day - 4, 0) : day]).all(axis=0)
        levels.learn(logs, usable, seldom | (self.excursions.climbing_until >= day))
        rising = (push > 0) & (levels.cumulative_excess > (0.1 + 3.5 * uncertainty) * self.strictness)
        rising |= usable & self._has_stepped(day)
        sinking = usable & (levels.slow_level - levels.level > np.maximum(FALL_SIZE, 2 * uncertainty) * self.strictness)
        if not len(rows := (rising | sinking).nonzero()[0]):
            return
        signs = np.where(sinking[rows], -1, 1)
        window = self._healthy[day + 1 : day + 1 + WINDOW_DAYS, rows].T
        window[np.arange(day + 1 - WINDOW_DAYS, day + 1) < levels.since[rows, None]] = np.nan
        onsets = fit_onsets(window * signs[:, None], levels.noise[rows])
        for nth, row in enumerate(rows.tolist()):
            self._open_on_drift(row, day, int(signs[nth]), window[nth], onsets, nth)

    def _clear_size(self, day: int) -> np.ndarray:
        """The least step that is far beyond each series' noise, as that was before the step could swell it."""
        noise = self.noise_by_day[max(day - 2 * CLEAR_DAYS, 0)]
        return np.maximum(CLEAR_SIZE, CLEAR_NOISES * noise) * self.strictness

    def _has_stepped(self, day: int) -> np.ndarray:
        """Which smooth series have stood clear of their earlier level for a week, with no incident to explain it."""
        if (before := day - 2 * CLEAR_DAYS) < 0:
            return np.zeros(len(self._values), dtype=bool)
        size = self._clear_size(day)
        week = self._healthy[WINDOW_DAYS + day + 1 - CLEAR_DAYS : WINDOW_DAYS + day + 1] - self.level_by_day[before]
        is_clear = (np.fmin.reduce(week) > size / 2) & (mean_of_known(week.T) > size)
        return is_clear & (size < RISE_SIZE * self.strictness) & (self.levels.since < before)

    def _open_on_drift(self, row: int, day: int, sign: int, window: np.ndarray, onsets: Onsets, nth: int) -> None:
        """Raise a slow change, unless an open excursion, regrowth or the series' own growth explains it."""
        levels, top = self.levels, self.excursions.top(row)
        level, growth = levels.level[row], sign * onsets.growth[nth]
        goes_on = top is not None and top.sign == sign and day - top.moved <= SAME_MOVE_DAYS
        if top and (goes_on or (top.sign != sign and self._recovers(top, day, level))):
            levels.reset_to(row, Baseline(level, level, steady_runs=7, since=day if goes_on else levels.since[row]))
            if goes_on:
                top.size, top.moved, top.gradual = max(top.size, abs(level - top.baseline.level)), day, True
                self.excursions.sync_arrays(row, day)
            return
        resets = self._resets[row]
        if is_regrowth(resets, day, level) if sign > 0 else resets_often(resets, day, FALL_SIZE):
            levels.reset_to(row, Baseline(level, level, steady_runs=7, since=levels.since[row]))
            return
        size = (RISE_SIZE if sign > 0 else FALL_SIZE) * self.strictness
        if sign > 0 and not onsets.is_ramp[nth] and onsets.age[nth] + 1 >= CLEAR_DAYS:
            size = min(size, self._clear_size(day)[row])
        if onsets.excess[nth] < size or onsets.certainty[nth] < RISE_CERTAINTY * self.strictness:
            if sign * growth > 0:
                # Its own long-standing growth explains it, so the slow level catches up.
                levels.slow_level[row] = sign * min(onsets.line[nth], sign * level)
                levels.cumulative_excess[row] = 0
            return
        age = int(onsets.age[nth])
        if age < WANDER_DAYS * (levels.noise[row] - ROUGH_NOISE):
            return
        before = window[: -age - 1]
        runs = 56 if onsets.excess[nth] < RISE_SIZE else 21  # a small excess needs a surer baseline
        days = np.flatnonzero(~np.isnan(before))[-runs:]
        usual = statistics.median((before[days] + growth * (len(before) - days)).tolist())
        reached = sign * (onsets.line[nth] + onsets.excess[nth])
        baseline = Baseline(usual, usual, levels.steady_runs[row], levels.since[row])
        started = self._first_free_run(row, day - age, day, top)
        excursion = Excursion(row, sign, started, baseline, levels.noise[row], abs(reached - usual), day, usual)
        excursion.gradual, excursion.is_ramp, excursion.detected = True, bool(onsets.is_ramp[nth]), day
        levels.reset_to(row, Baseline(reached, reached, steady_runs=5, since=day))
        self.excursions.push(excursion, day)

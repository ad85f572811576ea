"""Habits: departures that repeat on like days. A month end is no surprise once month ends have been dear."""

import numpy as np

from meterbook.analysis.detector.calendars import LIKE_DAYS, MONTH, Calendars

ORDINARY_WITHIN = 6  # days; only a well-proven monthly habit may keep a series away for longer
FREQUENT, MONTHLY, RARE = range(3)


class Habits:
    """Each past day's departure from its series' level, in logs, from which habits are read."""

    def __init__(self, calendars: Calendars, series: int) -> None:
        useful = calendars.period > 1
        self._like_days = calendars.like_days[:, :, useful]
        self._cycle, period = calendars.fixed_cycle[useful], calendars.period[useful]
        self._monthly = period == MONTH
        rare = ~self._cycle & ~self._monthly
        self._rarity = np.select([period <= 21, ~rare], [FREQUENT, MONTHLY], RARE).astype(np.int8)
        # Short cycles fit by chance more easily, so more of their like days must agree.
        asked = np.select([period < 7, self._cycle, rare], [LIKE_DAYS, 3, 1], 2)
        self._asked = (np.arange(LIKE_DAYS)[:, None] < asked)[:, None, :]
        self._fewest = np.select([period < 7, self._cycle & (period != 7)], [3, 2], 1)
        # The spare last column answers for like days that do not exist.
        self.departures = np.full((series, len(self._like_days) + 1), np.nan, dtype=np.float32)
        self._explained_as = np.full(self.departures.shape, RARE, dtype=np.int8)

    def revise(self, row: int, days: slice, departures: np.ndarray) -> None:
        """Measure a passing excursion from the level that the series came back to."""
        self.departures[row, days] = departures
        if np.count_nonzero(~np.isnan(departures)) > ORDINARY_WITHIN:
            # One long incident must not hide another that follows a quarter or a year later.
            self._explained_as[row, days] = np.minimum(self._explained_as[row, days], MONTHLY)

    def effect(
        self, day: int, rows: np.ndarray, departure: np.ndarray, least: np.ndarray, away: np.ndarray
    ) -> np.ndarray:
        """The habitual effect nearest to each row's departure, or 0 where its like days show none.

        Like days count if they went the same way by `least`. `away` is the days since an ordinary day.
        """
        sign = np.sign(departure).astype(np.float32)
        places = rows[:, None] * self.departures.shape[1] + self._like_days[day][:, None, :]
        like_days = self.departures.take(places) * sign[:, None]  # [like day, row, calendar]
        # A day that a frequent habit explains is no evidence for a rarer one.
        agree = (like_days > least.astype(np.float32)[:, None]) & (self._explained_as.take(places) >= self._rarity)
        asked = self._asked & ~np.isnan(like_days)
        votes, voters = (agree & asked).sum(axis=0, dtype=np.int8), asked.sum(axis=0, dtype=np.int8)
        holds = (votes == voters) & (votes >= self._fewest)
        # Two months of three will do, so that one odd month does not erase a habit.
        outvoted = self._monthly & (votes == 1) & agree[2] & ~holds
        may_last = ~self._cycle & ((votes > 1) | outvoted)
        holds = (holds | outvoted) & (may_last | (away <= ORDINARY_WITHIN)[:, None])
        if not holds.any():
            return np.zeros(len(rows))
        effects = np.where(outvoted, like_days[2], np.where(asked, like_days, 0).sum(axis=0) / np.maximum(voters, 1))
        misfit = np.where(holds, np.abs(effects - np.abs(departure)[:, None]), np.inf)
        fits = misfit < least[:, None] + 0.1
        self._explained_as[rows, day] = np.where(fits, self._rarity, RARE).min(axis=1)
        best = np.arange(len(rows)), misfit.argmin(axis=1)
        return np.where(holds[best], effects[best] * sign, 0.0)

"""Habits: departures that repeat on like days. A month end is no surprise once month ends have been dear."""

import numpy as np

from meterbook.analysis.detector.calendars import LIKE_DAYS, QUARTER, Calendars
from meterbook.analysis.detector.precedents import count_bursts

CHANCE_DAYS, CHANCE_BURSTS = 90, 3  # among this many stray bursts, some fall on like days by chance
ORDINARY_WITHIN = 6  # days; only a well-proven monthly habit may keep a series away for longer
FREQUENT, MONTHLY, RARE = range(3)


class Habits:
    """Each past day's departure from its series' level, in logs, from which habits are read."""

    def __init__(self, calendars: Calendars, series: int) -> None:
        useful = calendars.period > 1
        self._like_days = calendars.like_days[:, :, useful]
        self._cycle, period = calendars.fixed_cycle[useful], calendars.period[useful]
        self._rarity = np.select([period <= 21, period < QUARTER], [FREQUENT, MONTHLY], RARE).astype(np.int8)
        # Short cycles fit by chance more easily, so more of their like days must agree.
        asked = np.select([period < 7, self._cycle], [LIKE_DAYS, 3], 2)
        self._asked = (np.arange(LIKE_DAYS)[:, None] < asked)[:, None, :]
        self._fewest = np.select([period < 7, self._cycle & (period != 7)], [3, 2], 1)
        # The spare last column answers for like days that do not exist.
        self.departures = np.full((series, len(self._like_days) + 1), np.nan, dtype=np.float32)
        self._explained_as = np.full(self.departures.shape, RARE, dtype=np.int8)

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
        holds &= (~self._cycle & (votes > 1)) | (away <= ORDINARY_WITHIN)[:, None]
        if not holds.any():
            return np.zeros(len(rows))
        lately = slice(max(day - CHANCE_DAYS, 0), day)
        stray = self.departures[rows, lately] * sign[:, None] * (self._explained_as[rows, lately] == RARE)
        orderly = count_bursts(stray, np.abs(departure)[:, None]) < CHANCE_BURSTS
        holds &= orderly[:, None] | agree[:3].all(axis=0)
        effects = np.where(asked, like_days, 0).sum(axis=0) / np.maximum(voters, 1)
        misfit = np.where(holds, np.abs(effects - np.abs(departure)[:, None]), np.inf)
        fits = misfit < least[:, None] + 0.1
        misfit[(votes < 2) & ~fits] = np.inf  # one like day is evidence only of a habit of its own size
        self._explained_as[rows, day] = np.where(fits, self._rarity, RARE).min(axis=1)
        best = np.arange(len(rows)), misfit.argmin(axis=1)
        return np.where(np.isfinite(misfit[best]), effects[best] * sign, 0.0)

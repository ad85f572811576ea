"""Explains an unusual day by its twins: a month end is no surprise once month ends have been dear."""

import numpy as np

from meterbook.analysis.detector.calendars import MONTH, TWINS, Calendars

ORDINARY_WITHIN = 6  # days; a series that stays away for longer has moved, whatever short cycle would fit


class Habits:
    """Remembers how far each day was from its series' level, in logs."""

    def __init__(self, calendars: Calendars, series: int) -> None:
        useful = calendars.period > 1
        self._twins = calendars.twins[:, :, useful]
        self._cycle = calendars.fixed_cycle[useful]
        period = calendars.period[useful]
        self._rare = ~self._cycle & (period > MONTH)
        self._weekly = period == 7
        # Short cycles fit by chance more easily, so more of their twins must agree.
        asked = np.select([period < 7, self._cycle, self._rare], [TWINS, 3, 1], 2)
        self._asked = (np.arange(TWINS)[:, None] < asked)[:, None, :]
        self._fewest = np.where(self._cycle & ~self._weekly, np.where(period < 7, 3, 2), 1)
        self._monthly = ~self._cycle & ~self._rare
        # The spare last column answers for twins that do not exist.
        self.departures = np.full((series, len(self._twins) + 1), np.nan, dtype=np.float32)

    def effect(
        self, day: int, rows: np.ndarray, departure: np.ndarray, least: np.ndarray, away: np.ndarray
    ) -> np.ndarray:
        """The habitual effect nearest to each row's departure, or 0 where its twins show none.

        Twins count if they went the same way by `least`. `away` is the days since an ordinary day.
        """
        sign = np.sign(departure).astype(np.float32)
        places = rows[:, None] * self.departures.shape[1] + self._twins[day][:, None, :]
        twins = self.departures.take(places) * sign[:, None]  # [twin, row, calendar]
        agree = twins > least[:, None]
        asked = self._asked & ~np.isnan(twins)
        votes, voters = (agree & asked).sum(axis=0, dtype=np.int8), asked.sum(axis=0, dtype=np.int8)
        holds = (votes == voters) & (votes >= self._fewest)
        effects = np.where(asked, twins, 0).sum(axis=0) / np.maximum(voters, 1)
        # Two months of three will do, so that one odd month does not erase a habit.
        outvoted = self._monthly & (votes == 1) & agree[2] & ~holds
        effects = np.where(outvoted, twins[2], effects)
        holds |= outvoted
        holds &= ~self._cycle | (away <= ORDINARY_WITHIN)[:, None]
        misfit = np.where(holds, np.abs(effects - np.abs(departure)[:, None]), np.inf)
        best = np.arange(len(rows)), misfit.argmin(axis=1)
        return np.where(holds[best], effects[best] * sign, 0.0)

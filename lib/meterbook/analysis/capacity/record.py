"""What happened in one reservation: the busy hour, the grade of service, and what each job could have used."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from meterbook.analysis.autoscale import DAY, SLOT_STEP
from meterbook.analysis.timetable import to_local, weekday

FULL_SHARE = 0.95
LEAST_FED_SECONDS = 3
QUARTER_HOUR = 900


@dataclass(frozen=True)
class Record:
    """Slots used and jobs running in each second from `origin`, a midnight UTC in seconds since 1970."""

    origin: int
    used: np.ndarray
    running: np.ndarray
    timezone: str
    working_hours: tuple[int, int]

    @cached_property
    def span(self) -> slice:
        busy = np.flatnonzero(self.running)
        return slice(int(busy[0]), int(busy[-1]) + 1)

    @cached_property
    def days(self) -> int:
        """How many days are recorded. A few minutes past a whole day do not make another."""
        return max(1, int(np.ceil((self.span.stop - self.span.start) / DAY - 0.1)))

    @cached_property
    def _local(self) -> np.ndarray:
        """The local time of each quarter of an hour, which is as fine as time zones get."""
        utc = (self.origin + np.arange(0, len(self.used), QUARTER_HOUR)).astype("datetime64[s]")
        return to_local(utc, self.timezone)

    def _by_second(self, values: np.ndarray) -> np.ndarray:
        return np.repeat(values.astype(np.int8), QUARTER_HOUR)[: len(self.used)]

    @cached_property
    def hour(self) -> np.ndarray:
        return self._by_second(self._local.astype("datetime64[h]").astype(int) % 24)

    @cached_property
    def weekday(self) -> np.ndarray:
        return self._by_second(weekday(self._local))

    @cached_property
    def whole_days(self) -> slice:
        """The days that the record covers."""
        first = min(self.span.start, max(self.span.stop - self.days * DAY, 0))
        return slice(first, max(first + self.days * DAY, self.span.stop))

    @cached_property
    def is_working(self) -> np.ndarray:
        is_working, hour = np.zeros(len(self.used), bool), self.hour[self.whole_days]
        is_working[self.whole_days] = (hour >= self.working_hours[0]) & (hour < self.working_hours[1])
        return is_working

    @cached_property
    def _busy(self) -> pd.DataFrame:
        """The seconds in which any job runs."""
        at = np.flatnonzero(self.running)
        jobs = self.running[at]
        columns = {"weekday": self.weekday[at], "hour": self.hour[at], "is_working": self.is_working[at], "jobs": jobs}
        return pd.DataFrame({**columns, "slots_per_job": (self.used[at] / jobs).round(6)}, copy=False)

    def grade_of_service(self, poor_slots: float) -> float:
        """The share of working seconds with under `poor_slots` for each running job."""
        return float((self._busy.is_working & (self._busy.slots_per_job < poor_slots)).sum() / self.is_working.sum())

    def profile(self, slots: float, by_weekday: bool = False) -> pd.DataFrame:
        """By local hour: mean utilisation, and the median jobs and slots per job while any job runs."""
        keys, days = ["weekday", "hour"] if by_weekday else ["hour"], self.whole_days
        seconds = pd.DataFrame({"weekday": self.weekday[days], "hour": self.hour[days], "used": self.used[days]})
        used = seconds.groupby(keys).used.mean()
        medians = self._busy.groupby(keys)[["jobs", "slots_per_job"]].median().reindex(used.index)
        return medians.assign(utilisation=used / slots).reset_index()

    @cached_property
    def peak(self) -> int:
        """The ceiling that use presses against, else the step above its highest second."""
        top = float(np.quantile(self.used[self.running > 0], 0.99))
        ceiling = max(round(top / SLOT_STEP), 1) * SLOT_STEP
        is_ceiling = abs(top / ceiling - 1) < 0.02 and self.used.max() < 1.2 * ceiling
        return ceiling if is_ceiling else int(max(np.ceil(self.used.max() / SLOT_STEP), 1) * SLOT_STEP)


def busy_hour(profile: pd.DataFrame) -> int:
    """The hour with the fewest slots for each running job. Of two alike, the fuller."""
    return int(profile.sort_values(["slots_per_job", "utilisation"], ascending=[True, False]).hour.iloc[0])


def parallelism(jobs: pd.DataFrame, slots: float) -> np.ndarray:
    """The most slots that each job can use, to two figures.

    `jobs` has work, seconds, peak, job_class, and for the seconds in which it was not starved, fed_work and
    fed_seconds. `wanted` is the mean of used plus runnable while it was.
    """
    is_seen = (jobs.fed_seconds >= LEAST_FED_SECONDS) | (jobs.fed_seconds == jobs.seconds)
    seen = np.maximum(jobs.fed_work / jobs.fed_seconds, jobs.work / jobs.seconds).where(is_seen)
    alike = seen.groupby(jobs.job_class).transform("median").fillna(seen.median()).fillna(2 * slots)
    limit = seen.fillna(np.maximum(jobs.wanted.fillna(alike), jobs.peak)).clip(lower=0.01).to_numpy()
    unit = 10 ** (np.floor(np.log10(limit)) - 1)
    return (np.round(limit / unit) * unit).round(4)

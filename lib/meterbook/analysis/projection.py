"""What each series of daily costs will cost on the days to come. See docs/attribution.md.

Arrays are [series, day], and NaN is a day that is not known.
"""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from meterbook.analysis.detector.calendars import SLIP_DAYS
from meterbook.analysis.detector.known import median_of_known
from meterbook.model.periods import Month

RECENT_DAYS = 126  # whole weeks that hold this month and the three before it
RHYTHM_WEEKS = 8
CHANGED_SHARE = 0.4  # of a full day's cost
LEVEL_DAYS = 28
LATEST_RUNS = 7  # their median is today's cost, so a change is a step from its fourth run, as in the detector
RETURN_RUNS = 3  # a return to the earlier level counts at once, but is in doubt until then
HALF_LIFE_DAYS = 10
ALIKE_SHARE = 0.2
ALIKE_NOISES = 4
STOPPED_DAYS = 3  # beyond the series' longest pause
SURROUNDING_DAYS = 15
SHIFT_DAYS = 3  # a weekend or a short month moves a monthly charge this far
GROWTH_WEEKS = 52
GROWTH_LAG_WEEKS = 4
LEAST_GROWTH_WEEKS = 6


@dataclass(frozen=True)
class Projection:
    """Each series' expected cost, as seen at the end of `today`."""

    today: date
    weekly: np.ndarray  # today's level on each of the next seven days
    growth: float  # a day, as a share of today's level
    monthly: np.ndarray  # the charges that recur, by day of the month
    still_due: np.ndarray  # what this month has yet to see of them
    doubt: float  # what a day costs more, or less, if the last runs have been misread

    def cost(self, days: np.ndarray) -> np.ndarray:
        """Each series' total over the days, which are counted from today."""
        grown = np.maximum(1 + self.growth * np.maximum(days, 0), 0)
        dates = np.datetime64(self.today) + days
        months = dates.astype("datetime64[M]")
        nth, is_last = (dates - months).astype(int), (dates + 1).astype("datetime64[M]") > months
        is_later = months > np.datetime64(self.today, "M")
        # A month's last day also takes the charges of the days that it lacks.
        falls_due = (np.arange(31) == nth[:, None]) | (is_last[:, None] & (np.arange(31) > nth[:, None]))
        return (
            self.weekly @ np.bincount((days - 1) % 7, grown, 7)
            + self.monthly @ falls_due[is_later | (days <= 0)].sum(axis=0)
            + self.still_due * np.any(~is_later & (days > 0))
        )


def project(cost: np.ndarray, is_fee: np.ndarray, today: date) -> Projection:
    """The projection of series that end on `today`. One that `is_fee` has no daily level, however it is spread."""
    recent = _follow_renames(cost[:, -RECENT_DAYS:])
    recent = np.pad(recent, [(0, 0), (RECENT_DAYS - recent.shape[1], 0)], constant_values=np.nan)
    sign = np.where(np.nansum(recent, axis=1, keepdims=True) < 0, -1, 1)  # a credit is a cost upside down
    is_running = ~_has_stopped(recent)
    recent = recent * sign * is_running[:, None]
    rhythm = _rhythm(recent)
    shape = np.tile(rhythm, RECENT_DAYS // 7)
    lumps = np.where(is_fee[:, None], np.nan_to_num(recent), _lumps(recent, shape))
    recurring, monthly, still_due = _monthly_charges(lumps, today)
    year = cost[:, -7 * GROWTH_WEEKS :]
    # What has stopped grows no more, but neither is it growth when another series takes over its work.
    growth = float(np.median([0, _growth(year[~is_fee]), _growth(year[~is_fee & is_running])]))
    evened = _evened(recent - recurring, shape) / np.maximum(1 + growth * np.arange(1 - RECENT_DAYS, 1), 0.5)
    usual, rival = _readings(evened)
    weekly = sign * (_level(evened, usual) * ~is_fee)[:, None] * rhythm
    doubt = float(np.sum(sign * (rival - usual), where=~is_fee[:, None]))  # net, since work moves between series
    return Projection(today, weekly, growth, sign * monthly, sign[:, 0] * still_due, doubt)


def _follow_renames(cost: np.ndarray) -> np.ndarray:
    """Costs in which a monthly charge's past has moved to the new series that took over its date and amount."""
    cost, rows, has_cost = cost.copy(), np.arange(len(cost)), np.abs(cost) > 0
    first, last = has_cost.argmax(axis=1), cost.shape[1] - 1 - has_cost[:, ::-1].argmax(axis=1)
    is_sparse = has_cost.any(axis=1) & (has_cost.sum(axis=1) <= 1 + (last - first) // (28 - SHIFT_DAYS))
    for new in sorted(rows[is_sparse], key=lambda row: first[row]):
        is_due = np.abs(first[new] - last - 30) <= SHIFT_DAYS + 1
        misfit = np.abs(cost[rows, last] / cost[new, first[new]] - 1)
        is_match = is_sparse & is_due & (first < last) & (misfit <= ALIKE_SHARE)
        if is_match.any():
            old = np.where(is_match, misfit, np.inf).argmin()
            cost[new] += cost[old]
            cost[old] *= 0
            first[new] = first[old]
    return cost


def _median(values: np.ndarray) -> np.ndarray:
    """The median of the known values along the last axis, or 0 without any."""
    return np.nan_to_num(median_of_known(values))


def _ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float) -> np.ndarray:
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), otherwise)


def _has_stopped(cost: np.ndarray) -> np.ndarray:
    has_cost = np.abs(cost) > 0
    idle_so_far = np.cumsum(cost == 0, axis=1)
    idle = idle_so_far - np.maximum.accumulate(idle_so_far * has_cost, axis=1)
    is_pause = has_cost[:, 1:] & (np.cumsum(has_cost, axis=1)[:, :-1] > 0)
    return idle[:, -1] >= (idle[:, :-1] * is_pause).max(axis=1) + STOPPED_DAYS


def _rhythm(cost: np.ndarray) -> np.ndarray:
    """Each weekday's usual cost over its week's mean, from tomorrow's weekday on."""
    cost = np.where(np.logical_or.accumulate(cost > 0, axis=1), cost, np.nan)  # days before a launch are no pause
    weeks = np.maximum(cost[:, -7 * RHYTHM_WEEKS :], 0).reshape(len(cost), RHYTHM_WEEKS, 7).transpose(0, 2, 1)
    # A week is measured by its second dearest day, which a spike leaves alone.
    ranked = np.sort(np.nan_to_num(weeks), axis=1)
    shares = _ratio(weeks, np.where(ranked[:, -2] > 0, ranked[:, -2], ranked[:, -1])[:, None], np.nan)
    # An even week breaks ties, so that one odd week of two makes no rhythm.
    seen = np.isfinite(shares).sum(axis=2)
    usual = _median(np.dstack([shares, np.where(seen % 2, np.nan, 1)]))
    usual = np.where(seen > 1, usual, np.minimum(usual, _median(usual)[:, None]))  # a peak seen once is a spike
    # A weekday has changed once it has been dearer twice running, or cheaper three times, since holidays come in pairs.
    lately = np.clip(usual, shares[..., -2:].min(axis=2), shares[..., -3:].max(axis=2))
    usual = np.where(np.abs(lately - usual) > CHANGED_SHARE, _median(shares[..., -2:]), usual)
    return _ratio(usual, usual.mean(axis=1, keepdims=True), 1)


def _evened(cost: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Costs without their weekly rhythm. A weekday on which next to nothing is spent says nothing of the level."""
    return np.where(shape > 0.2, _ratio(cost, shape, np.nan), np.nan)


def _tolerance(evened: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """How far from `usual` a day can be and still be ordinary."""
    noise = _median(np.abs(np.diff(_latest(evened, LEVEL_DAYS))))
    return np.maximum(ALIKE_SHARE * np.abs(usual), ALIKE_NOISES * noise[:, None])


def _latest(values: np.ndarray, count: int) -> np.ndarray:
    """The last `count` numbers of each series."""
    return np.take_along_axis(values, np.argsort(np.isfinite(values), kind="stable")[:, -count:], axis=1)


def _readings(evened: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What a run costs now, and the rival answer where the last runs leave that in doubt. Both are columns."""
    runs = _latest(evened, LATEST_RUNS)
    usual, earlier, last = _median(runs)[:, None], _median(evened)[:, None], runs[:, -1:]
    tolerance = _tolerance(evened, usual)
    is_odd = np.abs(runs - usual) > tolerance
    is_back = is_odd & (earlier > 0) & (np.abs(runs - earlier) <= _tolerance(evened, earlier))
    is_back &= np.abs(usual - earlier) > tolerance
    has_returned, is_sure = is_back[:, -1:], is_back[:, -RETURN_RUNS:].all(axis=1, keepdims=True)
    # One odd run casts no doubt on a series that has had such runs before, or that has no level.
    is_first = (np.abs(evened - usual) > np.abs(last - usual) / 2).sum(axis=1, keepdims=True) == 1
    may_have_moved = is_odd[:, -1:] & (is_odd[:, -2:-1] | (is_first & (usual > 0)))
    rival = np.where(may_have_moved, _median(np.where(is_odd, runs, np.nan)[:, -RETURN_RUNS:])[:, None], usual)
    rival = np.where(has_returned, np.where(is_sure, earlier, usual), rival)
    return np.where(has_returned, earlier, usual), rival


def _level(evened: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """A weighted mean of the recent days that are like `usual`, and so of no spike, nor what preceded a step."""
    days = evened[:, -LEVEL_DAYS:]
    is_alike = np.abs(days - usual) <= _tolerance(evened, usual)
    weights = is_alike * 0.5 ** (np.arange(LEVEL_DAYS)[::-1] / HALF_LIFE_DAYS)
    return _ratio(np.nansum(days * weights, axis=1), weights.sum(axis=1), 0)


def _lumps(cost: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """The extra cost of the days that stand out above those around them."""
    evened, half = _evened(cost, shape), SURROUNDING_DAYS // 2
    usual = np.pad(_median(sliding_window_view(evened, SURROUNDING_DAYS, axis=1)), [(0, 0), (half, half)], "edge")
    extra = cost - usual * shape
    lumps = np.where(extra > np.maximum(_tolerance(evened, usual), usual / 2) * np.maximum(shape, 1), extra, 0)
    # What comes week after week belongs to a rhythm that has since changed.
    before, after = (np.roll(lumps, days, axis=1) > lumps / 2 for days in (7, -7))
    is_weekly = before & after & (lumps > 0)
    return np.where(is_weekly | np.roll(is_weekly, 7, axis=1) | np.roll(is_weekly, -7, axis=1), 0, lumps)


def _monthly_charges(lumps: np.ndarray, today: date) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lumps that recur, a month of them by its days, and what is still due in this month.

    A lump of the last whole month recurs if the month before or after has one on about the same day.
    One that slipped further recurs if two other months have one like it.
    """
    dates = np.datetime64(today) + np.arange(1 - lumps.shape[1], 1)
    months, open_month = dates.astype("datetime64[M]"), Month.of(today + timedelta(1))
    back, nth = (np.datetime64(open_month.first_day, "M") - months).astype(int), (dates - months).astype(int)
    grid = np.zeros((len(lumps), back.max() + 1, 31))
    grid[:, back, nth] = lumps
    days_apart = np.abs(np.arange(31) - np.arange(31)[:, None])
    is_near, may_slip = days_apart <= SHIFT_DAYS, days_apart <= SLIP_DAYS
    months_alike = _is_like(grid @ may_slip, grid[:, 1:2]).sum(axis=1)
    pattern = grid[:, 1] * (((grid[:, 0] + grid[:, 2]) @ is_near > 0) | (months_alike > 2))
    on_time = grid * (pattern @ is_near > 0)[:, None]
    has_slipped = _is_like(grid, (pattern @ may_slip)[:, None]) & (on_time @ may_slip == 0)
    grid = np.where(has_slipped, grid, on_time)
    so_far, last, second, third = grid.sum(axis=2).T[:4]
    amount = np.median([last, second, np.maximum(third, so_far)], axis=0)
    monthly = pattern * _ratio(amount, pattern.sum(axis=1), 0)[:, None]
    still_due = np.clip(amount - so_far, 0, monthly[:, max(today.day - SHIFT_DAYS, 0) :].sum(axis=1))
    return grid[:, back, nth], monthly, still_due


def _is_like(charge: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Whether neither is twice the other, since an invoice for usage varies."""
    return (charge < 2 * other) & (other < 2 * charge)


def _growth(cost: np.ndarray) -> float:
    """The total's typical daily growth, as a share of its latest weeks. The median ignores steps and spikes."""
    total = cost.sum(axis=0)
    weeks = total[len(total) % 7 :].reshape(-1, 7).mean(axis=1)
    lag = max(min(len(weeks) // 5, GROWTH_LAG_WEEKS), 1)
    changes = _ratio(weeks[lag:] - weeks[:-lag], _median(np.r_[np.nan, weeks[-5:]]), np.nan)
    changes = changes[np.isfinite(changes)]
    if len(changes) + 1 < LEAST_GROWTH_WEEKS or not (typical := np.median(changes)):
        return 0
    # Growth counts for less the less it stands out from its own scatter.
    doubt = (2 * np.median(np.abs(changes - typical))) ** 2 * lag / len(changes)
    lately = np.sign(typical) * changes[-LEAST_GROWTH_WEEKS:]  # growth that has ended is not carried on
    size = np.clip(lately.max(), 0, abs(typical) * typical**2 / (typical**2 + doubt))
    return float(np.sign(typical) * size / (7 * lag))

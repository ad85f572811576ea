"""Cost that only came on another day: an invoice that was late, or a job whose schedule moved."""

import numpy as np

from meterbook.analysis.detector import Episode
from meterbook.analysis.detector.calendars import QUARTER, SLIP_DAYS, Calendars, calendars
from meterbook.questions.incidents.series import Series

LONGEST_CYCLE_DAYS = 28  # a longer one only imitates the month


def without_rescheduled(bill: Series, episodes: list[Episode]) -> list[Episode]:
    """The episodes, less those that saved and added nothing. Others that span their days no longer count them."""
    shared = calendars(bill.first_day, bill.values.shape[1])
    kept: list[Episode] = []
    for episode in sorted(episodes, key=lambda episode: (episode.series, episode.started)):
        costs = bill.values[episode.series]
        days = episode.started + np.arange(len(episode.expected))
        excess = np.nan_to_num(costs[days] - episode.expected)
        if episode.kind in ("new", "ramp") or not excess[0] or not _is_rescheduled(costs, days, excess, shared):
            kept.append(episode)
            continue
        for earlier in (other for other in kept if other.series == episode.series):
            overlap = earlier.expected[episode.started - earlier.started :][: len(days)]
            overlap += excess[: len(overlap)]
            overlap[costs[days[: len(overlap)]] == 0] = 0
    return kept


def _is_rescheduled(costs: np.ndarray, days: np.ndarray, excess: np.ndarray, shared: Calendars) -> bool:
    """Whether the days around an episode's first and last changes hold the usual amounts, in another order."""
    first, last = days[excess != 0][[0, -1]]
    tolerance = abs(excess[0]) / 2
    padded = np.append(np.nan_to_num(costs), 0)  # the spare last day answers for absent like days
    calendar = _own_calendar(padded, first, shared)
    # The cost may lie anywhere in the cycle that begins or ends with its day, or near its date in the month.
    length = shared.period[calendar] if shared.fixed_cycle[calendar] else 2 * SLIP_DAYS + 1
    for lead in (0, length - 1) if shared.fixed_cycle[calendar] else (SLIP_DAYS,):
        opening, closing = (min(day - lead, len(costs) - length) + np.arange(length) for day in (first, last))
        if opening[0] < 0:
            continue
        usual = np.median(padded[shared.like_days[opening, :3, calendar]], axis=1)
        amounts, place = np.sort(padded[np.array([opening, closing])]), first - opening[0]
        if excess[0] < 0 < usual[place]:
            usual *= (costs[first] - excess[0]) / usual[place]  # the price may have changed since the like days
            amounts = np.minimum(amounts, usual.max())  # a late run that is also dearer is raised as a rise
        has_changed = np.sign(excess[0]) * (costs[first] - usual[place]) > tolerance
        if has_changed and np.abs(amounts - np.sort(usual)).sum(axis=1).max() < tolerance:
            return True
    return False


def _own_calendar(padded: np.ndarray, day: int, shared: Calendars) -> int:
    """The calendar that best foretold the costs of the quarter before a day."""
    quarter = np.arange(max(day - QUARTER, 0), day)
    errors = np.abs(padded[shared.like_days[quarter, 0]] - padded[quarter, None]).sum(axis=0)
    return int(np.where(shared.fixed_cycle & (shared.period > LONGEST_CYCLE_DAYS), np.inf, errors).argmin())

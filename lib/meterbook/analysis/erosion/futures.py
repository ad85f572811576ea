"""Simulated futures of the typical margin, and the day each runs out."""

from dataclasses import dataclass

import numpy as np

from meterbook.analysis.erosion.trends import Trend

FUTURES = 600
STEPS_AHEAD = 16
STEP_SIZE_SHAPE = 4  # future steps vary by half their mean size
NO_GROWTH = 1e-9  # stands for zero, so that one formula serves straight and curved drift
SLOPE_DOUBT = 0.035  # no real trend holds exactly
SLOPE_DOUBT_AFTER_BEND = 0.4  # and one that has bent may bend again
STAIRCASE_ENDED = 0.05  # prior chance that the last step was the last


@dataclass(frozen=True)
class Futures:
    """Simulated futures, one in each row. Days count from the last run."""

    margin: np.ndarray
    slope_per_day: np.ndarray
    growth_per_day: np.ndarray
    step_days: np.ndarray  # futures by steps; infinite for a step that never comes
    step_losses: np.ndarray
    step_loss_per_day: np.ndarray  # the trend's average pace of steps

    def breach_days(self) -> np.ndarray:
        """The day on which each future reaches zero, by drift or on the day of a step. Infinite for never."""
        left = self.margin[:, None] - self.step_losses.cumsum(axis=1)
        after_steps = np.maximum(self.step_days, self._days_to_lose(left, self.slope_per_day)).min(axis=1)
        return np.minimum(after_steps, self._days_to_lose(self.margin[:, None], self.slope_per_day)[:, 0])

    def breach_days_at_average_pace(self) -> np.ndarray:
        """The breach days with steps spread evenly, which a reader can check from the margin and the slope."""
        return self._days_to_lose(self.margin[:, None], self.slope_per_day - self.step_loss_per_day)[:, 0]

    def margins(self, days: np.ndarray, every: int) -> np.ndarray:
        """Typical margin of a sample of the futures (rows) on the given days (columns)."""
        growth = self.growth_per_day[::every, None]
        drift = self.slope_per_day[::every, None] * np.expm1(np.minimum(growth * days, 50)) / growth
        come = self.step_days[::every, :, None] <= days
        return self.margin[::every, None] + drift - (come * self.step_losses[::every, :, None]).sum(axis=1)

    def _days_to_lose(self, margin: np.ndarray, slope_per_day: np.ndarray) -> np.ndarray:
        falling = slope_per_day[:, None] < 0
        straight = np.maximum(margin, 0) / np.where(falling, -slope_per_day[:, None], 1)
        growth = self.growth_per_day[:, None]
        reaches = (falling | (margin <= 0)) & (growth * straight > -1)  # a fading loss may stop short
        return np.where(reaches, np.log1p(growth * straight * reaches) / growth, np.inf)


def simulate(trends: list[tuple[float, Trend]], day: np.ndarray) -> Futures:
    """Futures drawn from each trend in proportion to its chance."""
    rng = np.random.default_rng(0)
    parts = [_draw(trend, day, max(1, round(chance * FUTURES)), rng) for chance, trend in trends]
    return Futures(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def recurring_losses(trend: Trend, day: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Days and sizes of the steps down that no later step undid. One alone is an event, not a habit."""
    standing: list[tuple[float, float]] = []
    for run, size in zip(trend.step_runs, trend.step_sizes.tolist(), strict=True):
        if size < 0:
            standing.append((day[run], -size))
        while standing and size > standing[-1][1] / 2:
            size -= standing.pop()[1]
    days, losses = np.array(standing if len(standing) > 1 else []).reshape(-1, 2).T
    return days, losses


def _draw(trend: Trend, day: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    # Mirrored draws keep the median future on the fitted line.
    normal = rng.standard_normal((3, (count + 1) // 2))
    normal = np.concatenate([normal, -normal], axis=1)[:, :count]
    (margin_variance, shared), (_, slope_variance) = trend.covariance
    margin_sd = np.sqrt(margin_variance)
    own_sd = np.sqrt(max(slope_variance - shared**2 / margin_variance, 0))
    margin = trend.typical[-1] + margin_sd * normal[0]
    slope = trend.slope_per_day + shared / margin_sd * normal[0] + own_sd * normal[1]
    slope *= np.exp((SLOPE_DOUBT_AFTER_BEND if trend.bends else SLOPE_DOUBT) * normal[2])
    return (
        margin,
        slope,
        np.full(count, trend.growth_per_day or NO_GROWTH),
        *_draw_steps(trend, day, count, rng),
    )


def _draw_steps(trend: Trend, day: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    days, losses = recurring_losses(trend, day)
    seen, shape = len(losses), (count, STEPS_AHEAD)
    if not seen:
        return np.full(shape, np.inf), np.zeros(shape), np.zeros(count)
    span_days = day[-1] - day[0]
    chance_of_lull = ((days[-1] - day[0]) / span_days) ** seen
    ended = STAIRCASE_ENDED / (STAIRCASE_ENDED + (1 - STAIRCASE_ENDED) * chance_of_lull)
    going = rng.random(count) > ended
    # A few steps say little about their rate or their mean size, so each future draws its own.
    steps_per_day = rng.gamma(seen + 1, 1 / span_days, (count, 1))
    mean_loss = losses.mean() * np.exp(rng.standard_normal((count, 1)) / np.sqrt(STEP_SIZE_SHAPE * seen))
    step_days = rng.standard_exponential(shape).cumsum(axis=1) / steps_per_day
    step_losses = mean_loss * rng.gamma(STEP_SIZE_SHAPE, 1 / STEP_SIZE_SHAPE, shape)
    # The last step stands for all that follow it, so that many small steps still reach zero.
    beyond = np.maximum(trend.typical[-1] - step_losses.sum(axis=1), 0)
    step_losses[:, -1] += beyond
    step_days[:, -1] += beyond / (mean_loss * steps_per_day)[:, 0]
    step_days[~going] = np.inf
    return step_days, step_losses, going * losses.sum() / span_days

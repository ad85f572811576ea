"""The onset of a slow rise: the day on which a series left the growth that it always had."""

from dataclasses import dataclass

import numpy as np

WINDOW_DAYS = 112
LONGEST_DAYS = 63
RUNS_BEFORE = 4
DAYS_BEFORE_RAMP = 14  # a ramp is a change of pace, so the pace before it must be known

_TIME = np.arange(1.0 - WINDOW_DAYS, 1.0)
_AGE = np.tile(np.arange(1, LONGEST_DAYS), 2)
_IS_RAMP = np.arange(len(_AGE)) >= len(_AGE) // 2
_ELAPSED = np.maximum(_TIME[:, None] + _AGE + 1, 0)
# A steady climb in money flattens in logs. Every shape is 1 today, so its coefficient is today's excess.
_SHAPES = np.where(_IS_RAMP, np.log1p(_ELAPSED / 30) / np.log1p((_AGE + 1) / 30), _ELAPSED > 0)
_BEFORE = (_ELAPSED == 0).astype(float)


@dataclass(frozen=True)
class Onsets:
    """The best fit of each row as a straight line, plus one step or ramp."""

    age: np.ndarray  # days since the change began
    is_ramp: np.ndarray
    excess: np.ndarray  # today, above the line, in logs
    certainty: np.ndarray  # the excess in standard errors
    line: np.ndarray  # today's value of the line
    growth: np.ndarray  # the line's daily slope, or 0 where noise could explain it


def fit_onsets(logs: np.ndarray, noise: np.ndarray) -> Onsets:
    """Fit every shape to [row, WINDOW_DAYS] logs that end today, by least squares over the known days."""
    known = ~np.isnan(logs)
    weight = known.astype(float)
    count = np.maximum(weight.sum(axis=1, keepdims=True), 1)
    logs = np.where(known, logs, 0.0)
    middle, centre = logs.sum(axis=1, keepdims=True) / count, weight @ _TIME[:, None] / count
    logs, time = (logs - middle) * weight, (_TIME - centre) * weight
    time_squares = np.maximum((time * time).sum(axis=1, keepdims=True), 1e-9)
    slope = (time * logs).sum(axis=1, keepdims=True) / time_squares

    # Only the part of a shape that no straight line can imitate is evidence for it.
    shape_mean, shape_slope = weight @ _SHAPES / count, time @ _SHAPES / time_squares
    squares = weight @ _SHAPES**2 - count * shape_mean**2 - time_squares * shape_slope**2
    squares = np.maximum(squares, 1e-9)
    excess = (logs - slope * time) @ _SHAPES / squares
    runs_before = weight @ _BEFORE
    days_before = WINDOW_DAYS - 1 - _AGE - known.argmax(axis=1)[:, None]
    possible = (runs_before >= RUNS_BEFORE) & (count - runs_before >= 2)
    possible &= np.where(_IS_RAMP, days_before >= DAYS_BEFORE_RAMP, known[:, WINDOW_DAYS - 1 - _AGE])
    score = np.where(possible, excess * np.sqrt(squares), 0.0)

    shape = score.argmax(axis=1)
    best = np.arange(len(logs)), shape
    size = np.where(score[best] > 0, excess[best], 0.0)
    growth = slope[:, 0] - size * shape_slope[best]
    line = middle[:, 0] - size * shape_mean[best] - growth * centre[:, 0]
    # The fit's own residuals measure the noise, as the running estimate swells during a ramp.
    unexplained = ((logs - slope * time) ** 2).sum(axis=1) - score[best] ** 2
    noise = np.sqrt((np.maximum(unexplained, 0) + 3 * noise**2) / np.maximum(count[:, 0], 3))
    # Neighbouring days share some of their noise, so daily runs count for less than weekly ones.
    noise *= np.sqrt(1 + 0.8 * count[:, 0] / (WINDOW_DAYS - known.argmax(axis=1)))
    span = np.maximum(days_before[best], 1)
    sure = np.abs(growth) * span * np.sqrt(runs_before[best] / 12) > 3 * noise
    return Onsets(
        age=_AGE[shape],
        is_ramp=_IS_RAMP[shape],
        excess=size,
        certainty=score[best] / noise,
        line=line,
        growth=np.where(sure, growth, 0.0),
    )

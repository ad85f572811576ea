"""The company's two years, and the growth, weekly rhythm and noise that shape a daily series."""

import zlib
from datetime import date

import numpy as np
import pandas as pd

DAYS = pd.date_range("2024-12-01", "2026-11-30", unit="s")
YEARLY_GROWTH = 0.07

# Weights for Monday to Sunday.
Week = tuple[float, ...]
EVEN_WEEK: Week = (1, 1, 1, 1, 1, 1, 1)
SHOP_WEEK: Week = (1.05, 0.96, 0.94, 0.95, 0.98, 1.03, 1.09)
OFFICE_WEEK: Week = (1.03, 1, 1, 1, 0.94, 0.68, 0.66)


def random_stream(seed: int, name: str) -> np.random.Generator:
    """One series' own random numbers, so that adding a series leaves the others unchanged."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def trend(week: Week = EVEN_WEEK) -> np.ndarray:
    """A factor for each day, from growth and weekday, that averages 1 over the last week."""
    years_to_go = np.arange(len(DAYS))[::-1] / 365
    weights = np.array(week) / np.mean(week)
    return weights[DAYS.day_of_week] / (1 + YEARLY_GROWTH) ** years_to_go


def noise(random: np.random.Generator, spread: float) -> np.ndarray:
    """A factor for each day, scattered around 1 with relative deviation `spread`."""
    return random.lognormal(0, spread, len(DAYS))


def during(first: date, last: date | None = None) -> np.ndarray:
    """Which days lie from `first` to `last`, both included; with no `last`, to the end."""
    return (pd.Timestamp(first) <= DAYS) & (pd.Timestamp(last or DAYS[-1]) >= DAYS)

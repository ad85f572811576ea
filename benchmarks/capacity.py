"""The simulator beside a per-second NumPy loop, and under overload."""

import sys
import time

import numpy as np
from timing import HERE

from meterbook.analysis.capacity.simulator import Load, Rules, simulate

SECONDS = 30 * 86_400


def jobs(count: int, load: float) -> tuple[np.ndarray, ...]:
    """Arrival, work, limit and project, for 1,000 slots, at the pace of a million jobs in 30 days."""
    rng, seconds = np.random.default_rng(1), SECONDS * count // 1_000_000
    work = rng.lognormal(0, 1.2, count)
    work *= load * 1000 * seconds / work.sum()
    return np.sort(rng.integers(0, seconds, count)), work, rng.integers(1, 50, count) * 10.0, rng.integers(0, 3, count)


def timed(load: tuple[np.ndarray, ...]) -> float:
    start = time.perf_counter()
    simulate(Load.of(*load), Rules(1000), SECONDS)
    return time.perf_counter() - start


if __name__ == "__main__":
    sys.path.insert(0, str(HERE.parent / "tests"))
    from reference import tick_by_tick

    timed(jobs(1_000, 0.8))
    million = jobs(1_000_000, 0.8)
    ours, start = min(timed(million) for _ in range(3)), time.perf_counter()
    tick_by_tick(*(column[:100_000] for column in million), 1000)
    loop = 10 * (time.perf_counter() - start)
    print(f"A million jobs: {ours:.2f} s; the loop, from its first tenth: {loop:.0f} s; {loop / ours:.0f}x")
    print("At twice the capacity:", *(f"{n:,} jobs {timed(jobs(n, 2)):.2f} s;" for n in (100_000, 1_000_000)))

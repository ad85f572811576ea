"""Building reports: validate, scan, execute, render, place."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from meterbook.model.progress import Progress
from meterbook.publish.kernel import Kernel, started_kernel
from meterbook.publish.plan import Plan, Request, StrPath
from meterbook.publish.scratch import scratch_folder

MOST_KERNELS = 4


@dataclass(frozen=True)
class Report:
    """A built report. `summary` is the content of its `summary.json`, and `files` holds all that it wrote."""

    folder: Path
    summary: dict[str, Any]
    files: dict[str, bytes] = field(default_factory=dict, compare=False)
    company_teams: Sequence[str] = field(default=(), compare=False)

    @property
    def page(self) -> Path:
        return self.folder / "report.html"

    def __repr__(self) -> str:
        return f"{self.summary.get('title', 'Report')}\n{self.page}"


def run(
    report: StrPath,
    *paths: StrPath,
    file: StrPath | None = None,
    out: StrPath | None = None,
    also: Sequence[str] = (),
    **parameters: Any,
) -> Report:
    """Build a report, as `meterbook run` does. Paths and keywords override the parameter `file`."""
    return build(Request(str(report), paths, file, parameters, out, also=also))[0]


def build(request: Request, progress: Progress = lambda _: None, teams: Sequence[str] = ()) -> list[Report]:
    """The report that was asked for, then one for each of `teams`."""
    return build_together([Plan.of(request, team) for team in (None, *teams)], progress)


def build_together(plans: Sequence[Plan], progress: Progress) -> list[Report]:
    """Reports on the same inputs. They share one scan and a few kernels."""
    needs_lines = any(plan.notebook.needs_lines for plan in plans)
    with ExitStack() as stack:

        def scratch() -> Path:
            return stack.enter_context(scratch_folder())

        # Entered first and so left last: stopping the kernels is what frees its threads.
        pool = stack.enter_context(ThreadPoolExecutor(MOST_KERNELS))
        idle: SimpleQueue[Kernel] = SimpleQueue()
        snapshots = scratch()
        for _ in range(max(1, min(len(plans) - 1, os.cpu_count() or 1, MOST_KERNELS))):
            idle.put(stack.enter_context(started_kernel(scratch(), snapshots, needs_lines)))
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        # These load while the kernels start, not before.
        from meterbook.dataset.inputs import scan_ahead
        from meterbook.publish.destination import Destination, check_apart

        destinations = [Destination.of(plan) for plan in plans]
        check_apart(destinations)
        loading = pool.submit(import_module, "meterbook.publish.edition")
        scan_ahead(plans[0].arguments.parameters, progress, needs_lines, snapshots)
        loading.result()
        from meterbook.publish.edition import Edition, make_edition

        def make(plan: Plan, destination: Destination, tell: Progress) -> Edition:
            kernel = idle.get()
            try:
                return make_edition(plan, kernel, destination.published(), tell)
            finally:
                idle.put(kernel)

        progress("Working out the findings")
        if len(plans) > 1:
            futures = [pool.submit(make, p, d, lambda _: None) for p, d in zip(plans, destinations, strict=True)]
            editions = []
            for plan, future in zip(plans, futures, strict=True):
                progress(f"Building {plan.name}")
                editions.append(future.result())
        else:
            editions = [make(plans[0], destinations[0], progress)]
    placed = zip(editions, destinations, strict=True)
    return [
        Report(where.place(edition.files, edition.summary), edition.summary, edition.files, edition.company_teams)
        for edition, where in placed
    ]

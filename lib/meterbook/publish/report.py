"""Building reports: validate, scan, execute, render, place."""

import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from meterbook.model.progress import Progress
from meterbook.publish.contents import Executed, contents_of
from meterbook.publish.destination import Destination, check_apart
from meterbook.publish.kernel import Kernel, started_kernel
from meterbook.publish.page import page_exporter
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
    destinations = [Destination.of(plan) for plan in plans]
    check_apart(destinations)
    runs = _execute_all(plans, destinations, progress)
    progress("Writing the page")
    # All are made before any is placed, since a failed run publishes nothing.
    contents = [contents_of(plan, executed) for plan, executed in zip(plans, runs, strict=True)]
    return [
        Report(destination.place(files, summary), summary, files, executed.company_teams)
        for destination, executed, (summary, files) in zip(destinations, runs, contents, strict=True)
    ]


def _execute_all(plans: Sequence[Plan], destinations: Sequence[Destination], progress: Progress) -> list[Executed]:
    """The executed notebooks. The kernels start, and papermill connects to them, while the inputs are scanned."""
    needs_lines, is_alone = any(plan.notebook.needs_lines for plan in plans), len(plans) == 1
    kernel_count = max(1, min(len(plans) - 1, os.cpu_count() or 1, MOST_KERNELS))
    idle: SimpleQueue[Kernel] = SimpleQueue()
    scanned: Future[None] = Future()

    def execute_one(plan: Plan, destination: Destination) -> Executed:
        from meterbook.publish.execution import execute

        kernel, tell = idle.get(), progress if is_alone else lambda _: None
        try:
            return execute(plan, kernel, published=destination.published(), progress=tell, wait=scanned.result)
        finally:
            idle.put(kernel)

    # The pool is left last, since stopping the kernels is what frees its threads.
    with ThreadPoolExecutor(kernel_count) as pool, scratch_folder() as snapshots, ExitStack() as kernels:
        for _ in range(kernel_count):
            idle.put(kernels.enter_context(started_kernel(snapshots, needs_lines)))
        kernels.callback(pool.shutdown, wait=False, cancel_futures=True)
        try:
            from meterbook.dataset.inputs import scan_ahead

            running = pool.map(execute_one, plans, destinations)
            scan_ahead(plans[0].parameters, progress, needs_lines, snapshots)
            progress("Working out the findings")
        except BaseException:
            scanned.cancel()
            pool.shutdown(cancel_futures=True)
            raise
        scanned.set_result(None)
        page_exporter()  # It loads while the cells run.
        runs = []
        for plan in plans:
            if not is_alone:
                progress(f"Building {plan.name}")
            runs.append(next(running))
    return runs

"""Building reports: validate, scan, execute, render, place."""

import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from meterbook.model.handover import CELL_TIMEOUT_S
from meterbook.model.loading import gather
from meterbook.publish.arguments import Arguments, arguments_for
from meterbook.publish.kernel import Kernel, started_kernel
from meterbook.publish.notebooks import find_notebook

MOST_KERNELS = 4
StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Report:
    """A built report. `summary` is the content of its `summary.json`, and `files` holds all that it wrote."""

    folder: Path
    summary: dict[str, Any]
    files: dict[str, bytes] = field(default_factory=dict, compare=False)

    @property
    def page(self) -> Path:
        return self.folder / "report.html"

    def __repr__(self) -> str:
        return f"{self.summary.get('title', 'Report')}\n{self.page}"


@dataclass(frozen=True)
class Request:
    """`also` names further formats: xlsx, pdf."""

    report: str
    paths: Sequence[StrPath]
    file: StrPath | None
    overrides: dict[str, Any]
    out: StrPath | None
    timeout_s: int = CELL_TIMEOUT_S
    also: Sequence[str] = ()

    @cached_property
    def given(self) -> dict[str, Any]:
        """The file's parameters, under the paths and overrides."""
        return gather(self.paths, self.file, self.overrides)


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


def build(
    request: Request, progress: Callable[[str], None] = lambda _: None, teams: Sequence[str] = ()
) -> list[Report]:
    """The report that was asked for, then one for each of `teams`. They share one scan and a few kernels."""
    notebook = find_notebook(request.report)
    given = request.given
    every = [arguments_for(notebook, given), *(arguments_for(notebook, {**given, "team": team}) for team in teams)]
    with ExitStack() as stack:
        # Entered first and so left last: stopping the kernels is what frees its threads.
        pool = stack.enter_context(ThreadPoolExecutor(MOST_KERNELS))
        idle: SimpleQueue[Kernel] = SimpleQueue()
        snapshots = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="meterbook-")))
        for _ in range(max(1, min(len(teams), os.cpu_count() or 1, MOST_KERNELS))):
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="meterbook-")))
            idle.put(stack.enter_context(started_kernel(scratch, snapshots, notebook.needs_lines)))
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        # These load while the kernels start, not before.
        from meterbook.engine.buckets import located
        from meterbook.engine.inputs import scan_ahead
        from meterbook.publish.destination import Destination

        out = located(request.out) if request.out else None
        destinations = [Destination.of(out, notebook.name, request.overrides, a, n > 0) for n, a in enumerate(every)]
        for destination in destinations:
            destination.check(request.also)
        loading = pool.submit(import_module, "meterbook.publish.edition")
        scan_ahead(every[0].parameters, progress, notebook.needs_lines, snapshots)
        loading.result()
        from meterbook.publish.edition import Edition, make_edition

        def make(arguments: Arguments, destination: Destination, tell: Callable[[str], None]) -> Edition:
            kernel = idle.get()
            try:
                return make_edition(
                    notebook, arguments, kernel, destination.published(), request.timeout_s, request.also, tell
                )
            finally:
                idle.put(kernel)

        progress("Working out the findings")
        if teams:
            futures = [pool.submit(make, a, d, lambda _: None) for a, d in zip(every, destinations, strict=True)]
            editions = []
            for name, future in zip(["the company", *teams], futures, strict=True):
                progress(f"Building the report of {name}")
                editions.append(future.result())
        else:
            editions = [make(every[0], destinations[0], progress)]
    placed = zip(editions, destinations, strict=True)
    return [
        Report(where.place(edition.files, edition.summary), edition.summary, edition.files) for edition, where in placed
    ]

"""Verbs that build reports. Each imports its work when called, so that --help is instant."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from meterbook.cli.options import File, Heartbeat, Out, Overrides, Paths, ReportName, Timeout, names_in, progress
from meterbook.model.handover import CELL_TIMEOUT_S


def run(
    report: ReportName,
    paths: Paths = None,
    file: File = None,
    parameter: Overrides = None,
    out: Out = None,
    timeout: Timeout = CELL_TIMEOUT_S,
    also: Annotated[list[str] | None, typer.Option(metavar="FORMAT", help="Also write xlsx or pdf.")] = None,
    heartbeat: Heartbeat = False,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(metavar="KIND", help="Exit 1 on a finding of this kind; `alert` is any that asks for action."),
    ] = None,
) -> None:
    """Build a report from exports.

    Example: meterbook run monthly exports/ -p month=2026-11
    """
    from meterbook.model.findings import check_gates
    from meterbook.model.loading import parse_overrides
    from meterbook.publish.kernel import DEFAULT_ENVIRONMENT
    from meterbook.publish.plan import Request
    from meterbook.publish.report import build

    os.environ.update(DEFAULT_ENVIRONMENT | os.environ)  # Papermill loads the same libraries here.
    gates, formats = names_in(fail_on), names_in(also)
    check_gates(gates)
    if heartbeat:
        from meterbook.publish.mail import web

        web.check_heartbeat()
    request = Request(report, paths or [], file, parse_overrides(parameter or []), out, timeout_s=timeout, also=formats)
    with progress() as step:
        (built,) = build(request, step)
    print(built)
    if heartbeat:
        web.ping_heartbeat()
    if tripped := [f for f in built.summary["findings"] if f["kind"] in gates or ("alert" in gates and f["action"])]:
        print(*(f"Gate tripped: {finding['headline']}" for finding in tripped[:20]), sep="\n", file=sys.stderr)
        raise typer.Exit(1)


def demo(out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path("outputs/demo")) -> None:
    """Generate an example company's exports, and build every report from them."""
    from meterbook.publish.example import build_example

    with progress() as step:
        reports = build_example(out, step)
    print(*reports, sep="\n\n")
    print(f"\nThe exports are in {out / 'exports'}, and their parameters in {out / 'params.yaml'}.")


def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The notebook to create.")],
    source: Annotated[str, typer.Option("--from", metavar="REPORT", help="The report to copy.")] = "monthly",
) -> None:
    """Copy a report's notebook, as the start of your own analysis."""
    from meterbook.publish.notebooks import copy_notebook

    path = copy_notebook(source, name)
    print(f"Wrote {path}. Edit it in JupyterLab, then: meterbook run {path} PATH")

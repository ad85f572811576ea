"""The verb that mails reports."""

import sys
from typing import Annotated

import typer

from meterbook.cli.options import File, Heartbeat, Out, Overrides, Paths, ReportName, Timeout, progress
from meterbook.model.errors import InputError, MeterbookError
from meterbook.model.handover import CELL_TIMEOUT_S


def send(
    report: ReportName,
    paths: Paths = None,
    file: File = None,
    parameter: Overrides = None,
    out: Out = None,
    deliver: Annotated[bool, typer.Option("--deliver", help="Send. Without it, only drafts are written.")] = False,
    resend: Annotated[bool, typer.Option("--resend", help="Also to those who already have it.")] = False,
    correction: Annotated[
        bool, typer.Option("--correction", help="Send a marked correction to those whose figures have changed.")
    ] = False,
    allow_incomplete: Annotated[bool, typer.Option("--allow-incomplete", help="Send a provisional period.")] = False,
    new: Annotated[
        bool, typer.Option("--new", help="Tell each owner only what is new, in place of the report.")
    ] = False,
    heartbeat: Heartbeat = False,
    timeout: Timeout = CELL_TIMEOUT_S,
) -> None:
    """Build a report and each team's own, and draft or deliver their mail.

    Example: meterbook send monthly -f meterbook.yaml -p month=last --deliver
    """
    from meterbook.model.loading import parse_overrides
    from meterbook.publish.mail import notices, sending, web
    from meterbook.publish.plan import Request

    request = Request(report, paths or [], file, parse_overrides(parameter or []), out, timeout)
    mail = sending.mail_settings(request)
    options = sending.Options(deliver=deliver, resend=resend, allow_incomplete=allow_incomplete, correction=correction)

    def alarm(what: str, why: str) -> None:
        if deliver and (problem := sending.tell_operator(mail, report, what, why)):
            print(problem, file=sys.stderr)

    try:
        if new and correction:
            raise InputError("--correction is for reports, and --new sends none. Leave out one of them.")
        if heartbeat:
            web.check_heartbeat()
        with progress() as step:
            result = (notices.notify if new else sending.send)(request, mail, options, step)
        print(*result.lines, sep="\n")
        if result.problems:
            raise MeterbookError("\n".join([*result.problems, *result.outdated]))
    except Exception as error:
        alarm("failed", str(error))
        raise
    if result.held:
        print(result.held, file=sys.stderr)
        alarm("is held", result.held)
        raise typer.Exit(1)
    if result.outdated:
        news = "\n".join([*result.outdated, sending.HOW_TO_CORRECT])
        print(news, file=sys.stderr)
        alarm("has changed since it was sent", news)
        raise typer.Exit(1)
    if heartbeat and deliver:
        web.ping_heartbeat()

"""The command line: thin verbs over the Python API."""

import signal
import sys

import typer

from meterbook.cli import collect, costs, impact, record, reports, send, sql, starting
from meterbook.model.errors import MeterbookError
from meterbook.version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for verb in (
    reports.demo,
    reports.run,
    costs.costs,
    send.send,
    starting.check,
    starting.init,
    reports.new,
    starting.schema,
    record.record,
    impact.impact,
    collect.collect,
    sql.sql,
):
    app.command()(verb)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"meterbook {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    """FinOps reports for data platforms, from billing, warehouse and orchestrator exports.

    Exit status: 0 done, 1 a requested gate tripped, 2 bad input or parameters, 3 other failure.
    """


def main() -> None:
    # A scheduler's SIGTERM must stop the kernel as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="meterbook")
    except MeterbookError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except Exception as error:  # Python's own status for a crash, 1, would read as a tripped gate.
        _fail(f"Unexpected {type(error).__name__}: {error}")


def _fail(message: str, status: int = MeterbookError.exit_status) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)

"""The command line: thin verbs over the Python API."""

import gc
import signal
import sys

import typer

from meterbook.cli import collect, impact, record, reports, send, sql, starting
from meterbook.model.errors import MeterbookError
from meterbook.version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for verb in (
    reports.demo,
    reports.run,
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
    # Start-up is mostly imports, which leave no garbage to look for.
    gc.set_threshold(700_000)
    try:
        app(prog_name="meterbook")
    except MeterbookError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        _fail(
            f"{error.filename}: {error.strerror}." if error.filename else str(error),
            MeterbookError.exit_status,
        )
    except Exception as error:  # Python's own status for a crash, 1, would read as a tripped gate.
        _fail(f"Unexpected {type(error).__name__}: {error}", MeterbookError.exit_status)
    finally:
        gc.freeze()  # Nor does the exit need to look for any.


def _fail(message: str, status: int) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)

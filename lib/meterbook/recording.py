"""The recorder of one run of a job, as a line of the plain runs format."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from threading import Event, Thread

import psutil
from filelock import FileLock

from meterbook.model.errors import InputError

DEFAULT_FILE = "runs.jsonl"
COUNTS_VARIABLE = "METERBOOK_COUNTS"
COUNTS = ("rows_in", "rows_out", "nodes", "node_hours", "cost")
CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")
SAMPLE_SECONDS = 0.2
MB = 2**20
NOT_STARTED = 127


@dataclass(slots=True)
class Run:
    """One run, on which a job sets what it knows of itself. The times, status and peak memory are filled in."""

    rows_in: float | None = None
    rows_out: float | None = None
    nodes: float | None = None
    node_hours: float | None = None
    cost: float | None = None
    memory_limit_mb: float | None = None
    peak_rss_mb: float | None = None
    scheduled_at: datetime | str | None = None
    status: str = "success"


@contextmanager
def record(pipeline: str, to: str | os.PathLike[str] = DEFAULT_FILE, *, own_process: bool = True) -> Iterator[Run]:
    """Append one record when the block ends. An exception marks the run as failed, and goes on."""
    if not pipeline.strip():
        raise InputError("The pipeline's name is empty. Give one, such as gold_daily.")
    if Path(to).suffix.lower() not in (".jsonl", ".ndjson"):
        raise InputError(f"{to}: runs are recorded as JSON lines. Name a file that ends in .jsonl.")
    run, started, done = Run(), datetime.now(UTC), Event()
    sampler = Thread(target=_watch_memory, args=(run, done, own_process), daemon=True)
    sampler.start()
    try:
        yield run
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            run.status = "failed"
        raise
    finally:
        finished = datetime.now(UTC)
        done.set()
        sampler.join()
        with suppress(OSError, ValueError):
            run.memory_limit_mb = run.memory_limit_mb or int(CGROUP_LIMIT.read_text()) / MB
        times = {"started_at": started, "finished_at": finished, "duration_s": (finished - started).total_seconds()}
        _append(Path(to), {"pipeline": pipeline, "run_id": uuid.uuid4().hex, **times, **asdict(run)})


def _watch_memory(run: Run, done: Event, own_process: bool) -> None:
    """Keep the run's peak memory up to date, with a last sample once it is done."""
    process = psutil.Process()
    while True:
        is_last, size_bytes = done.is_set(), 0
        children = process.children(recursive=True)
        for member in [process, *children] if own_process else children:
            with suppress(psutil.Error):
                size_bytes += member.memory_info().rss
        _note_memory(run, size_bytes)
        if is_last:
            return
        done.wait(SAMPLE_SECONDS)


def _note_memory(run: Run, size_bytes: int) -> None:
    run.peak_rss_mb = max(run.peak_rss_mb or 0, round(size_bytes / MB, 1)) or None


def _append(path: Path, values: dict[str, object]) -> None:
    """Append one line to the file. A failure is only reported, since it must not fail the job."""
    line = json.dumps({name: value for name, value in values.items() if value is not None}, default=str) + "\n"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")), path.open("a+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            content = (b"" if file.read(1) in (b"", b"\n") else b"\n") + line.encode()
            if file.write(content) < len(content):
                file.truncate(size)
                raise OSError("the disk is full")
    except OSError as error:
        print(f"meterbook: the run was not recorded in {path}: {error}", file=sys.stderr)


def record_command(pipeline: str, to: Path, command: Sequence[str], known: Run) -> int:
    """Run the command and give its exit status, as a shell would."""
    with record(pipeline, to, own_process=False) as run, tempfile.NamedTemporaryFile("r", errors="replace") as counts:
        for name in (*COUNTS, "memory_limit_mb", "scheduled_at"):
            setattr(run, name, getattr(known, name))
        try:
            job = subprocess.Popen(command, env={**os.environ, COUNTS_VARIABLE: counts.name})
        except OSError as error:
            print(f"meterbook: {command[0]}: {error.strerror}", file=sys.stderr)
            run.status = "failed"
            return NOT_STARTED
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda received, _: job.send_signal(received))
        _, outcome, usage = os.wait4(job.pid, 0)
        job.returncode = status = os.waitstatus_to_exitcode(outcome)
        # The kernel knows the largest single process even if it peaked between two samples.
        _note_memory(run, usage.ru_maxrss if sys.platform == "darwin" else usage.ru_maxrss * 1024)
        run.status = "failed" if status else "success"
        for name, _, value in (line.strip().partition("=") for line in counts if line.strip()):
            if name in COUNTS and value.replace(".", "", 1).isdecimal():
                setattr(run, name, float(value))
            else:
                print(f"meterbook: ignored {name}={value}; write one of {', '.join(COUNTS)}=NUMBER", file=sys.stderr)
    return status if status >= 0 else 128 - status

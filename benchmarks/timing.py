"""Wall time and peak memory of a command with all of its children."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

import psutil

HERE = Path(__file__).parent
WORK = HERE.parent / "outputs" / "benchmarks"
Command = list[str | Path]


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.megabytes:,.0f} MB"


def measure(*commands: Command, cache: Path | None = None) -> Cost:
    """Run the commands in turn. Without a `cache`, Meterbook starts with an empty one."""
    peak_bytes = 0
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile() as log:
        environment = {**os.environ, "METERBOOK_CACHE": str(cache or empty)}
        start = time.perf_counter()
        for command in commands:
            process = subprocess.Popen(list(map(str, command)), env=environment, stdout=log, stderr=subprocess.STDOUT)
            # Only a wait with no time limit returns the moment that the process ends.
            (waiter := Thread(target=process.wait)).start()
            while waiter.is_alive():
                with suppress(psutil.Error):
                    parent = psutil.Process(process.pid)
                    family = [parent, *parent.children(recursive=True)]
                    peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in family))
                waiter.join(0.1)
            if process.returncode:
                log.seek(0)
                sys.exit(log.read().decode())
        return Cost(time.perf_counter() - start, peak_bytes / 1e6)


def side_by_side(
    contenders: dict[str, Callable[[], Cost]], rounds: int = int(os.environ.get("ROUNDS", 3))
) -> dict[str, Cost]:
    """Median time and highest peak. Contenders take turns, so that they meet the same machine."""
    results = [{name: run() for name, run in contenders.items()} for _ in range(rounds)]
    return {
        name: Cost(statistics.median(r[name].seconds for r in results), max(r[name].megabytes for r in results))
        for name in contenders
    }


def verb(*arguments: str | Path) -> Command:
    return [sys.executable, "-m", "meterbook", *arguments]


def meterbook(report: str, *arguments: str | Path) -> Command:
    return verb("run", report, *arguments, "--out", WORK / report)


def stock(notebook: Path, parameters: str) -> tuple[Command, Command]:
    """A notebook under papermill and nbconvert as they come. `parameters` is YAML."""
    executed = WORK / notebook.name
    return (
        [sys.executable, "-m", "papermill", notebook, executed, "-y", parameters],
        [sys.executable, "-m", "nbconvert", "--to", "html", "--no-input", executed],
    )

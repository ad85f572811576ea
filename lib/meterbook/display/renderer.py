"""Vega-Lite as SVG, in a process of its own. vl-convert holds Python's lock, so a thread could overlap nothing."""

import atexit
import json
import os
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from meterbook.model.errors import MeterbookError

PROGRAM = Path(__file__).with_name("render_charts.py")


class Renderer:
    """A process that draws charts in turn. It ends when its input does, and so with this one, however that ends."""

    def __init__(self) -> None:
        self.queue = ThreadPoolExecutor(1)
        # In a session of its own, it outlasts a Ctrl-C that only interrupts a notebook's cell.
        self.process = subprocess.Popen(
            [sys.executable, "-P", PROGRAM], stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        atexit.register(self.process.kill)

    def draw(self, specification: dict[str, Any]) -> Future[str]:
        return self.queue.submit(self._ask, json.dumps(specification))

    def _ask(self, line: str) -> str:
        assert self.process.stdin and self.process.stdout
        try:
            self.process.stdin.write(f"{line}\n".encode())
            self.process.stdin.flush()
            answer = json.loads(self.process.stdout.readline())
        except (OSError, ValueError):
            renderer.cache_clear()
            raise MeterbookError("The chart renderer stopped. Is memory short?") from None
        if "error" in answer:
            raise ValueError(answer["error"])
        return answer["svg"]


@cache
def renderer() -> Renderer:
    return Renderer()


if hasattr(os, "register_at_fork"):  # A forked child has the pipes, but not the thread that works them.
    os.register_at_fork(after_in_child=renderer.cache_clear)

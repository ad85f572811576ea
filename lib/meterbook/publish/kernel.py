"""This interpreter's own kernel, started early so that it warms up while the inputs are scanned."""

import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty
from typing import Any

from jupyter_client.asynchronous import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import KernelManager

from meterbook.model import handover
from meterbook.model.secrets import SECRET_PREFIXES

MAX_SOCKET_PATH = 90
COMMAND = [
    sys.executable,
    "-P",
    "-c",
    # Start-up is mostly imports, which leave no garbage to look for.
    "import gc; gc.disable(); from ipykernel.kernelapp import launch_new_instance as go; go()",
    "--f={connection_file}",
    "--HistoryManager.enabled=False",
    "--IPKernelApp.exec_lines="
    "exec('import gc, meterbook.opening; gc.freeze(); gc.set_threshold(200_000); gc.enable()', {})",
]


class ThisInterpreter(KernelSpecManager):
    """A user's own `python3` kernel may belong to another environment."""

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        return KernelSpec(argv=COMMAND, language="python", display_name="Python 3")


class Client(AsyncKernelClient):
    """Only the asynchronous client notices a dead or stuck kernel."""

    async def wait_for_ready(self, timeout: float | None = None) -> None:
        """The base class then waits 0.2 s for stray messages, which nbclient passes over anyway."""
        deadline = time.monotonic() + (timeout or math.inf)
        while await self.is_alive() and time.monotonic() < deadline:
            self.kernel_info()
            with suppress(Empty):
                await self.shell_channel.get_msg(timeout=1)
                await self.iopub_channel.get_msg(timeout=0.2)  # Until it hears one, it could miss a cell's output.
                return
        raise RuntimeError("it did not start")


class Kernel(KernelManager):
    """One that can run several notebooks in turn."""

    folder: Path
    last_client: Any = None

    def client(self, **options: Any) -> Any:
        # nbclient leaves its channels open on a kernel that it does not own.
        if self.last_client:
            self.last_client.stop_channels()
        self.last_client = super().client(**options)
        return self.last_client


@contextmanager
def started_kernel(folder: Path, snapshots: Path, keeps_lines: bool) -> Iterator[Kernel]:
    """`folder` holds the kernel's sockets, temporary files and log, so nothing outlives it."""
    manager = Kernel(
        kernel_name="python3",
        kernel_spec_manager=ThisInterpreter(),
        client_factory=Client,
        connection_file=str(folder / "kernel.json"),
    )
    manager.folder = folder
    # Parallel kernels race for TCP ports.
    if os.name == "posix" and len(os.fsencode(folder)) < MAX_SOCKET_PATH:
        manager.transport, manager.ip = "ipc", str(folder / "socket")
    private = {handover.FOLDER_VARIABLE: str(folder), "IPYTHONDIR": str(folder), "TMPDIR": str(folder)}
    private |= {handover.LINES_VARIABLE: str(int(keeps_lines)), handover.SNAPSHOTS_VARIABLE: str(snapshots)}
    public = {name: value for name, value in os.environ.items() if not name.startswith(SECRET_PREFIXES)}
    with (folder / "kernel.log").open("wb") as log:
        try:
            manager.start_kernel(env=public | private, stdout=log, stderr=subprocess.STDOUT)
            yield manager
        finally:
            if manager.last_client:
                manager.last_client.stop_channels()
            if manager.has_kernel:
                # The manager looks only every 0.1 s whether the kernel has gone.
                manager.signal_kernel(signal.SIGKILL if os.name == "posix" else signal.SIGTERM)
                manager.provisioner.process.wait()  # type: ignore[union-attr]
                manager.shutdown_kernel(now=True)

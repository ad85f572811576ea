"""A kernel of this interpreter, started early so that it loads Meterbook while the inputs are scanned."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import KernelManager

from meterbook.model import handover
from meterbook.model.secrets import SECRET_PREFIXES
from meterbook.publish.scratch import scratch_folder

MAX_SOCKET_PATH = 90
COMMAND = [
    *(sys.executable, "-P", "-m", "ipykernel_launcher", "--f={connection_file}"),
    "--HistoryManager.enabled=False",
    "--IPKernelApp.exec_lines=import meterbook.opening",
]
# Arrow's own pool keeps the memory that it has freed. Our matrices are small, and idle BLAS threads take a core.
DEFAULT_ENVIRONMENT = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"}


class ThisInterpreter(KernelSpecManager):
    """The one kind of kernel that is used. A user's own `python3` kernel may belong to another environment."""

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        return KernelSpec(argv=COMMAND, language="python", display_name="Python 3")


class Kernel(KernelManager):
    """A kernel that runs notebooks in turn. `folder` holds its sockets, temporary files and log.

    It keeps its last client, since nbclient does not close the client of a kernel that it was lent.
    """

    folder: Path
    last_client: Any = None

    def client(self, **options: Any) -> Any:
        self.last_client = super().client(**options)
        return self.last_client


@contextmanager
def started_kernel(snapshots: Path, keeps_lines: bool) -> Iterator[Kernel]:
    """A kernel that is given no secret, and of which nothing is left afterwards."""
    with scratch_folder() as folder, (folder / "kernel.log").open("wb") as log:
        kernel = Kernel(
            kernel_spec_manager=ThisInterpreter(),
            # Only the asynchronous client notices a dead or stuck kernel.
            client_class="jupyter_client.asynchronous.AsyncKernelClient",
            connection_file=str(folder / "kernel.json"),
        )
        kernel.folder = folder
        # Parallel kernels race for TCP ports.
        if os.name == "posix" and len(os.fsencode(folder)) < MAX_SOCKET_PATH:
            kernel.transport, kernel.ip = "ipc", str(folder / "socket")
        private = {handover.FOLDER_VARIABLE: str(folder), "IPYTHONDIR": str(folder), "TMPDIR": str(folder)}
        private |= {handover.LINES_VARIABLE: str(int(keeps_lines)), handover.SNAPSHOTS_VARIABLE: str(snapshots)}
        public = {name: value for name, value in os.environ.items() if not name.startswith(SECRET_PREFIXES)}
        try:
            kernel.start_kernel(env=DEFAULT_ENVIRONMENT | public | private, stdout=log, stderr=subprocess.STDOUT)
            yield kernel
        finally:
            if kernel.has_kernel:
                kernel.shutdown_kernel(now=True)

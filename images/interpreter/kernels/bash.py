"""A Jupyter kernel for bash."""

import os
import sys
import time
from typing import Any

from .lean import import_ipykernel
from .shell import Shell

# How long the kernel waits for its last output to be sent, before it exits along with its shell.
LINGER_SECS = 0.2


def emit(stream: str, text: str) -> None:
    print(text, end="", file=getattr(sys, stream), flush=True)


def main() -> None:
    import_ipykernel()
    from ipykernel.kernelapp import IPKernelApp
    from ipykernel.kernelbase import Kernel

    shell = Shell()

    class BashKernel(Kernel):  # type: ignore[misc]
        implementation = "space-bash"
        implementation_version = "1"
        banner = ""
        language_info = {"name": "bash"}  # noqa: RUF012

        def pre_handler_hook(self) -> None:
            """Keeps SIGINT ignored. The shell is in our process group, and receives it directly."""

        def post_handler_hook(self) -> None:
            pass

        def do_execute(self, code: str, silent: bool, *_: Any, **__: Any) -> dict[str, Any]:
            streams: Any = (sys.stdout, sys.stderr)
            for stream in streams:
                stream.set_parent(self.get_parent())
            status = shell.run(code, emit)
            if not shell.alive:
                time.sleep(LINGER_SECS)
                os._exit(status)
            if status == 0:
                return {"status": "ok", "execution_count": self.execution_count}
            error = {"ename": "ExitStatus", "evalue": str(status), "traceback": []}
            self.send_response(self.iopub_socket, "error", error)
            return {"status": "error", "execution_count": self.execution_count, **error}

    IPKernelApp.launch_instance(kernel_class=BashKernel)


main()

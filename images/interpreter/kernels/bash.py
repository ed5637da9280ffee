"""Starts bash_kernel, changed to read each cell from a file.

Typed into a terminal, a cell would lose its tabs and the ends of long lines, and could be read as
input by its own commands.
"""

import tempfile
from typing import Any

from .lean import import_ipykernel


def main() -> None:
    import_ipykernel()
    from bash_kernel.kernel import BashKernel
    from ipykernel.kernelapp import IPKernelApp

    class FileKernel(BashKernel):  # type: ignore[misc]
        def do_execute(self, code: str, silent: bool, *_: Any, **__: Any) -> Any:
            # pexpect waits before each line, for the sake of password prompts.
            self.bashwrapper.child.delaybeforesend = None
            with tempfile.NamedTemporaryFile("w", dir="/tmp", prefix="cell-") as cell:
                cell.write(code)
                cell.flush()
                return super().do_execute(f". {cell.name} </dev/null", silent)

    IPKernelApp.launch_instance(kernel_class=FileKernel)


main()

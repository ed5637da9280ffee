"""Starts IPython's kernel, with E2B's rich results."""

from . import housekeeping  # noqa: F401  The service calls it through sys.modules.
from .lean import import_ipykernel


def main() -> None:
    import_ipykernel()
    from ipykernel.kernelapp import IPKernelApp
    from traitlets.config import Config

    from . import results

    config = Config()
    # IPython's history database would add an open file and a thread to every snapshot.
    config.HistoryManager.enabled = False
    config.InteractiveShell.colors = "nocolor"
    config.PlainTextFormatter.max_seq_length = 0
    app = IPKernelApp.instance(config=config)
    app.initialize()
    # Remove the queue's limit. At the limit the socket would drop messages, even the one that marks
    # the end of a cell.
    app.iopub_thread.socket.sndhwm = 0
    results.install(app.shell)
    app.start()


main()

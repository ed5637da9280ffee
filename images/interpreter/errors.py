class ServiceError(Exception):
    """A failure that the client sees as an HTTP status and one line of plain text."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class KernelDiedError(Exception):
    """The kernel's process has ended. The message says how."""

"""All the limits of the interpreter service."""

REQUEST_BYTES = 16 << 20
CONTEXTS = 32
# Cells that one context may have queued, including the running cell.
QUEUED_EXECUTIONS = 64
# For each execution: output that its client has not read yet.
UNREAD_BYTES = 64 << 20
# For each kernel: messages that the service has not read yet.
UNREAD_MESSAGES = 10_000
# How many of a kernel's messages the service reads before it yields to the event loop.
MESSAGES_IN_A_ROW = 32
# The end of a kernel's standard error, kept to explain a failed start.
DIAGNOSTIC_BYTES = 2048

START_SECS = 50
# The interval between keep-alives. The Python SDK's timeout measures silence, so more frequent
# keep-alives would stop it from firing.
KEEPALIVE_SECS = 5
# How long to wait after each interrupt. A kernel that outlasts them all is restarted.
INTERRUPT_WAITS_SECS = (1, 2, 4, 8, 15)

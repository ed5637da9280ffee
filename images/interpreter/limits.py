"""Every bound of the service."""

REQUEST_BYTES = 16 << 20
CONTEXTS = 32
# For each context, the running one included.
QUEUED_EXECUTIONS = 64
# For each execution: output that its client has not read yet.
UNREAD_BYTES = 64 << 20
# For each kernel: messages that the service has not read yet.
UNREAD_MESSAGES = 10_000
# How many of them it reads before it attends to anything else.
MESSAGES_IN_A_ROW = 32
# The end of a kernel's standard error, kept to explain a failed start.
DIAGNOSTIC_BYTES = 2048

START_SECS = 50
# A shorter time would defeat the Python SDK's timeout, which measures silence.
KEEPALIVE_SECS = 5
# How long to wait after each interrupt. A kernel that outlasts them all is restarted.
INTERRUPT_WAITS_SECS = (1, 2, 4, 8, 15)

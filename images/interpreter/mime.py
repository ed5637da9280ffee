"""The MIME types that have a field of their own in a result."""

CHART = "application/vnd.space.chart+json"
TABLE = "application/vnd.space.table+json"

FIELDS = {
    "text/plain": "text",
    "text/html": "html",
    "text/markdown": "markdown",
    "text/latex": "latex",
    "image/svg+xml": "svg",
    "image/png": "png",
    "image/jpeg": "jpeg",
    "application/pdf": "pdf",
    "application/javascript": "javascript",
    "application/json": "json",
    CHART: "chart",
    TABLE: "data",
}

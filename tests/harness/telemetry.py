"""A server's metrics, and a collector for its traces."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import until


def samples(client):
    """Scrapes /metrics, and gives each sample as (name, labels, value)."""
    reply = client.get("/metrics")
    assert reply.status == 200, reply.body
    lines = re.findall(r"^(\w+)(?:\{(.*)\})? (\S+)$", reply.body.decode(), re.M)
    return [
        (name, dict(re.findall(r'(\w+)="([^"]*)"', labels)), float(value))
        for name, labels, value in lines
    ]


def total(client, name, **wanted):
    return sum(
        value
        for seen, labels, value in samples(client)
        if seen == name and wanted.items() <= labels.items()
    )


class Collector(ThreadingHTTPServer):
    """A trace collector on loopback, which accepts OTLP as JSON."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.spans, self.status = [], 200
        threading.Thread(target=self.serve_forever, daemon=True).start()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            batch = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if self.path == "/v1/traces" and self.server.status == 200:
                for resource in batch["resourceSpans"]:
                    for scope in resource["scopeSpans"]:
                        self.server.spans += scope["spans"]
            self.send_response(self.server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    def trace(self, trace_id, *names):
        """Waits for the named spans of a trace, and returns the trace's spans by name."""

        def complete():
            found = {span["name"]: span for span in self.spans if span["traceId"] == trace_id}
            return found if found.keys() >= set(names) else None

        return until(complete, f"the spans {names}")

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

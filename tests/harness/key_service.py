"""A mock of AWS's services that give out a role's keys. The keys are a real MinIO session's."""

import http.server
import json
import threading
from urllib.parse import parse_qsl


class KeyService(http.server.ThreadingHTTPServer):
    """A context manager. It answers a GET as a container's endpoint does, and a POST as STS does.

    Each request takes the first of `queued`, or else a new session. `forms` has STS's requests.
    """

    def __init__(self, minio, host="127.0.0.1"):
        super().__init__((host, 0), Handler)
        self.minio, self.queued, self.forms = minio, [], []
        self.url = f"http://{host}:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def next_keys(self):
        return self.queued.pop(0) if self.queued else self.minio.new_session()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        keys = self.server.next_keys()
        self.answer(json.dumps(keys | {"Token": keys["SessionToken"]}))

    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.forms.append(dict(parse_qsl(form)))
        fields = (f"<{name}>{value}</{name}>" for name, value in self.server.next_keys().items())
        self.answer(f"<Credentials>{''.join(fields)}</Credentials>")

    def answer(self, text):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass

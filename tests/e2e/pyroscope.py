"""A strict stand-in for Pyroscope's /ingest, since no package of the real server can be installed.

It enforces the server's documented rules and default limits, and notes each breach in `faults`.
"""

import dataclasses
import gzip
import http.server
import re
import ssl
import threading
import time
import urllib.parse

from harness import Profile
from web import profile_of

BURST_BYTES = 2_000_000
MOST_SAMPLES = 16_000
MOST_LABELS = 30


@dataclasses.dataclass
class Upload:
    service: str
    labels: dict
    headers: dict
    profile: Profile


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        server = self.server
        server.attempts += 1
        status = server.status
        server.responsive.wait()
        text = f"you sent {self.headers['Authorization']}"
        try:
            if status == 200:
                server.uploads.append(self.check(body))
        except Exception as fault:
            server.faults.append(repr(fault))
            status = 422
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def check(self, body):
        url = urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query, strict_parsing=True, errors="strict"))
        assert url.path == "/ingest" and query["format"] == "pprof"
        assert time.time() - 3600 < int(query["from"]) <= int(query["until"]) < time.time() + 600
        service, pairs = re.fullmatch(r"([\w./-]+)\{([^}]*)\}", query["name"], re.A).groups()
        labels = dict(pair.split("=", 1) for pair in pairs.split(","))
        assert len(labels) <= MOST_LABELS
        assert all(re.fullmatch(r"[\w.]+", key, re.A) for key in labels)
        assert len(gzip.decompress(body)) <= BURST_BYTES
        profile = profile_of(self.server.stage, body)
        assert profile.types == ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"]
        assert "PeriodType: space bytes" in profile.text
        assert len(profile.samples) <= MOST_SAMPLES
        assert all(value >= 0 for sample in profile.samples for value in sample.values.values())
        return Upload(service, labels, dict(self.headers), profile)

    def log_message(self, *arguments):
        pass


class Pyroscope(http.server.ThreadingHTTPServer):
    """Answers with `status`, and not at all while `responsive` is clear."""

    def __init__(self, stage, port=0, certificate=None):
        super().__init__(("127.0.0.1", port), Handler)
        self.stage, self.status, self.attempts, self.uploads, self.faults = stage, 200, 0, [], []
        self.responsive = threading.Event()
        self.responsive.set()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        stage.callback(self.finish)

    def handle_error(self, request, address):
        """A collector that is killed hangs up in the middle."""

    def allocated(self, function):
        assert not self.faults
        return sum(upload.profile.total(function, "alloc_space") for upload in self.uploads)

    def finish(self):
        self.responsive.set()
        self.shutdown()
        self.server_close()

"""A collector that serves HTTP, and a client for it."""

import http.client
import re
import socket

from harness import Profile


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Site:
    def __init__(self, stage, *flags, address="0", **options):
        self.stage = stage
        self.collector = stage.collector("--http", address, *flags, **options)
        self.port = int(re.search(r"serving on http://\S+:(\d+)/", self.log())[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def log(self):
        return self.collector.log.read_text()

    def connect(self):
        return self.stage.enter_context(socket.create_connection(("127.0.0.1", self.port), 60))

    def request(self, path, method="GET", body=None, **headers):
        """The response, with its body in `data`."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            response.data = response.read()
            return response
        finally:
            connection.close()

    def profile(self, page):
        response = self.request(f"/debug/pprof/{page}")
        assert response.status == 200, response.data
        assert response.headers["Content-Type"] == "application/octet-stream"
        return profile_of(self.stage, response.data)

    def metrics(self):
        lines = self.request("/metrics").data.decode().splitlines()
        pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name.removeprefix("heapprof_"): float(value) for name, value in pairs}


def profile_of(stage, data):
    path = stage.folder / f"received{next(stage.numbers)}.pb.gz"
    path.write_bytes(data)
    return Profile(path)

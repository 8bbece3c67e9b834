"""A small web shop under steady load, for `tools/setup demo`. It has a price table, a cache of
pages, and one leak. With --fixed it has no leak."""

import argparse
import functools
import http.client
import http.server
import json
import random
import threading
import time

PRODUCTS = 100_000

prices: dict[int, dict[str, object]] = {}
open_sessions: dict[int, list[dict[str, object]]] = {}


def load_prices() -> None:
    for number in range(PRODUCTS):
        prices[number] = {"name": f"product {number}", "cents": 100 + number % 9900}


@functools.lru_cache(maxsize=100)
def render_page(first: int) -> bytes:
    return json.dumps([prices[number] for number in range(first, first + 100)]).encode()


def open_session(visitor: int, page: bytes) -> None:
    open_sessions[visitor] = json.loads(page)  # the leak, unless close_session is called


def close_session(visitor: int) -> None:
    del open_sessions[visitor]


class Shop(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        visitor, first = map(int, self.path.strip("/").split("/"))
        page = render_page(first)
        open_session(visitor, page)
        if options.fixed:
            close_session(visitor)
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)


def visit(port: int) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    start = time.monotonic()
    for visitor in range(int(options.seconds * 250)):
        connection.request("GET", f"/{visitor}/{random.randrange(PRODUCTS - 100)}")
        connection.getresponse().read()
        time.sleep(max(0, start + visitor / 250 - time.monotonic()))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--fixed", action="store_true")
parser.add_argument("--seconds", type=float, default=6)
options = parser.parse_args()
load_prices()
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Shop)
threading.Thread(target=server.serve_forever, daemon=True).start()
visit(server.server_port)

"""--http: pprof, Prometheus and the live report, and who may ask for them."""

import base64
import collections
import concurrent.futures
import contextlib
import json
import os
import re
import select
import shutil
import subprocess
import time
import urllib.request

import pytest

from harness import execute, heapprof, pprof_tool, wait_until
from live import Puppet, needs_root, sites
from web import Site, free_port


def counters(profile):
    """Allocated bytes, keyed as Alloy keys them."""
    totals = collections.Counter()
    for sample in profile.samples:
        addresses = tuple(frame.address for frame in sample.frames)
        totals[addresses, frozenset(sample.labels.items())] += sample.values["alloc_space"]
    return totals


def named_puppet(stage, name):
    link = os.path.join(os.fsencode(stage.folder), name)
    os.link(stage.program, link)
    return Puppet(stage, [os.fsdecode(link)], env={
        "LD_PRELOAD": stage.library, "HEAPPROF_SOCKET": stage.socket, "HEAPPROF_INTERVAL": 1})


def test_pprof_fetches_the_live_heap_from_run(stage):
    host = stage.run_puppet("-i", "1", "--http", "0")
    url = re.search(r"http://127\.0\.0\.1:\d+", host.process.stderr.readline())[0]
    host.do("keep a 100 1000", "keep b 7 4096", "keep c 5 512", "free c")
    top = execute(pprof_tool(), "-top", "-unit=B", f"{url}/debug/pprof/heap",
                  env={"PPROF_TMPDIR": stage.folder}).stdout
    assert "Type: inuse_space" in top
    assert re.findall(r"^ *(\d+)B .* (site_\w)", top, re.M) == [
        ("100000", "site_a"), ("28672", "site_b")]
    with open("/proc/net/tcp") as table:
        tcp_sockets = {f"socket:[{line.split()[9]}]" for line in table}
    assert not tcp_sockets & {os.readlink(entry) for entry in os.scandir(f"/proc/{host.pid}/fd")}
    host.finish()


def test_pid_selects_one_process(stage):
    site = Site(stage)
    first, second = stage.puppet(), stage.puppet()
    first.do("keep a 10 1000")
    second.do("keep b 10 2000")
    assert sites(site.profile("heap")) == [10000, 20000, 0]
    assert sites(site.profile(f"heap?gc=1&pid={second.pid}")) == [0, 20000, 0]
    second.finish()
    wait_until(lambda: site.request(f"/debug/pprof/heap?pid={second.pid}").status == 404, "404")
    assert sites(site.profile("heap")) == [10000, 0, 0]


def test_allocation_counters_never_fall(stage):
    site = Site(stage)
    seen = collections.Counter()
    for _ in range(2):
        host = stage.puppet()
        for step in (lambda: host.do("keep a 10 1000", "churn 50"), lambda: host.do("free a"),
                     lambda: host.do("fork", "keep b 3 64", "exit"), host.finish):
            step()
            profile = site.profile("allocs")
            now = counters(profile)
            assert all(now[key] >= seen[key] for key in seen)
            assert all(all(addresses) for addresses, _ in now)
            seen = now
    assert "alloc_space/bytes[dflt]" in profile.text
    for page in (profile, site.profile("heap")):
        assert [page.total(name, "alloc_space") for name in ("site_a", "site_b", "churn")] == [
            20000, 384, 100000]


def test_seconds_gives_the_difference(stage):
    site = Site(stage)
    host = stage.puppet()
    host.do("keep a 10 1000", "keep c 1 800")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        # The span has no visible start, so change the heap all through it, in steps that show.
        difference = pool.submit(site.profile, "heap?seconds=1")
        while not difference.done():
            host.do("keep b 1 1000")
            time.sleep(0.01)
    profile = difference.result()
    assert 0 < profile.total("site_b") == profile.total("site_b", "alloc_space")
    assert profile.total("site_b") < site.profile("heap").total("site_b")
    assert not profile.under("site_c")
    assert float(re.search(r"Duration: (\d+(\.\d+)?)", profile.text)[1]) >= 1


@pytest.mark.parametrize("path, status", [
    ("/debug/pprof/heap?seconds=0", 400), ("/debug/pprof/heap?seconds=1.5", 400),
    ("/debug/pprof/heap?seconds=-1", 400), ("/debug/pprof/heap?seconds=99999999999999999999", 400),
    ("/debug/pprof/heap?seconds=1&debug=1", 400), ("/debug/pprof/heap?pid=x", 400),
    ("/debug/pprof/heap?pid=1", 404), ("/debug/pprof/goroutine", 404),
])
def test_bad_questions_are_explained(stage, path, status):
    response = Site(stage).request(path)
    assert response.status == status
    assert response.headers["X-Go-Pprof"] == "1" and response.data.endswith(b".\n")


def test_the_front_page_is_the_live_report(stage):
    site = Site(stage)
    assert site.request("/").status == 200
    host = stage.puppet()
    host.do("keep b 10 1000")
    page = site.request("/")
    assert page.headers["Content-Type"].startswith("text/html")
    assert b"heapprof-report" in page.data and b"site_b" in page.data


def test_metrics_are_valid_and_bounded_whatever_the_names(stage):
    site = Site(stage)
    named_puppet(stage, b'a"b\\c\n\xff{').do("keep a 1 70000")
    for number in range(104):
        named_puppet(stage, b"p%d" % number).do(f"keep a 1 {1000 + number}")
    text = site.request("/metrics").data
    subprocess.run(["promtool", "check", "metrics"], input=text, check=True)
    metrics = site.metrics()
    by_name = {name: value for name, value in metrics.items() if "process_live_bytes" in name}
    assert len(by_name) == 101 and metrics['process_instances{process="(other)"}'] == 5
    assert by_name[r'process_live_bytes{process="a\"b\\c\\x0a\\xff{"}'] == 70000
    assert sum(by_name.values()) == metrics["live_bytes"] == 70000 + sum(range(1000, 1104))
    assert metrics["processes"] == 105 and metrics["lost_events_total"] == 0


def test_prometheus_scrapes_with_a_token(stage):
    token = stage.folder / "token"
    token.write_text("sesame\n")
    site, port = Site(stage, "--http-token-file", token), free_port()
    (stage.folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [{
        "job_name": "heapprof", "scrape_interval": "500ms",
        "authorization": {"credentials_file": str(token)},
        "static_configs": [{"targets": [f"127.0.0.1:{site.port}"]}]}]}))
    stage.puppet().do("keep a 12 1000")
    stage.start("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                f"--web.listen-address=127.0.0.1:{port}", stderr=subprocess.DEVNULL)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def stored():
        query = f"http://127.0.0.1:{port}/api/v1/query?query=heapprof_process_live_bytes"
        with contextlib.suppress(OSError), opener.open(query, timeout=10) as reply:
            return json.load(reply)["data"]["result"]

    series, = wait_until(stored, "a scrape", timeout=90)
    assert (series["metric"]["process"], series["value"][1]) == ("puppet", "12000")


def test_loopback_refuses_foreign_host_headers(stage):
    site = Site(stage)
    assert "serving on http://127.0.0.1:" in site.log()
    for host in ("localhost", f"LOCALHOST:{site.port}", "127.0.0.1:9", "[::1]:9"):
        assert site.request("/metrics", Host=host).status == 200, host
    for host in ("evil.example", "localhost.evil.example", "127.0.0.1.evil.example:80",
                 "localhost:80@evil.example", "[::1].evil.example", "0.0.0.0"):
        assert site.request("/metrics", Host=host).status == 403, host


def test_the_token_guards_every_page(stage):
    token = stage.folder / "token"
    token.write_bytes(b"\xef\xbb\xbfsesame\r\n")
    site = Site(stage, "--http-token-file", token)
    for path in ("/", "/metrics", "/debug/pprof/heap", "/nothing"):
        assert site.request(path).status == 401
    for wrong in ("Bearer sesam", "Bearer sesamesesame", "Bearer ", "Basic !!", "sesame"):
        assert site.request("/metrics", Authorization=wrong).status == 401
    for right in ("Bearer sesame", "Basic " + base64.b64encode(b"anyone:sesame").decode()):
        assert site.request("/metrics", Authorization=right).status == 200
    execute(pprof_tool(), "-raw", f"http://x:sesame@127.0.0.1:{site.port}/debug/pprof/heap",
            env={"PPROF_TMPDIR": stage.folder})
    assert "sesame" not in site.log()


@needs_root
def test_other_addresses_can_go_without_a_token_on_request(stage):
    """In a network namespace of its own, so that nothing is really exposed."""
    result = execute("unshare", "--net", stage.heapprof, "run", "-o", stage.folder / "out",
                     "--http", ":6060", "--http-no-token", "--", "true")
    assert "serving on http://0.0.0.0:6060/" in result.stderr


@pytest.mark.parametrize("flags, message", [
    (["--http", ":0"], "--http-token-file FILE, or --http-no-token"),
    (["--http", "[::]:0"], "--http-token-file FILE, or --http-no-token"),
    (["--http", "localhost"], "is not an address"), (["--http", "70000"], "above 65535"),
    (["--http", "0", "--http-token-file", "/dev/null"], "must hold one line"),
    (["--http", "0", "--http-token-file", "/dev/zero"], "too large"),
    (["--http-no-token"], "need --http"),
])
def test_bad_flags_are_refused(tmp_path, flags, message):
    assert message in heapprof("run", *flags, "--", "true", status=2, cwd=tmp_path).stderr


def test_a_port_in_use_stops_run_before_its_command(stage):
    site, trace = Site(stage), stage.folder / "ran"
    result = heapprof("run", "--http", site.port, "--", "touch", trace, status=2, cwd=stage.folder)
    assert "Address already in use" in result.stderr and not trace.exists()


def test_slow_and_oversized_requests_hold_nothing_up(stage):
    site = Site(stage)
    host = stage.puppet()
    for _ in range(100):
        site.connect().sendall(b"GET /metrics HTTP/1.1\r\nHost: loc")
    waiting = [site.connect() for _ in range(20)]
    for client in waiting:
        client.sendall(b"GET /debug/pprof/heap?seconds=3000 HTTP/1.1\r\nHost: localhost\r\n\r\n")
    wait_until(lambda: len(select.select(waiting, [], [], 0)[0]) == 4, "refusals past the 16th")
    assert site.request("/debug/pprof/heap?seconds=1").status == 503
    with contextlib.suppress(ConnectionError):  # it may hang up before all is sent
        assert site.request("/metrics", Padding="x" * 100000).status == 431
    assert site.request("/metrics", **{"Content-Length": str(1 << 40)}).status == 413
    assert site.request("/metrics", "POST").status == 405
    host.do("keep a 2000 100")
    assert sites(site.profile("heap")) == [200000, 0, 0]
    assert site.metrics()["lost_events_total"] == 0
    for client in waiting[1:]:
        client.close()
    wait_until(lambda: site.request("/debug/pprof/heap?seconds=1").status == 200, "free places")
    assert sites(site.collector.stop()) == [200000, 0, 0]


def test_five_hundred_processes_lose_nothing_while_scraped(stage):
    site = Site(stage)
    script = ('exec 3<&0; for i in $(seq 500); do '
              f'LD_PRELOAD={stage.library} "$0" "churn 50" "keep a 10 1000" <&3 & done; wait')
    stage.start("sh", "-c", script, stage.program, stdin=subprocess.PIPE,
                env={"HEAPPROF_SOCKET": stage.socket, "HEAPPROF_INTERVAL": 1})

    def scrape():
        assert site.request("/debug/pprof/allocs").status == 200
        return site.metrics()["live_bytes"] == 500 * 10000

    wait_until(scrape, "every process", timeout=120)
    profile, metrics = site.profile("heap"), site.metrics()
    assert len({sample.labels["pid"] for sample in profile.under("site_a")}) == 500
    assert profile.total("churn", "alloc_space") == 500 * 50000
    assert metrics["processes"] == 500 and metrics["lost_events_total"] == 0


@needs_root
def test_a_sidecar_names_a_binary_that_only_proc_shows(stage):
    site, hidden = Site(stage), stage.folder / "hidden"
    hidden.mkdir()
    original = shutil.move(stage.program, stage.folder / "original")
    script = (f"mount -t tmpfs none {hidden} && mv {original} {hidden}/server && "
              f"LD_PRELOAD={stage.library} exec {hidden}/server")
    host = Puppet(stage, ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-c",
                          script], env={"HEAPPROF_SOCKET": stage.socket, "HEAPPROF_INTERVAL": 1})
    host.do("keep a 10 1000")
    assert host.pid == 1 and not list(hidden.iterdir()) and not os.path.exists(original)
    pid, = stage.pids()
    sample, = site.profile(f"heap?pid={pid}").under("site_a")
    assert sample.values["inuse_space"] == 10000 and sample.frames[0].file.endswith("puppet.c")
    host.finish()
    assert sites(site.collector.stop()) == [10000, 0, 0]

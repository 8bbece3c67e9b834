"""--push, against the stand-in of pyroscope.py."""

import base64
import socket
import subprocess

import pytest

from harness import compile_program, execute, heapprof, wait_until
from live import sites
from pyroscope import Pyroscope
from web import Site

SECRET = "hunter2hunter2"


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def run_pushing(stage, url, *flags, command=None, **options):
    command = command or [stage.program, "keep a 10 1000"]
    return heapprof("run", "-f", "-i", "1", "-o", stage.folder / "run", "--push", url, *flags, "--",
                    *command, **options)


def test_allocations_are_deltas_and_the_live_heap_is_current(stage):
    server = Pyroscope(stage)
    collector = stage.collector("--push", server.url + "/", "--push-every", "300ms", "--push-name",
                                "shop/api", "--push-label", "zone=é & 1", "--push-label", "a.b=c=d")
    host = stage.puppet()
    for lines, live in ((["keep a 10 1000", "keep b 5 100"], [10000, 500, 0]),
                        (["free b", "keep a 1 1000"], [11000, 0, 0])):
        host.do(*lines)
        wait_until(lambda: server.uploads and sites(server.uploads[-1].profile) == live, "a push")
    host.do("churn 7")
    collector.stop()
    assert [server.allocated(name) for name in ("site_a", "site_b", "churn")] == [11000, 500, 7000]
    last = server.uploads[-1]
    assert last.service == "shop/api" and "Authorization" not in last.headers
    assert last.labels == {"zone": "é & 1", "a.b": "c=d", "instance": socket.gethostname()}
    assert [sample.labels for sample in last.profile.under("site_a")] == [{"process": "puppet"}]


@pytest.mark.parametrize("levels, padding", [(14, 0), (14, 95)], ids=["samples", "bytes"])
def test_the_smallest_stacks_are_merged_to_fit(stage, levels, padding):
    server = Pyroscope(stage)
    # The stand-in is slow to check so large a profile, and the last push does not wait for that.
    run = stage.start(stage.heapprof, "run", "-i", 1, "-o", "run", "--socket", stage.socket,
                      "--push", server.url, "--push-every", "1h", "--",
                      compile_program("many_stacks.c"), levels, padding,
                      stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    # A host does not wait long for a starved collector, so let that catch up before each step.
    for _ in range((1 << levels) // 1024):
        assert run.stdout.readline() and stage.pids()
        print(file=run.stdin, flush=True)
    assert run.wait(120) == 0
    wait_until(lambda: server.uploads or server.faults, "the push", timeout=90)
    assert server.allocated("large") == 1 << 20
    assert server.allocated("[smaller stacks]") > 0
    assert server.allocated(None) == (1 << 20) + (100 << levels)
    assert server.uploads[0].service == "many_stacks"


@pytest.mark.parametrize("trouble", ["down", "slow", 422, 429, 500])
def test_pushing_resumes_with_nothing_lost(stage, trouble):
    server = Pyroscope(stage)
    if trouble == "down":
        server.finish()
        # Bound but not listening: it refuses connections, and nobody else can take the port.
        holder = stage.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(server.server_address)
    elif trouble == "slow":
        server.responsive.clear()
    else:
        server.status = trouble
    site = Site(stage, "--push", server.url, "--push-every", "1s")
    host = stage.puppet()
    host.do("keep a 1000 1000")
    wait_until(lambda: site.metrics()["push_failures_total"] or (
        trouble == "slow" and server.attempts), "the trouble")
    host.do("keep b 1000 500")
    assert site.metrics()["live_bytes"] == 1500000
    if trouble == "down":
        server = Pyroscope(stage, server.server_port)
    server.status = 200
    server.responsive.set()
    wait_until(lambda: server.allocated("site_b") == 500000, "the backlog")
    metrics = site.metrics()
    assert server.allocated("site_a") == 1000000
    assert metrics["push_drops_total"] == metrics["lost_events_total"] == 0
    assert site.log().count("cannot push") == site.log().count("works again") == (trouble != "slow")


def test_the_queue_and_the_retries_are_bounded(stage):
    server = Pyroscope(stage)
    server.status = 500
    site = Site(stage, "--push", server.url, "--push-every", "100ms")
    stage.puppet().do("keep a 10 1000")
    wait_until(lambda: site.metrics()["push_drops_total"] > 0, "giving up")
    assert server.attempts >= 10
    server.responsive.clear()
    drops = site.metrics()["push_drops_total"]
    wait_until(lambda: site.metrics()["push_drops_total"] > drops + 5, "a full queue", timeout=90)
    assert site.metrics()["push_queue_bytes"] < 64 * 1024  # 64 profiles, of under 1 KiB
    assert sites(site.collector.stop()) == [10000, 0, 0]
    assert "profiles did not reach" in site.log()


def test_credentials_reach_the_server_and_nothing_else(stage):
    server = Pyroscope(stage)
    result = run_pushing(stage, server.url, command=["env"],
                         env={"HEAPPROF_PUSH_TOKEN": SECRET, "HEAPPROF_PUSH_TENANT": "team"})
    headers = wait_until(lambda: server.uploads, "the push")[0].headers
    assert (headers["Authorization"], headers["X-Scope-OrgID"]) == (f"Bearer {SECRET}", "team")
    assert SECRET not in result.stdout + result.stderr

    file = stage.folder / "credentials"
    file.write_bytes(f'\ufeff# ours\r\nHEAPPROF_PUSH_USER = 42\r\n'
                     f'HEAPPROF_PUSH_PASSWORD="{SECRET}"\r\n'.encode())
    run_pushing(stage, server.url, "--push-credentials", file)
    encoded = base64.b64encode(f"42:{SECRET}".encode()).decode()
    assert wait_until(lambda: server.uploads[1:], "the push")[0].headers["Authorization"] == (
        f"Basic {encoded}")

    server.status, server.attempts = 401, 0
    log = run_pushing(stage, server.url, "--push-credentials", file).stderr
    assert "401 (check the credentials" in log and server.attempts == 1
    assert SECRET not in log and encoded not in log


def test_tls_is_verified(stage):
    certificate = stage.folder / "server.pem"
    execute("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
            "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", certificate, "-out", certificate)
    server = Pyroscope(stage, certificate=certificate)
    assert "cannot push" in run_pushing(stage, server.url).stderr and server.attempts == 0
    run_pushing(stage, server.url, "--push-ca", certificate)
    wait_until(lambda: server.allocated("site_a") == 10000, "the push")


@pytest.mark.parametrize("flags, env, message", [
    (["--push", f"http://me:{SECRET}@127.0.0.1:1"], {}, "holds credentials"),
    (["--push", f"http://127.0.0.1:1/?key={SECRET}"], {}, "with no query"),
    (["--push", "file:///etc/passwd"], {}, "write the URL like"),
    (["--push-label", "a=1,b=2"], {}, "repeat the flag"),
    (["--push-label", "a-b=1"], {}, "write a label like"),
    (["--push-label", "a=1", "--push-label", "a=2"], {}, "given twice"),
    (["--push-name", "my app"], {}, "a service name is"),
    (["--push-every", "0"], {}, "too short"),
    (["--push-credentials", __file__], {}, "each line must be NAME=VALUE"),
    ([], {"HEAPPROF_PUSH_PASSWORD": SECRET}, "set both"),
    ([], {"HEAPPROF_PUSH_TOKEN": f"{SECRET}\r\nX-Evil: 1"}, "line break"),
])
def test_bad_settings_are_refused_without_quoting_secrets(stage, flags, env, message):
    log = run_pushing(stage, Pyroscope(stage).url, *flags, env=env, status=2).stderr
    assert message in log and SECRET not in log

"""No server, client or clock holds the collector up, or misleads it."""

import contextlib
import json
import os
import re
import select
import socket
import threading
import time
import types

import pytest

import wire
from harness import Profile, compile_program, execute, heapprof, wait_until
from live import Puppet, needs_root, sites
from web import Site


def preloaded(stage):
    return {"LD_PRELOAD": stage.library, "HEAPPROF_SOCKET": stage.socket, "HEAPPROF_INTERVAL": 1}


def test_a_late_hello_may_bring_children(stage):
    """Read only when its time is up, it adds to the list of connections that is being walked."""
    collector = stage.collector()
    parent = stage.enter_context(wire.connect(stage.socket, b""))
    stage.pids()  # the connection has been accepted
    collector.freeze()
    fork_socket, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    socket.send_fds(parent, [wire.hello(flags=wire.HAS_FORK_SOCKET)], [theirs.fileno()])
    for _ in range(40):
        child, end = map(stage.enter_context, socket.socketpair())
        child.sendall(wire.hello(flags=wire.FORKED))
        socket.send_fds(fork_socket, [b"\0"], [end.fileno()])
    time.sleep(5.1)  # the time to speak
    collector.thaw()
    assert len(heapprof("ps", "--socket", stage.socket).stdout.splitlines()) == 1 + 41
    collector.stop()


class HeldServer:
    """A mock of debuginfod, which answers no request until it is let go."""

    def __init__(self, stage, build_id, data):
        self.listener = stage.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.asked, self.let_go = threading.Event(), threading.Event()
        self.wanted, self.data = build_id.encode(), data
        self.env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{self.listener.getsockname()[1]}",
                    "DEBUGINFOD_CACHE_PATH": stage.folder / "cache", "no_proxy": "127.0.0.1"}
        stage.callback(self.let_go.set)
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        with contextlib.suppress(OSError):
            while True:
                with self.listener.accept()[0] as link:
                    is_wanted = self.wanted in link.recv(4096)
                    status, body = (200, self.data) if is_wanted else (404, b"")
                    self.asked.set()
                    self.let_go.wait()
                    link.sendall(b"HTTP/1.1 %d x\r\nContent-Length: %d\r\nConnection: close\r\n\r\n"
                                 % (status, len(body)) + body)


@pytest.fixture
def server(stage):
    """Has the debug information of the stage's program, which is stripped."""
    build_id = "ab" * 20
    whole = compile_program("puppet.c", f"-Wl,--build-id=0x{build_id}")
    execute("strip", whole, "-o", stage.program)
    return HeldServer(stage, build_id, whole.read_bytes())


def test_a_silent_debuginfod_delays_only_names(stage, server):
    collector = stage.collector("--dump-at", "1M", env=server.env)
    stage.puppet().do("keep a 20 100000")
    assert server.asked.wait(30)
    wait_until(lambda: list(collector.output.glob("recording*")), "a checkpoint")
    wait_until(lambda: list(collector.output.glob("snapshots/*heap*")), "a snapshot")
    profile = stage.dump()
    assert profile.total() >= 2000000 and sites(profile) == [0, 0, 0]
    assert "no answer from debuginfod yet" in " ".join(profile.warnings)
    assert collector.stop().total() >= 2000000


def test_frames_get_their_names_once_debuginfod_answers(stage, server):
    stage.collector(env=server.env)
    stage.puppet().do("keep a 20 100")
    assert sites(stage.dump()) == [0, 0, 0]
    server.let_go.set()
    wait_until(lambda: sites(stage.dump()) == [2000, 0, 0], "names")


@pytest.mark.parametrize("is_stopped", [False, True])
def test_run_waits_for_debuginfod_at_its_end_unless_it_is_stopped(stage, server, is_stopped):
    host = stage.run_puppet("-i", "1", env=server.env)
    host.do("keep a 20 100")
    print("exit", file=host.process.stdin, flush=True)
    assert any("waiting for debuginfod" in line for line in host.process.stderr)
    if is_stopped:
        host.process.terminate()
    else:
        server.let_go.set()
    host.finish()
    profile = Profile(stage.folder / "run" / "exit.pb.gz")
    assert profile.total() >= 2000 and sites(profile)[0] == (0 if is_stopped else 2000)


@pytest.fixture
def stuck(stage):
    """A collector whose resolving thread waits to write a message, until `log` is read."""
    reader, writer = os.pipe()
    log = stage.enter_context(open(reader, "rb", buffering=0))
    stage.start(stage.heapprof, "collect", "--socket", stage.socket, "--dump-at", "1M", "--http",
                "0", stderr=writer)
    said = b""
    while b"HEAPPROF_SOCKET" not in said:
        said += log.read(4096)
    with open(f"/proc/self/fd/{writer}", "wb", buffering=0) as filler:
        os.set_blocking(filler.fileno(), False)
        while filler.write(b" "):
            pass
    os.close(writer)
    stage.puppet().do("keep a 20 100000")
    wait_until(lambda: list(stage.folder.glob("*/snapshots/*heap*")), "a snapshot")
    return types.SimpleNamespace(log=log, port=int(re.search(rb"http://\S+:(\d+)/", said)[1]))


def test_a_waiting_client_hears_from_the_collector_each_second(stage, stuck):
    request = b'{"version": 1, "request": "dump"}\n'
    with wire.connect(stage.socket, request) as client:
        for _ in range(100):  # more than one user may have at once, had they stayed
            with wire.connect(stage.socket, request) as leaver:
                assert leaver.recv(1) == b"\n"
        assert [client.recv(1) for _ in range(3)] == [b"\n"] * 3
        assert len(stage.pids()) == 1
        stuck.log.read(1 << 20)
        assert json.loads(wire.read_to_end(client).lstrip().split(b"\n")[0])["size"] > 0


def test_waiting_requests_leave_room_for_metrics_and_go_with_their_clients(stage, stuck):
    def ask(path):
        link = stage.enter_context(socket.create_connection(("127.0.0.1", stuck.port), 30))
        link.sendall(b"GET %s HTTP/1.0\r\n\r\n" % path)
        return link

    def answered():
        return len(select.select(clients, [], [], 0)[0])

    clients = [ask(b"/") for _ in range(70)]
    wait_until(lambda: answered() == 6, "refusals past the 64th")
    assert b"heapprof_processes 1" in wire.read_to_end(ask(b"/metrics"))
    for client in clients:
        client.shutdown(socket.SHUT_WR)
    wait_until(lambda: answered() == 69, "all but the one that was begun to be dropped")


def test_slow_clients_do_not_starve_metrics(stage):
    site = Site(stage)
    slow = [site.connect() for _ in range(100)]
    for _ in range(500):
        site.connect().sendall(b"GET /metrics HTTP/1.1\r\nHost: loc")
    assert site.metrics()["processes"] == 0
    assert select.select(slow[:1], [], [], 0)[0] and slow[0].recv(1) == b""


def test_ps_shows_the_title_that_a_process_gave_itself(stage):
    stage.collector()
    script = '$0 = "worker: idle"; $| = 1; print "ready\\n"; <STDIN>'
    host = stage.start("perl", "-e", script, env=preloaded(stage), stdin=-1, stdout=-1)
    host.stdout.readline()
    assert heapprof("ps", "--socket", stage.socket).stdout.rstrip().endswith("worker: idle")


@needs_root
@pytest.mark.parametrize("shift", [100000, -30])
def test_ages_are_right_in_a_time_namespace(stage, shift):
    stage.collector()
    settings = [f"{name}={value}" for name, value in preloaded(stage).items()]
    start = time.monotonic()
    host = Puppet(stage, ["unshare", "--time", "--fork", f"--monotonic={shift}", "env", *settings,
                          stage.program])
    host.do("keep a 20 100")
    wait_until(lambda: sites(stage.dump("--older-than", "100ms"))[0] == 2000, "blocks to age")
    assert sites(stage.dump("--older-than", f"{time.monotonic() - start + 20:.0f}s"))[0] == 0


def test_among_many_quiet_hosts_none_is_overlooked(stage):
    stage.collector()
    hosts = [stage.puppet() for _ in range(40)]
    for count, host in enumerate(hosts[:5], 1):
        host.do("keep a 1 100")
        assert sites(stage.dump())[0] == 100 * count
    hosts[0].finish()
    assert len(stage.pids()) == 39

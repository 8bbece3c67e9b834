"""Who gets in, what they can see, and what becomes of a host that breaks the rules."""

import json
import os
import random
import resource
import shutil
import stat
import struct

import pytest

import wire
from harness import Profile, compile_program, execute, wait_until
from live import NOBODY, as_user, needs_root, sites

OTHER = 65533


def ask_as(stage, user, *arguments, **options):
    return execute(stage.heapprof, *arguments, "--socket", stage.socket, **as_user(*user),
                   **options)


@needs_root
def test_by_default_only_the_owner_gets_in(stage):
    stage.collector()
    assert stat.S_IMODE(stage.socket.stat().st_mode) == 0o600
    assert "Permission denied" in ask_as(stage, [NOBODY], "ps", status=2).stderr
    stage.socket.chmod(0o666)  # the peer's credentials still decide
    assert "does not admit user" in ask_as(stage, [NOBODY], "ps", status=2).stderr
    stranger = stage.puppet(**as_user(NOBODY))
    for _ in range(5):  # long enough for it to try again
        stranger.do("keep a 1 100")
        profile = stage.dump()
    assert "processes not followed: 1" in profile.comments
    assert not profile.samples and "--allow-user" in " ".join(profile.warnings)


@needs_root
@pytest.mark.parametrize("flag, user", [
    ("--allow-user=nobody", (NOBODY, OTHER)),
    ("--allow-group=4242", (NOBODY, 4242)),
    ("--allow-group=root,4242", (NOBODY, OTHER, [4242])),
])
def test_users_and_groups_can_be_allowed(stage, flag, user):
    stage.collector(flag)
    stage.puppet(**as_user(*user)).do("keep a 1 100")
    stage.puppet(**as_user(OTHER, OTHER)).do("keep b 1 100")
    assert sites(stage.dump()) == [100, 0, 0]


@needs_root
def test_a_client_sees_only_its_own_processes(stage):
    stage.collector("--allow-user", NOBODY)
    mine, roots = stage.puppet(**as_user(NOBODY)), stage.puppet()
    mine.do("keep a 1 100")
    roots.do("keep b 1 100")
    listing = ask_as(stage, [NOBODY], "ps").stdout.splitlines()[1:]
    assert [int(line.split()[0]) for line in listing] == [mine.pid]
    for flags in ([], ["--peak"]):
        ask_as(stage, [NOBODY], "dump", "-f", "-o", stage.folder / "mine", *flags)
        profile = Profile(stage.folder / "mine")
        assert sites(profile) == [100, 0, 0]
        assert ("share of the peak of all users" in profile.text) == bool(flags)
    error = ask_as(stage, [NOBODY], "dump", "-p", roots.pid, "-o", "/dev/null", status=2).stderr
    assert "knows no process" in error
    assert sites(stage.dump()) == [100, 100, 0]


@needs_root
def test_a_descendant_of_run_gets_in_as_any_user_and_a_stranger_does_not(stage):
    become = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", stage.program]
    execute(stage.heapprof, "run", "-i", 1, "-o", "out", "--", "sh", "-c",
            '"$@" "keep a 1 100"; env -u HEAPPROF_TOKEN "$@" "keep b 1 100"', "-", *become,
            cwd=stage.folder)
    profile = Profile(stage.folder / "out" / "exit.pb.gz")
    assert sites(profile) == [100, 0, 0] and "another user" in " ".join(profile.warnings)


@needs_root
@pytest.mark.parametrize("mode, named", [(0o755, True), (0o711, False)])
def test_names_come_only_from_files_that_the_host_could_read(stage, mode, named):
    stage.collector("--allow-user", NOBODY)
    shutil.copy(compile_program("puppet.c"), stage.program)
    stage.program.chmod(mode)
    stage.puppet(**as_user(NOBODY)).do("keep a 1 12345")
    sample, = [s for s in stage.dump().samples if s.values["inuse_space"] == 12345]
    assert (sample.functions[0] == "site_a") == named


GOOD = wire.opening() + wire.stack(1, [0x1000]) + wire.alloc(1, 16, 777)


@pytest.fixture
def bystander(stage):
    """A well-behaved host, which must come through whatever the test does."""
    collector = stage.collector("--memory-per-process", "1M")
    host = stage.puppet()
    host.do("keep a 1 100")
    yield host
    host.do("keep a 1 100")
    assert sites(collector.stop()) == [200, 0, 0]


def impostors_bytes(profile):
    return sum(s.values["inuse_space"] for s in profile.samples
               if s.labels["process"].startswith("impostor"))


def test_a_stream_may_come_in_pieces_and_with_later_additions(stage, bystander):
    data = wire.hello(extra=bytes(24), name=b"impostor\033[2J\xff")
    data += wire.record(99, 0, b"x") + GOOD
    with wire.connect(stage.socket, b"") as link:
        for start in range(0, len(data), 37):
            link.sendall(data[start:start + 37])
            if start % 5 == 0:
                stage.pids()
        profile = stage.dump()
        listing = execute(stage.heapprof, "ps", "--socket", stage.socket).stdout
    assert impostors_bytes(profile) == 777
    assert "impostor\\x1b[2J\\xff" in listing and "\033" not in listing + profile.text


@pytest.mark.parametrize("data, cause", [
    (struct.pack("<HHI", wire.ALLOC, 32768, 1), "limit of 16 KiB"),
    (wire.stack(2, [1] * 1025), "limit of 1,024 frames"),
    (wire.alloc(5, 32, 1), "malformed"),
    (wire.alloc(1, 32, 1 << 60), "malformed"),
    (wire.stack(2, [1], module_id=9), "malformed"),
    (bytes(8), "malformed"),
    (b"".join(wire.alloc(1, 16 * i, 1) for i in range(1, 40000)), "--memory-per-process"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_host_past_a_limit_is_dropped_alone(stage, bystander, data, cause):
    with wire.connect(stage.socket, wire.hello() + GOOD + data) as link:
        assert wire.read_to_end(link) == b""
    profile = stage.dump()
    assert cause in " ".join(profile.warnings) and impostors_bytes(profile) == 0


@pytest.mark.parametrize("data", [b"GET / HTTP/1.0\r\n\r\n", wire.hello(version=2),
                                  wire.hello(interval=0), wire.hello(flags=wire.HAS_OUTBOX)],
                         ids=["http", "newer", "interval", "no-descriptor"])
def test_a_bad_opening_is_refused(stage, bystander, data):
    with wire.connect(stage.socket, data) as link:
        assert wire.read_to_end(link) == b""
    assert stage.pids() == {bystander.pid}


@pytest.mark.parametrize("line, cause", [
    (b"{oops\n", "not a JSON object"),
    (b'{"version":2,"request":"ps"}\n', "another version"),
    (b'{"version":1,"request":"dance"}\n', "does not know"),
    (b"{" + b" " * 5000, "limit of 4096 bytes"),
], ids=["syntax", "version", "request", "length"])
def test_a_bad_request_gets_its_cause(stage, bystander, line, cause):
    with wire.connect(stage.socket, line) as link:
        assert cause in json.loads(wire.read_to_end(link))["error"]


def test_silent_connections_keep_nobody_out(stage, bystander):
    links = [stage.enter_context(wire.connect(stage.socket, b"HEAP")) for _ in range(200)]
    late = stage.puppet()
    assert stage.pids() == {bystander.pid, late.pid}
    assert wire.read_to_end(links[0]) == b""


def test_hosts_past_the_limit_are_refused_and_counted(stage):
    collector = stage.collector(
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    hosts = [stage.puppet() for _ in range(20)]
    assert len(stage.pids()) == (64 - 16) // 4
    for host in hosts:
        host.do("keep a 1 100")
    assert "limit of processes" in " ".join(collector.stop().warnings)


def test_an_outbox_that_could_shrink_is_refused(stage, bystander):
    fd, _ = wire.outbox(sealed=False)
    with wire.connect(stage.socket, wire.hello(flags=wire.HAS_OUTBOX), [fd]) as link:
        os.ftruncate(fd, 0)
        assert wire.read_to_end(link) == b""
    os.close(fd)
    assert "not a sealed memfd" in " ".join(stage.dump().warnings)


@pytest.mark.parametrize("written", [1 << 40, 0, 30000])
def test_a_scribbled_outbox_costs_only_its_host(stage, bystander, written):
    fd, memory = wire.outbox()
    memory[wire.RING_OFFSET:wire.RING_OFFSET + len(GOOD)] = GOOD
    memory[0:8] = struct.pack("<Q", len(GOOD))
    with wire.connect(stage.socket, wire.hello(flags=wire.HAS_OUTBOX), [fd]) as link:
        wait_until(lambda: impostors_bytes(stage.dump()) == 777, "the outbox to be read")
        memory[8:] = random.Random(written).randbytes(len(memory) - 8)
        memory[0:8] = struct.pack("<Q", written)
        assert wire.read_to_end(link) == b""
    os.close(fd)
    assert "dropped it" in " ".join(stage.dump().warnings)

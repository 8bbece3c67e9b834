"""`heapprof attach` names a leak in a running process, and never harms it.

ATTACH_ROUNDS=200 makes the tests of harm as long as a release needs.
"""

import os
import platform
import random
import shutil
import signal
import subprocess
import time

import pytest

from harness import ALLOCATORS, MIB, Profile, compile_program, execute, heapprof, wait_until
from live import NOBODY, Puppet, as_user, needs_root, sites
from recordings import report

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="attach needs x86-64")
ROUNDS = int(os.environ.get("ATTACH_ROUNDS", 10))
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


def attach(stage, pid, *flags, status=0):
    return heapprof("attach", pid, "-f", "-o", stage.folder / "out", *flags, status=status).stderr


def attached(stage, pid, *flags):
    command = stage.start(stage.heapprof, "attach", pid, "-f", "-o", "out", "--socket",
                          stage.socket, *flags, stderr=subprocess.PIPE)
    assert "attached to" in (line := command.stderr.readline()), line + command.stderr.read()
    return command


def detach(stage, command):
    command.send_signal(signal.SIGINT)
    log = command.stderr.read()
    assert command.wait() == 0 and "keeps its patches" not in log, log
    return Profile(stage.folder / "out" / "exit.pb.gz")


def start_busy(stage, allocator, *arguments):
    busy = stage.start(compile_program("busy_threads.c"), *arguments,
                       env={"LD_PRELOAD": ALLOCATORS[allocator]}, **PIPES)
    assert_at_work(busy)
    return busy


def assert_at_work(busy):
    print(file=busy.stdin, flush=True)
    assert busy.stdout.readline() == "ok\n"


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_a_busy_program_notices_nothing(stage, allocator):
    busy = start_busy(stage, allocator)
    for _ in range(ROUNDS):
        assert "keeps its patches" not in attach(stage, busy.pid, "--for", "100ms")
        assert_at_work(busy)
    # Its frees go through a pointer that it saved before the first attach.
    attach(stage, busy.pid, "--for", "1s", "-i", "16k")
    profile = Profile(stage.folder / "out" / "exit.pb.gz")
    assert profile.total("allocate", "alloc_space") > 100 * MIB
    assert profile.total("allocate") < 4 * MIB


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_a_busy_program_survives_a_killed_attach(stage, allocator):
    chance = random.Random(1)
    for _ in range(max(ROUNDS // 40, 1)):
        busy = start_busy(stage, allocator, "eintr")
        for _ in range(8):
            command = stage.start(stage.heapprof, "attach", busy.pid, "-f", "-o", "out", "--for",
                                  "100ms", stderr=subprocess.DEVNULL)
            time.sleep(chance.uniform(0, chance.choice([0.03, 0.03, 0.25])))
            command.kill()
            command.wait()
            assert_at_work(busy)
        attach(stage, busy.pid, "--for", "100ms")
        assert_at_work(busy)
        busy.kill()


def start_blocked(stage, *arguments, **options):
    host = stage.start(compile_program("blocked_calls.c"), *arguments, **PIPES, **options)
    assert host.stdout.readline() == "ready\n"
    return host


@pytest.mark.parametrize("calls", [
    "transfers", "transfers by_sendfile", "transfers by_read_in_time", "random", "slow",
    pytest.param("filtered", marks=needs_root)])
def test_no_call_is_cut_short(stage, calls):
    host = start_blocked(stage, *calls.split())
    for _ in range(3):
        assert "keeps its patches" not in attach(stage, host.pid, "--for", "100ms")
    assert_at_work(host)


@pytest.mark.skipif(not os.path.exists("/proc/self/sched"), reason="the kernel hides sleep times")
def test_timeouts_end_however_often_it_attaches_and_none_ends_early(stage):
    path = stage.folder / "times"
    with open(path, "w") as log:
        host = start_blocked(stage, "timeouts", 2, stderr=log)

    def all_ended():
        attach(stage, host.pid, "--for", "100ms")
        return len(path.read_text().splitlines()) == 8

    wait_until(all_ended, "the timeouts")
    assert_at_work(host)
    # A socket's timeout counts whole ticks.
    assert all(float(line.split()[1]) > 1.98 for line in path.read_text().splitlines())


def test_each_attach_sees_its_own_time_and_can_be_asked(stage):
    host = Puppet(stage, [stage.program])
    host.do("keep a 10 1000")
    for round_number, line in enumerate(["keep b 20 1000", "keep c 30 1000"]):
        command = attached(stage, host.pid, "-i", 1)
        host.do(line)
        expected = [[0, 20000, 0], [0, 0, 30000]][round_number]
        assert sites(stage.dump()) == expected
        assert "another `heapprof attach`" in attach(stage, host.pid, status=2)
        profile = detach(stage, command)
        assert sites(profile) == expected and "already running" in profile.warnings[0]
    host.finish()


def test_it_ends_with_the_process(stage):
    host = Puppet(stage, [stage.program])
    command = attached(stage, host.pid)
    host.finish()
    assert "puppet ended" in command.stderr.read() and command.wait() == 0


def test_a_process_that_has_the_library_is_connected_with_all_its_blocks(stage):
    host = stage.puppet(env={"HEAPPROF_SOCKET": stage.folder / "nobody-listens"})
    host.do("keep a 10 1000")
    profile = detach(stage, attached(stage, host.pid))
    assert sites(profile) == [10000, 0, 0] and "already running" not in profile.text
    host.finish()


@needs_root
def test_another_user_in_a_container_that_has_none_of_our_files(stage):
    script = (f'mount -t tmpfs none {stage.folder} && mount -t tmpfs none /tmp && '
              f'cat <&3 >/tmp/puppet && chmod 755 /tmp/puppet && '
              f'exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups /tmp/puppet')
    host = Puppet(stage, ["unshare", "--mount", "--pid", "--net", "--mount-proc", "--kill-child",
                          "sh", "-c", f"exec 3<{stage.program}; {script}"])
    assert host.pid == 1
    pid = int(open(f"/proc/{host.process.pid}/task/{host.process.pid}/children").read())
    command = attached(stage, pid, "-i", 1)
    host.do("keep a 10 1000")
    assert sites(detach(stage, command)) == [10000, 0, 0]
    host.finish()


@pytest.mark.parametrize("flags, compiler, cause", [
    (["-static"], "cc", "statically linked"), ([], "musl-gcc", "runs on musl")])
def test_a_program_that_cannot_load_the_library_is_refused(stage, flags, compiler, cause):
    host = Puppet(stage, [compile_program("puppet.c", *flags, compiler=compiler)])
    assert cause in attach(stage, host.pid, status=2)
    host.finish()


def test_a_stopped_or_traced_process_is_refused(stage):
    host = Puppet(stage, [stage.program])
    host.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, host.pid, os.WSTOPPED)
    assert f"kill -CONT {host.pid}" in attach(stage, host.pid, status=2)
    host.process.send_signal(signal.SIGCONT)
    host.finish()
    traced = Puppet(stage, ["strace", "-o", "/dev/null", stage.program])
    assert f"traced by pid {traced.process.pid}" in attach(stage, traced.pid, status=2)
    traced.finish()


@pytest.mark.parametrize("state, cause", [("seccomp", "seccomp filter"), ("handler", "safe point")])
def test_a_process_that_might_be_harmed_is_left_untouched(stage, state, cause):
    host = stage.start(compile_program("unsafe_to_attach.c"), state, **PIPES)
    assert host.stdout.readline() == "ready\n"
    assert cause in attach(stage, host.pid, status=2)
    assert "heapprof" not in open(f"/proc/{host.pid}/maps").read()
    host.stdin.close()
    assert host.wait() == 0


def start_on_linked_jemalloc(stage, state):
    program = compile_program("unsafe_to_attach.c", "-l:libjemalloc_pic.a", "-lm")
    host = stage.start(program, state, **PIPES)
    assert host.stdout.readline() == "ready\n"
    return host


def test_a_linked_allocator_is_attached_to_in_a_program_that_only_polls(stage):
    host = start_on_linked_jemalloc(stage, "polling")
    attach(stage, host.pid, "--for", "100ms")
    host.stdin.close()
    assert host.wait() == 0


def test_a_linked_allocator_is_the_stated_cause_in_a_program_that_only_computes(stage):
    host = start_on_linked_jemalloc(stage, "busy")
    assert "linked into the executable" in attach(stage, host.pid, status=2)


@needs_root
def test_a_user_who_may_not_trace_is_told_what_to_do(stage):
    host = Puppet(stage, [stage.program])
    log = execute(stage.heapprof, "attach", host.pid, status=2, **as_user(NOBODY)).stderr
    assert "CAP_SYS_PTRACE" in log and "sudo" in log
    assert "no such process" in attach(stage, 2**22 + 1, status=2)


@pytest.mark.parametrize("mode", ["slow_cache", "slow_mapping_cache"])
def test_a_full_cache_that_turns_over_is_no_leak(stage, mode):
    host = stage.start(compile_program("growth_kinds.c"), mode, 60, **PIPES)
    assert host.stdout.readline() == "ready\n"
    attach(stage, host.pid, "--for", "3s")
    result = report(stage.folder / "out")
    [memory] = result["memory"]
    assert result["live_bytes"] + memory["mapping_bytes"] > 20 * MIB and result["findings"] == []
    # A leak into memory that was freed earlier would look the same.
    assert result["answer"] == "unknown"
    text = heapprof("report", stage.folder / "out").stdout
    assert "before the attach counts as the allocator's" in text and "MALLOC_ARENA" not in text


def first_finding(stage):
    return report(stage.folder / "out")["findings"][0]


def test_redis(stage):
    socket = stage.folder / "redis"
    server = stage.start("redis-server", "--port", 0, "--unixsocket", socket, "--save", "",
                         stdout=subprocess.DEVNULL)
    wait_until(socket.exists, "redis")
    stage.start("redis-cli", "-s", socket, "-r", 2000, "-i", 0.005, "rpush", "list", "x" * 100000,
                stdout=subprocess.DEVNULL)
    attach(stage, server.pid, "--for", "3s")
    finding = first_finding(stage)
    assert finding["process"] == "redis-server" and finding["module"].endswith("/redis-server")
    assert any(frame["name"] == "pushGenericCommand" for frame in finding["stack"])
    assert execute("redis-cli", "-s", socket, "ping").stdout == "PONG\n"


def test_an_nginx_worker_with_a_leaking_plugin(stage):
    socket = stage.folder / "web"
    (stage.folder / "nginx.conf").write_text(
        f"daemon off; pid pid; error_log stderr; events {{}} http {{ access_log off; "
        f"server {{ listen unix:{socket}; return 200 fine; }} }}")
    plant = shutil.copy(compile_program("planted_leak.c", "-shared", "-fPIC"), stage.folder)
    master = stage.start("nginx", "-p", stage.folder, "-c", "nginx.conf", "-e", "stderr",
                         env={"LD_PRELOAD": plant})
    children = f"/proc/{master.pid}/task/{master.pid}/children"
    worker = int(wait_until(lambda: open(children).read(), "the worker"))
    fetch = "curl", "-s", "--unix-socket", socket
    stage.start(*fetch, "--rate", "200/s", "http://x/[1-2000]", stdout=subprocess.DEVNULL)
    attach(stage, worker, "--for", "3s")
    assert first_finding(stage)["function"] == "note_request"
    assert execute(*fetch, "http://x/").stdout == "fine" and int(open(children).read()) == worker


def test_a_python_service(stage):
    script = stage.folder / "service.py"
    script.write_text("import time\nkept = []\ndef remember():\n"
                      "    kept.extend(str(n) * 20 for n in range(1000))\n"
                      "print('ready', flush=True)\nwhile True:\n    remember()\n"
                      "    time.sleep(0.01)\n")
    service = stage.start("/usr/bin/python3", script, **PIPES)
    service.stdout.readline()
    attach(stage, service.pid, "--for", "3s")
    finding = first_finding(stage)
    assert (finding["file"], finding["line"]) == (str(script), 4) and service.poll() is None


def start_python(stage, *flags):
    script = ("import sys\nkept = []\ndef remember():\n"
              "    kept.append([(n,) for n in range(1000, 100000)])\n"
              "for line in sys.stdin:\n    exec(line)\n    print('ok', flush=True)\n")
    service = stage.start("/usr/bin/python3", *flags, "-c", script, **PIPES)
    assert_at_work(service)
    return service


def profile_python(stage, service, *flags):
    command = attached(stage, service.pid, "-i", "16k", *flags)
    print("remember()", end="", file=service.stdin)
    assert_at_work(service)
    return detach(stage, command)


def test_each_attach_has_its_own_choice_of_python(stage):
    service = start_python(stage)
    for choice in "on", "off", "on":
        profile = profile_python(stage, service, "--python", choice)
        if choice == "on":
            assert profile.total("remember") > 6 * MIB
        else:
            assert profile.total("remember") == 0 and profile.total() < 2 * MIB
        assert len(profile.warnings) == 1


def test_objects_that_tracemalloc_hides_are_warned_of_until_it_stops(stage):
    service = start_python(stage, "-X", "tracemalloc")
    assert "tracemalloc" in " ".join(profile_python(stage, service).warnings)
    print("import tracemalloc; tracemalloc.stop()", end="", file=service.stdin)
    assert_at_work(service)
    profile = profile_python(stage, service)
    assert profile.total("remember") > 6 * MIB and len(profile.warnings) == 1


@pytest.mark.parametrize("runtime", ["node", "java"])
def test_a_runtime_keeps_serving(stage, runtime):
    (stage.folder / "Echo.java").write_text(
        "class Echo { public static void main(String[] a) { var in = new java.util.Scanner("
        "System.in); while (in.hasNextLine()) { in.nextLine(); "
        "java.nio.ByteBuffer.allocateDirect(8 << 20); System.out.println(\"ok\"); } } }")
    command = {"java": ["java", "Echo.java"], "node": [
        "node", "-e",
        "process.stdin.on('data', () => { Buffer.alloc(8 << 20); console.log('ok') })"]}
    server = stage.start(*command[runtime], **PIPES)
    assert_at_work(server)
    for _ in range(2):
        command = attached(stage, server.pid)
        assert_at_work(server)
        assert detach(stage, command).total(value="alloc_space") >= 8 * MIB
        assert_at_work(server)

"""The events of several processes, or of several connections, make one true history."""

import time

import wire
from harness import Profile, compile_program, profile_run


def test_processes_that_take_turns_never_add_up(tmp_path):
    size = 100_000
    profile_run(tmp_path, compile_program("relay.c"), 30_000, size, flags=("-i", 1))
    assert Profile(tmp_path / "out" / "peak.pb.gz").total("main") == size + 1


def test_a_host_whose_clock_is_ahead_is_not_kept_waiting(stage):
    stage.collector()
    tomorrow = time.monotonic_ns() + 86_400 * 10**9
    records = wire.opening() + wire.stack(1, [0x1000]) + wire.alloc(1, 16, 300, now=tomorrow)
    with wire.connect(stage.socket, wire.hello() + records):
        assert stage.dump().total() == 300


def test_what_came_before_a_reconnection_still_counts(stage):
    collector = stage.collector()
    collector.freeze()
    hello, start = wire.hello(), wire.opening() + wire.stack(1, [0x1000])
    wire.connect(stage.socket, hello + start + wire.alloc(1, 16, 300) + wire.free(16)).close()
    with wire.connect(stage.socket, hello + wire.opening()):
        collector.thaw()
        peak = stage.dump("--peak")
    assert peak.total() == 300 == peak.total(value="alloc_space")

"""Clients wait for a collector as long as it gives signs of life, and no longer."""

import os
import pty
import socket
import subprocess

from harness import wait_until


def start_client(stage, *arguments, **options):
    """Returns the client, and its connection to a stand-in that has read the request."""
    path = stage.folder / f"socket{next(stage.numbers)}"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.settimeout(60)
        listener.bind(str(path))
        listener.listen()
        client = stage.start(stage.heapprof, *arguments, "--socket", path, stderr=subprocess.PIPE,
                             **options)
        link = stage.enter_context(listener.accept()[0])
    link.recv(4096)
    return client, link


def test_silence_ends_the_wait_at_any_stage_and_empty_lines_prolong_it(stage):
    """All at once, since each takes 10 s. Stand-ins, since no signal stops a collector on cue."""
    patient, busy = start_client(stage, "dump", "-o", "whole")
    ends = pty.openpty()
    for end in ends:
        stage.callback(os.close, end)
    stage.collector().freeze()
    clients = [stage.start(stage.heapprof, "ps", "--socket", stage.socket, stderr=subprocess.PIPE)]
    for arguments, sent in [(["ps"], b"\n"), (["top"], b"\n\n"),
                            (["dump", "-o", "part"], b'\n{"size": 4}\nab')]:
        client, link = start_client(stage, *arguments, stdin=ends[1], stdout=ends[1])
        link.sendall(sent)
        clients.append(client)

    def all_gave_up():
        busy.sendall(b"\n")
        return all(client.poll() is not None for client in clients)

    wait_until(all_gave_up, "the clients to give up", 60)
    for client in clients:
        assert client.returncode == 2 and "did not answer for 10 s" in client.stderr.read()
    assert not (stage.folder / "part").exists()
    busy.sendall(b'{"size": 4}\nabcd')
    busy.close()
    assert patient.wait(60) == 0 and (stage.folder / "whole").read_bytes() == b"abcd"

"""The wire format, written from docs/reference/wire-format.md, to play a host that misbehaves."""

import array
import fcntl
import mmap
import os
import random
import socket
import struct
import time

REPLAY_BEGIN, REPLAY_END, MODULE, STACK, ALLOC, RESTORE, FREE = range(1, 8)
HAS_OUTBOX, HAS_FORK_SOCKET, FORKED = 1, 2, 4
RING_OFFSET = 128
HELLO = struct.Struct("<8sIIIiQQQQ32s16s256sQQ")


def record(kind, identifier, body):
    body += bytes(-len(body) % 8)
    return struct.pack("<HHI", kind, 8 + len(body), identifier) + body


def hello(version=1, flags=0, interval=1, name=b"impostor", extra=b""):
    image, now = random.getrandbits(64), time.monotonic_ns()
    return HELLO.pack(b"HEAPPROF", version, HELLO.size + len(extra), flags, os.getpid(), interval,
                      image, image, now, b"", name, name, 0, now) + extra


def status(kind, now=None):
    return record(kind, 0, struct.pack("<QQQ", now or time.monotonic_ns(), 0, 0))


def module(identifier, start, end, path, build_id=b""):
    return record(MODULE, identifier, struct.pack(
        "<QQQQBB6x32s", start, end, start, 0, 1, len(build_id), build_id) + path + b"\0")


def stack(identifier, frames, module_id=0):
    depth = len(frames)
    return record(STACK, identifier, struct.pack(
        f"<HB5x16s{depth}Q{depth}H", depth, 0, b"", *frames, *[module_id] * depth))


def alloc(stack_id, address, size, kind=ALLOC, now=None):
    return record(kind, stack_id, struct.pack("<QQQ", now or time.monotonic_ns(), address, size))


def free(address, now=None):
    return record(FREE, 0, struct.pack("<QQ", now or time.monotonic_ns(), address))


def opening():
    return status(REPLAY_BEGIN) + status(REPLAY_END)


def outbox(ring_size=1 << 16, sealed=True):
    """Returns a memfd and its mapping."""
    fd = os.memfd_create("heapprof-outbox", os.MFD_ALLOW_SEALING)
    os.ftruncate(fd, RING_OFFSET + ring_size)
    if sealed:
        fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
    return fd, mmap.mmap(fd, RING_OFFSET + ring_size)


def connect(path, data, fds=()):
    link = socket.socket(socket.AF_UNIX)
    link.settimeout(20)
    link.connect(str(path))
    rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", fds))] if fds else []
    try:
        sent = link.sendmsg([data], rights) if data else 0
        link.sendall(data[sent:])
    except (BrokenPipeError, ConnectionResetError):
        pass  # refused before it had said everything
    return link


def read_to_end(link):
    """Returns all that comes before the collector hangs up."""
    data = b""
    try:
        while chunk := link.recv(65536):
            data += chunk
    except ConnectionResetError:
        pass
    return data

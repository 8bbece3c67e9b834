"""Keeps a block of a size of its own from each shape of stack, and prints the traceback of each."""

import asyncio
import ctypes
import functools
import importlib
import json
import os
import sys
import threading

libc = ctypes.CDLL(None)
tracebacks = {}


def note():
    """Returns a new size."""
    size, frames, frame = (1 << 20) + len(tracebacks), [], sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        frames.append([name, code.co_filename, frame.f_lineno])
        frame = frame.f_back
    tracebacks[size] = frames
    return size


def keep(*_):
    libc.malloc(note())  # ctypes releases the GIL for the call
    return 0


class Cart:
    def __init__(self):
        keep()

    @property
    def total(self):
        return keep()

    def __del__(self):
        keep()


def inner_generator():
    yield keep()
    yield keep()


def outer_generator():
    yield from inner_generator()


async def inner_coroutine():
    await asyncio.sleep(0)
    keep()


async def outer_coroutine():
    await asyncio.gather(inner_coroutine(), inner_coroutine())
    await inner_coroutine()


def many_lines():
    try:
        max(keep(),

            keep())
        raise KeyError
    except KeyError:
        keep()
    finally:
        keep()
    return [keep() for _ in range(2)]


def größe():
    exec(compile("def 大小(): keep()\n大小()", "/ünï/\U0001f40d.py", "exec"), globals())


def generated():
    """Each code object takes the place of the one before."""
    for number in range(20):
        source = "\n" * number + f"def made_{number:02}(): keep()\nmade_{number:02}()"
        exec(compile(source, f"made_{number:02}.py", "exec"), {"keep": keep})
    body = "    x = [1, 2]\n" * 400 + "    keep()\n" + "\n" * 400 + "    keep()\n"
    exec(compile(f"def long():\n{body}long()", "long.py", "exec"), {"keep": keep})


def recurse(depth):
    return recurse(depth - 1) if depth else keep()


def through_c(depth):
    return functools.reduce(lambda *_: through_c(depth - 1), [0, 0]) if depth else keep()


def compare(left, right):
    return keep()


def sort_in_c():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    libc.qsort((ctypes.c_int * 2)(), 2, 4, callback)


def hot(last):
    """By its last call, its bytecode has been specialized."""
    return keep() if last else 0


def in_thread():
    for number in range(300):
        hot(number == 299)


def in_greenlets():
    import greenlet

    def work():
        keep()
        greenlet.getcurrent().parent.switch()
        through_c(2)

    first, second = greenlet.greenlet(work), greenlet.greenlet(work)
    for each in first, second, first, second:
        each.switch()
        keep()


def in_subinterpreter():
    module = importlib.import_module(
        "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    source = "def in_other():\n    return bytearray(5 << 20)\nkept = in_other()"
    global other
    other = module.create()
    module.run_string(other, source)


def in_child():
    if os.fork() == 0:
        keep()
        print(json.dumps(tracebacks), flush=True)
        os._exit(0)
    os.wait()


Cart().total
list(outer_generator())
asyncio.run(outer_coroutine())
many_lines()
größe()
generated()
recurse(60)
recurse(500)
through_c(40)
sort_in_c()
thread = threading.Thread(target=in_thread)
thread.start()
thread.join()
if "greenlets" in sys.argv:
    in_greenlets()
in_child()
in_subinterpreter()
os._exit(0)

"""Ends while daemon threads allocate without the GIL. The argument is tests/programs/spinner.c."""

import ctypes
import sys
import threading

spinner = ctypes.CDLL(sys.argv[1])


def descend(depth):
    return descend(depth - 1) if depth else spinner.spin()


for _ in range(4):
    threading.Thread(target=descend, args=(30,), daemon=True).start()
spinner.await_spinners(4)

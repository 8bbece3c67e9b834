"""Keeps objects of several kinds, each from one function. With `trace`, prints what tracemalloc
counts for each function; with `toggle`, starts and stops tracemalloc first."""

import collections
import json
import os
import sys
import tracemalloc

COUNT = 30000


def small():
    return [(n * 1000.5, str(n) * 3) for n in range(COUNT)]


def large():
    return [bytes(600 + n % 900) for n in range(COUNT // 10)]


def at_the_limit():
    return [bytes(440 + n % 50) for n in range(COUNT // 5)]


def resized():
    kept = [bytearray(40) for _ in range(COUNT // 5)]
    for n, each in enumerate(kept):
        each += bytes(300 if n % 2 else 900)
    return kept


def shrunk():
    kept = [bytearray(2000) for _ in range(COUNT // 5)]
    for each in kept:
        del each[400:]
    return kept


def dropped():
    return len([bytes(200) for _ in range(COUNT)])


if "toggle" in sys.argv or "trace" in sys.argv:
    tracemalloc.start(2)
if "toggle" in sys.argv:
    small()
    tracemalloc.stop()
functions = small, large, at_the_limit, resized, shrunk, dropped
kept = [function() for function in functions]
if tracemalloc.is_tracing():
    snapshot = tracemalloc.take_snapshot()
    tracemalloc.stop()
    by_line = {line: function.__name__ for function in functions
               for line in range(function.__code__.co_firstlineno, 40)}
    totals = collections.Counter()
    for statistic in snapshot.statistics("lineno"):
        if statistic.traceback[0].filename == __file__:
            totals[by_line.get(statistic.traceback[0].lineno, "")] += statistic.size
    print(json.dumps(totals), flush=True)
os._exit(0)

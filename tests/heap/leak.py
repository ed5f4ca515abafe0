"""Leaks 200 MiB among ten times as much that it frees."""
import sys

SIZE = 4096 - sys.getsizeof(b"")
kept = []


def leaker():
    kept.append(bytes(SIZE))


def churner():
    for _ in range(10):
        bytes(SIZE)


for _ in range(50 * 1024):
    leaker()
    churner()

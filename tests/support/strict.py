"""
A strict reader of perf.data, which shares nothing with the product. As converters do, it works out
each record's size from its type and its fields, and refuses a byte too many or too few. It also
counts the samples, and those whose addresses all lie in some map.
"""
import struct
from collections import namedtuple
from pathlib import Path

from support import perfdata as p

Checked = namedtuple("Checked", "samples mapped lost")
THROTTLE, LOST_SAMPLES = 5, 13
CONTEXT_MAX = 2**64 - 4095
EVERYONE = 2**32 - 1
# By type: the size of its fields, and the most bytes of the name that follows, with its NUL.
LAYOUTS = {p.MMAP2: (64, 4096), p.COMM: (8, 16), p.FORK: (24, 0), p.EXIT: (24, 0),
           p.LOST: (16, 0), LOST_SAMPLES: (8, 0), THROTTLE: (24, 0), p.KSYMBOL: (16, 512),
           p.CGROUP_NAME: (8, 4096)}
ONE_WORD = (p.IDENTIFIER, p.IP, p.TID, p.TIME, p.ADDR, p.ID, p.STREAM_ID, p.CPU, p.PERIOD)
TRAILER = p.TID | p.TIME | p.ID | p.STREAM_ID | p.CPU | p.IDENTIFIER
KNOWN_FIELDS = sum(ONE_WORD) | p.CALLCHAIN | p.RAW | p.REGS | p.STACK | p.WEIGHT | p.CGROUP


def bits(value):
    return bin(value).count("1")


class Attr:
    def __init__(self, data):
        size, self.fields, flags, self.regs = struct.unpack_from("<4xI16xQ8xQ32xQ", data)
        assert size == 128 and flags >> 18 & 1, "an attr has 128 bytes and sample_id_all"
        assert not self.fields & ~KNOWN_FIELDS, f"unknown sample fields in {self.fields:#x}"


class Reader:
    def __init__(self, data):
        self.attrs, self.by_id, self.events, self.lost = [], {}, [], 0
        magic, size = struct.unpack_from("<8sQ", data)
        assert magic == b"PERFILE2" and size in (16, 104), "the header"
        at, end = (16, len(data)) if size == 16 else self.file_header(data)
        while at < end:
            kind, misc, size = struct.unpack_from("<IHH", data, at)
            where = f"the record of type {kind} at {at}"
            assert size >= 8 and at + size <= end, f"{where} has the size {size}"
            try:
                self.record(kind, misc, data[at + 8:at + size])
            except (AssertionError, IndexError, KeyError, struct.error) as error:
                raise AssertionError(f"{where}: {error!r}") from None
            at += size

    def add_attr(self, data, ids):
        self.attrs.append(Attr(data))
        self.by_id.update((number, self.attrs[-1]) for number, in struct.iter_unpack("<Q", ids))

    def file_header(self, data):
        entry, first, total, start, size = struct.unpack_from("<5Q", data, 16)
        for at in range(first, first + total, entry):
            ids, length = struct.unpack_from("<2Q", data, at + entry - 16)
            self.add_attr(data[at:at + entry - 16], data[ids:ids + length])
        for index in range(bits(int.from_bytes(data[72:104], "little"))):
            at, length = struct.unpack_from("<2Q", data, start + size + 16 * index)
            assert start + size <= at <= at + length <= len(data), "a feature lies outside"
        return start, start + size

    def attr_of(self, identifier):
        return self.by_id[identifier] if len(self.attrs) > 1 else self.attrs[0]

    def record(self, kind, misc, body):
        if kind == p.ATTR:
            self.add_attr(body[:128], body[128:])
        elif kind == p.ROUND:
            assert not body
        elif kind == p.SAMPLE:
            self.sample(misc, struct.unpack(f"<{len(body) // 8}Q", body))
        elif kind != p.FEATURE:
            self.other(kind, misc, body)

    def other(self, kind, misc, body):
        size, longest = LAYOUTS[kind]
        trailer = 8 * bits(self.attr_of(int.from_bytes(body[-8:], "little")).fields & TRAILER)
        if longest:
            name = body[size:].split(b"\0")[0]
            assert name or kind == p.COMM, "it has no name"
            assert len(name) < longest and body[size:-trailer] == p.padded(name), "its name"
        else:
            assert len(body) == size + trailer, "its size"
        time, = struct.unpack_from("<Q", body, len(body) - trailer + 8)
        if kind == p.MMAP2:
            pid, start, length, id_size = struct.unpack_from("<I4xQQ8xB", body)
            assert length and start + length < 2**64, "its range"
            assert misc & 7 in (p.KERNEL_MODE, p.USER_MODE), "its mode"
            assert not misc & p.INLINE_ID or 0 < id_size <= 20, "its build ID"
            self.events.append((time, kind, pid, (start, start + length)))
        elif kind == p.FORK:
            self.events.append((time, kind, *struct.unpack_from("<II", body)))
        elif kind == LOST_SAMPLES:
            self.lost += struct.unpack_from("<Q", body)[0]

    def sample(self, misc, words):
        attr = self.attr_of(words[0])
        fixed = [field for field in ONE_WORD if attr.fields & field]
        value, at, chain = dict(zip(fixed, words)), len(fixed), ()
        assert misc & 7 in (p.KERNEL_MODE, p.USER_MODE), "its mode"
        if attr.fields & p.CALLCHAIN:
            chain, at = words[at + 1:at + 1 + words[at]], at + 1 + words[at]
            marker = p.IN_KERNEL if misc & 7 == p.KERNEL_MODE else p.IN_USER
            assert chain[:2] in ((), (marker, value[p.IP])), "the start of its chain"
        if attr.fields & p.RAW:
            assert (4 + words[at] % 2**32) % 8 == 0, "its raw data"
            at += (4 + words[at] % 2**32) // 8
        if attr.fields & p.REGS:
            at += 1 + (words[at] and bits(attr.regs))
        if attr.fields & p.STACK:
            size, at = words[at], at + 1 + words[at] // 8 + bool(words[at])
            assert size % 8 == 0 and words[at - 1] <= size, "its stack"
        assert at + bits(attr.fields & (p.WEIGHT | p.CGROUP)) == len(words), "its size"
        addresses = {value[p.IP], *(word for word in chain if word < CONTEXT_MAX)}
        self.events.append((value[p.TIME], p.SAMPLE, value[p.TID] % 2**32, addresses))

    def count_mapped(self):
        """A process starts with the maps that its parent, or else PID -1, has at that moment."""
        spaces, mapped = {EVERYONE: []}, 0
        for _, kind, pid, rest in sorted(self.events, key=lambda event: event[0]):
            if pid not in spaces:
                spaces[pid] = list(spaces.get(rest if kind == p.FORK else None, spaces[EVERYONE]))
            if kind == p.MMAP2:
                spaces[pid].append(rest)
            elif kind == p.SAMPLE:
                mapped += all(any(start <= address < end for start, end in spaces[pid])
                              for address in rest)
        return mapped


def assert_well_formed(path):
    Reader(Path(path).read_bytes())


def check(path):
    reader = Reader(Path(path).read_bytes())
    return Checked(sum(event[1] == p.SAMPLE for event in reader.events), reader.count_mapped(),
                   reader.lost)

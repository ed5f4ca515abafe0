"""
perf.data byte by byte, sharing nothing with the product: for layouts and faults that no writer
here makes. Run as a program, it fills a folder with seeds for the reader's fuzzer.
"""
import struct
import sys
from pathlib import Path

MMAP, LOST, COMM, EXIT, FORK, SAMPLE, MMAP2, KSYMBOL, CGROUP_NAME = 1, 2, 3, 4, 7, 9, 10, 17, 19
ATTR, TRACING_DATA, BUILD_ID, ROUND, AUXTRACE, FEATURE, COMPRESSED, COMPRESSED2 = \
    64, 66, 67, 68, 71, 80, 81, 83
(IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCHES, REGS, STACK,
 WEIGHT, DATA_SRC, IDENTIFIER, TRANSACTION, REGS_INTR, PHYS_ADDR, AUX, CGROUP) = \
    (1 << bit for bit in range(22))
EVERY_FIELD = (1 << 22) - 1 & ~AUX
KERNEL_MODE, USER_MODE, GUEST_KERNEL_MODE, DATA_OR_EXEC, INLINE_ID = 1, 2, 4, 1 << 13, 1 << 14
IN_KERNEL, IN_USER = 2**64 - 128, 2**64 - 512
BUILD_ID_FEATURE, ARCH_FEATURE = 2, 6
ZSTD_FRAME = b"\x28\xb5\x2f\xfd\x00\x38"


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def padded(name):
    name = name if isinstance(name, bytes) else name.encode()
    return name + bytes(8 - len(name) % 8)


def record(kind, body=b"", misc=USER_MODE):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def string(text):
    return struct.pack("<I", len(padded(text))) + padded(text)


def build_id(name, value, misc=USER_MODE | 1 << 15, kind=0):
    return record(kind, struct.pack("<i20sB3x", -1, value, len(value)) + padded(name), misc)


class Event:
    """One attr, which makes the records that follow its layout."""

    def __init__(self, fields=IP | TID | TIME | PERIOD, ids=(), size=128, sample_id_all=True,
                 data_maps=False):
        self.fields, self.ids, self.sample_id_all = fields, ids, sample_id_all
        self.attr = struct.pack(
            "<IIQQQQQ24xQQ8xQ", 1, size, 0, 1000, fields, 0b11111,
            sample_id_all << 18 | data_maps << 17, 1 << 17 | 1 << 19, 0b1011, 0b11,
        ).ljust(size, b"\0")[:size]

    def _pick(self, *pairs):
        return b"".join(value for field, value in pairs if self.fields & field)

    def _record(self, kind, body, pid, time, misc=USER_MODE):
        own = words(self.ids[-1] if self.ids else 0)
        trailer = self._pick((TID, struct.pack("<ii", pid, pid)), (TIME, words(time)), (ID, own),
                             (STREAM_ID, words(77)), (CPU, words(3)), (IDENTIFIER, own))
        return record(kind, body + trailer * self.sample_id_all, misc)

    def sample(self, pid, time, ip, chain=(), mode=USER_MODE, raw=b"four", period=5, cgroup=0):
        own = words(self.ids[-1] if self.ids else 0)
        return record(SAMPLE, self._pick(
            (IDENTIFIER, own), (IP, words(ip)), (TID, struct.pack("<ii", pid, pid)),
            (TIME, words(time)), (ADDR, words(70)), (ID, own), (STREAM_ID, words(77)),
            (CPU, words(3)), (PERIOD, words(period)), (READ, words(2, *range(80, 88))),
            (CALLCHAIN, words(len(chain), *chain)), (RAW, struct.pack("<I", len(raw)) + raw),
            (BRANCHES, words(2, *range(90, 99))), (REGS, words(2, 11, 12, 13)),
            (STACK, words(24, 21, 22, 23, 16)), (WEIGHT, words(71)), (DATA_SRC, words(72)),
            (TRANSACTION, words(73)), (REGS_INTR, words(2, 74, 75)), (PHYS_ADDR, words(76)),
            (CGROUP, words(cgroup))), mode)

    def task(self, kind, pid, time, parent=1, tid=None):
        ptid = pid if tid else parent
        return self._record(kind, struct.pack("<4IQ", pid, ptid, tid or pid, ptid, time), pid, time)

    def comm(self, pid, time, name, exec=False, tid=None):
        return self._record(COMM, struct.pack("<II", pid, tid or pid) + padded(name), pid, time,
                            USER_MODE | exec * DATA_OR_EXEC)

    def map(self, pid, time, start, name, size=0x1000, offset=0, inode=0, inline_id=b"",
            misc=USER_MODE, prot=5, old=False):
        body = struct.pack("<ii", pid, pid) + words(start, size, offset)
        if not old:
            body += struct.pack("<B3x20s", len(inline_id), inline_id) if inline_id else \
                struct.pack("<IIQQ", 8, 1, inode, 0)
            body += struct.pack("<II", prot, 2)
        return self._record(MMAP if old else MMAP2, body + padded(name), pid, time,
                            misc | bool(inline_id) * INLINE_ID)

    def lost(self, time, count):
        return self._record(LOST, words(0, count), 0, time)

    def cgroup(self, number, path):
        return self._record(CGROUP_NAME, words(number) + padded(path), 0, 0)

    def ksymbol(self, time, address, name):
        return self._record(KSYMBOL, struct.pack("<QIHH", address, 64, 1, 0) + padded(name), 0,
                            time)


def file_form(events, records, features=None):
    features = dict(sorted((features or {}).items()))
    ids, attrs, data = b"", b"", b"".join(records)
    for event in events:
        attrs += event.attr + words(104 + len(ids), 8 * len(event.ids))
        ids += words(*event.ids)
    start = 104 + len(ids) + len(attrs)
    table, at = b"", start + len(data) + 16 * len(features)
    for contents in features.values():
        table, at = table + words(at, len(contents)), at + len(contents)
    header = b"PERFILE2" + words(104, len(attrs) // len(events), 104 + len(ids), len(attrs), start,
                                 len(data), 0, 0, sum(1 << bit for bit in features), 0, 0, 0)
    return header + ids + attrs + data + table + b"".join(features.values())


def pipe_form(events, records, features=None):
    return b"".join([
        b"PERFILE2", words(16), *(record(ATTR, event.attr + words(*event.ids)) for event in events),
        *(record(FEATURE, words(bit) + contents) for bit, contents in (features or {}).items()),
        *records])


def compressed(records, piece, kind=COMPRESSED):
    """One zstd stream of raw blocks, cut into records without regard to those inside."""
    data, found = b"".join(records), []
    for at in range(0, len(data), piece):
        part = data[at:at + piece]
        body = ZSTD_FRAME * (not at) + (len(part) << 3).to_bytes(3, "little") + part
        if kind == COMPRESSED2:
            body = words(len(body)) + body + bytes(-len(body) % 8)
        found += [record(kind, body, 0), record(ROUND, misc=0)]
    return found


def split(data):
    """The records of either form, each with its payload."""
    at, size = (16, len(data) - 16) if data[8] == 16 else struct.unpack_from("<QQ", data, 40)
    end, found = at + size, []
    while at < end:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        if kind in (TRACING_DATA, AUXTRACE):
            size += struct.unpack_from("<Q" if kind == AUXTRACE else "<I", data, at + 8)[0]
        found.append(data[at:at + size])
        at += size
    return found


def kind_of(one_record):
    return struct.unpack_from("<I", one_record)[0]


def story(event):
    """A little of everything that the reader knows."""
    chain = (IN_KERNEL, 2**64 - 2**30, IN_USER, 0x1010, 0x2020)
    return [event.map(-1, 0, 2**64 - 2**31, "[kernel.kallsyms]_text", 2**31 - 1, misc=KERNEL_MODE),
            event.task(FORK, 7, 0), event.comm(7, 0, "sh"), event.cgroup(9, "/a"),
            event.map(7, 0, 0x1000, "/bin/sh", 0x4000, inline_id=bytes(range(20))),
            event.task(FORK, 8, 10, 7), event.task(FORK, 8, 11, tid=9),
            event.sample(8, 12, chain[1], chain, KERNEL_MODE, cgroup=9),
            event.comm(8, 20, "ls", exec=True), event.map(8, 21, 0x1000, "/bin/ls", old=True),
            event.sample(8, 22, 0x1010, chain[2:]), event.map(7, 15, 0x2000, "[unmapped]"),
            event.lost(30, 4), event.map(7, 30, 0x1000, "[uncertain]"),
            event.ksymbol(31, 2**64 - 2**20, "bpf_prog"), event.task(EXIT, 8, 40, 7)]


def write_seeds(folder):
    plain, full = Event(ids=(5,)), Event(EVERY_FIELD, ids=(1, 2))
    other, old = Event(IP | TID | TIME | IDENTIFIER, (3,)), Event(size=64, sample_id_all=False)
    features = {BUILD_ID_FEATURE: build_id("/bin/ls", b"id"), ARCH_FEATURE: string("x86_64"),
                12: struct.pack("<III", 1, 0, 1) + string("name") + words(5), 29: words(1, 2, 3)}
    payloads = [record(TRACING_DATA, words(8)) + bytes(8), record(AUXTRACE, words(8)) + bytes(8),
                build_id("/bin/sh", b"id", kind=BUILD_ID), record(78, words(2, 5) + padded("e"))]
    contents = [([plain], story(plain) + payloads), ([old], story(old)),
                ([full, other], story(full) + story(other)),
                ([plain], compressed(story(plain), 300)),
                ([plain], compressed(story(plain), 500, COMPRESSED2))]
    for number, (events, records) in enumerate(contents):
        for form in file_form, pipe_form:
            Path(folder, f"{form.__name__}-{number}").write_bytes(form(events, records, features))


if __name__ == "__main__":
    write_seeds(sys.argv[1])

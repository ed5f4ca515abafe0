"""Writes the memory of a tiny V8 for javascript_fuzz: an optimized, a baseline and an interpreted
frame, and a string of each form."""
import struct
import sys

BASE, STACK_SIZE, FIRST_FRAME, SIZE = 0x100000, 1024, 64, 4096
SHARED, SCOPE, SCRIPT, CODE, STREAM, WRAPPER, BYTECODE, BYTES, OTHER = (
    200, 201, 202, 204, 205, 206, 207, 209, 210)
memory, maps = bytearray(STACK_SIZE), {}


def small(number):
    return number << 32


def put(*words, tail=b""):
    address = BASE + len(memory)
    memory.extend(struct.pack(f"<{len(words)}Q", *words) + tail + bytes(-len(tail) % 8))
    return address + 1


def new(kind, *words, tail=b""):
    if kind not in maps:
        maps[kind] = put(0, small(kind) | 1 << 63, 0)
    return put(maps[kind], *words, tail=tail)


def text(value):
    return new(8, small(len(value)), tail=value.encode())


def array(data):
    return new(BYTES, small(len(data)), tail=data)


def function(name, number):
    scope = new(SCOPE, 7 << 12, 0, 0, small(2), small(4), text(""), 0, name)
    return new(SHARED, bytecode, 0, scope, 0, script, 0, small(number))


def code(kind, data, positions):
    """Returns an address among its instructions."""
    address = new(CODE, data, array(positions), 0, 0, 0, small(kind), 64)
    stream = new(STREAM, address, 0, 0, tail=bytes(range(2, 130, 2)) + bytes(32))
    struct.pack_into("<Q", memory, address - 1 - BASE + 40, stream + 31)
    return stream + 31 + 40


source = new(3, small(8), text("..a\nb\r\nc\nd"), small(2))
script = new(SCRIPT, source, new(5, small(15), text("file:///a%20b.js")), 0, 0, 0, 0, 0, small(7))
bytecode = new(BYTECODE, small(4), 0, array(b"\2\14\4\14"), 0, 0, 0, 0, tail=b"\11\0\12\0")
outer = function(new(1, small(4), text("ou"), new(0, small(2), tail="t函".encode("utf-16le"))), 1)
inner = function(new(10, small(5), 0, text("inner") + 15), 2)
data = new(OTHER, small(9), 0, 0, 0, new(OTHER, small(1), inner | 2), 0, 0, small(5),
           new(WRAPPER, outer), array(struct.pack("<QQ", 4, 0)))
places = [code(12, data, b"\2\210\200\200\200\20"), code(10, bytecode, b"\4\40\40"), BASE + 9000]
struct.pack_into("<QQ", memory, 8, BASE + FIRST_FRAME, places[0])
for index, shared in enumerate([outer, inner, outer]):
    frame, closure = FIRST_FRAME * (index + 1), new(OTHER, 0, 0, 0, shared)
    struct.pack_into("<7Q", memory, frame - 40, small(65), bytecode, 0, closure, script,
                     BASE + frame + FIRST_FRAME, places[(index + 1) % 3])
sys.stdout.buffer.write(memory.ljust(SIZE, b"\0"))

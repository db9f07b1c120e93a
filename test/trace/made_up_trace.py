"""Trace files packed as docs/trace-format.md lays them out, without any of peerscope's code."""

import struct
import zlib

ENTER, LEAVE, POLLS_BEGIN, POLLS_END, COMMENT = 32, 0, 1, 2, 5
SEND, RECEIVE, POST, REQUEST, PERSISTENT, START, DONE, FREE = 6, 7, 8, 11, 12, 13, 14, 17
PHASE, LIFECYCLE, CHECKPOINT, SUSPEND = 19, 20, 1, 3
ANY = -1
WORLD = 'world "100%d"'


def text(words):
    return [*words.encode(), 0]


def send(peer, size=8, tag=0):
    return [SEND, 0, peer + 1, tag + 1, size]


def receive(peer, size=8, tag=0):
    return [RECEIVE, 0, peer + 1, tag + 1, size]


def post(peer, tag=0):
    return [POST, 0, peer + 1, tag + 1]


def handle(step):
    """Relative to the last one."""
    return 2 * (2 * step if step >= 0 else -2 * step - 1)


def done(step, peer=0, size=8):
    return [DONE, handle(step), peer + 1, 1, size]


def calls(*listed):
    """Each is (start, end, the numbers of its details)."""
    numbers, time = [], 0
    for start, end, details in listed:
        numbers += [ENTER, start - time, *details, LEAVE, end - start]
        time = end
    return numbers


def _chunks(rank, stream, numbers):
    data = bytearray()
    for number in numbers:
        while number >= 128:
            data.append(number & 127 | 128)
            number >>= 7
        data.append(number)
    for position in range(0, len(data) or 1, 50_000):
        part = data[position : position + 50_000]
        checked = struct.pack("<IiiIq", len(part), rank, stream, 0, position) + part
        yield b"PEERTRAC" + struct.pack("<II", 1, zlib.adler32(checked)) + checked


def write(folder, *streams, phases=(), lifecycle=()):
    """One thread for each rank, with one routine and one communicator."""
    defined = [21, 0, *text("MPI_Call"), *text("MPI_Call"), *text("point-to-point")]
    defined += [22, 1, 0, len(streams), 1, 23, 0, 1, 1, 0, 24, 0, *text(WORLD)]
    with (folder / "node-made-up.trace").open("wb") as file:
        for rank, numbers in enumerate(streams):
            for stream, own in {-1: defined, 0: numbers, -2: phases, -3: lifecycle, -5: []}.items():
                file.writelines(_chunks(rank, stream, own))

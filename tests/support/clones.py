"""Copies of a real tape, as if other ranks on other hosts had written them."""

import struct

HEADER_AT, SIZE_AT = 40, 12
FIELDS = {
    "run_id": 2,
    "host": 3,
    "pid": 4,
    "rank": 6,
    "world_size": 8,
    "wall_time": 12,
    "clock_error": 15,
}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def clone(tape, **header):
    """The tape's bytes with these fields of its header set. In protobuf, the last value wins."""
    added = b"".join(
        varint(FIELDS[name] << 3 | 2) + varint(len(value)) + value.encode()
        if isinstance(value, str)
        else varint(FIELDS[name] << 3) + varint(value)
        for name, value in header.items()
    )
    copy = bytearray(tape)
    (size,) = struct.unpack_from("<I", copy, SIZE_AT)
    struct.pack_into("<I", copy, SIZE_AT, size + len(added))
    copy[HEADER_AT + size : HEADER_AT + size + len(added)] = added
    return copy


def write_ranks(directory, tapes):
    """One job of these tapes' bytes, eight ranks to a host."""
    directory.mkdir()
    for rank, tape in enumerate(tapes):
        header = {"host": f"node{rank // 8}", "pid": 5_000_000 + rank, "world_size": len(tapes)}
        (directory / f"rank{rank}.tape").write_bytes(clone(tape, rank=rank, **header))

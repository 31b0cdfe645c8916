"""PostgreSQL's `hashtext`, by which Citus places a player. Asking the database would cost each new player a trip."""

import struct

_MASK = 0xFFFFFFFF
_START = 0x9E3779B9 + 3923095


def hashtext(text: str) -> int:
    """Bob Jenkins's lookup3 as PostgreSQL has it, on a little-endian server."""
    data = text.encode()
    whole = len(data) // 12 * 12
    a = b = c = _START + len(data) & _MASK
    for x, y, z in struct.iter_unpack("<III", data[:whole]):
        a, b, c = a + x & _MASK, b + y & _MASK, c + z & _MASK
        for bits in (4, 6, 8, 16, 19, 4):
            a, b, c = b, c + b & _MASK, (a - c ^ _rotate(c, bits)) & _MASK
    x, y, z = struct.unpack("<III", data[whole:].ljust(12, b"\0"))
    a, b, c = a + x & _MASK, b + y & _MASK, c + (z << 8) & _MASK
    for bits in (14, 11, 25, 16, 4, 14, 24):
        a, b, c = b, (c ^ b) - _rotate(b, bits) & _MASK, a
    return int(b - (b >> 31 << 32))


def _rotate(word: int, bits: int) -> int:
    return (word << bits | word >> 32 - bits) & _MASK

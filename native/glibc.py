"""Let Debian's build of Chibi load on a glibc older than 2.38.

It needs 2.38 only for new versions of fmod and sscanf, and Chibi uses nothing that is new in
them. So the library's dynamic tables are pointed at the old versions. No code changes.
"""

import os
import struct
from collections.abc import Iterator

NEEDED = (2, 38)
_NEW_VERSION = b"GLIBC_2.38"
_NEW_PREFIX = b"__isoc23_"
_SYMBOLS, _VERSION_NEEDS = 11, 0x6FFFFFFE


def adapt_if_needed(library: bytes) -> bytes:
    version = (os.confstr("CS_GNU_LIBC_VERSION") or "glibc 0.0").split()[1]
    is_new = tuple(map(int, version.split(".")[:2])) >= NEEDED
    return library if is_new or _NEW_VERSION not in library else adapt(library)


def adapt(library: bytes) -> bytes:
    """For a 64-bit little-endian ELF file."""
    image = bytearray(library)
    (table,) = struct.unpack_from("<Q", image, 0x28)
    entry_size, count = struct.unpack_from("<HH", image, 0x3A)
    # Each is (type, offset, size, link, info).
    sections = [
        struct.unpack_from("<4xI16xQQII", image, table + index * entry_size)
        for index in range(count)
    ]
    _, needs, _, link, files = next(each for each in sections if each[0] == _VERSION_NEEDS)
    strings = sections[link][1]

    def name_at(field: int) -> bytes:
        start = strings + struct.unpack_from("<I", image, field)[0]
        return bytes(image[start : image.index(0, start)])

    for versions in _versions_by_file(image, needs, files):
        names = {name_at(version + 8): version for version in versions}
        if _NEW_VERSION in names:
            oldest = min(names, key=lambda name: [int(part) for part in name[6:].split(b".")])
            for field in (0, 8):  # the version's hash and its name
                new, old = names[_NEW_VERSION] + field, names[oldest] + field
                image[new : new + 4] = image[old : old + 4]

    _, symbols, size, _, _ = next(each for each in sections if each[0] == _SYMBOLS)
    for symbol in range(symbols, symbols + size, 24):
        if name_at(symbol).startswith(_NEW_PREFIX):
            (name,) = struct.unpack_from("<I", image, symbol)
            struct.pack_into("<I", image, symbol, name + len(_NEW_PREFIX))
    return bytes(image)


def _versions_by_file(image: bytearray, need: int, files: int) -> Iterator[list[int]]:
    """For each library that is needed, the offsets of the records of its needed versions."""
    for _ in range(files):
        count, first, following = struct.unpack_from("<2xH4xII", image, need)
        versions = [need + first]
        while len(versions) < count:
            versions.append(versions[-1] + struct.unpack_from("<I", image, versions[-1] + 12)[0])
        yield versions
        need += following

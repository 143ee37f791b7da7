"""Which glibc a library needs, and letting Debian's build of Chibi load on one older than 2.38.

Chibi needs 2.38 only for new versions of fmod and sscanf, and uses nothing that is new in them.
So the library's dynamic tables are pointed at the old versions. No code changes.
"""

import struct
from collections.abc import Iterator

_NEW_VERSION = b"GLIBC_2.38"
_FIRST_VERSIONS = (b"GLIBC_2.2.5", b"GLIBC_2.17")  # on x86-64, and on arm64
_NEW_PREFIX = b"__isoc23_"
_SYMBOLS, _VERSION_NEEDS = 11, 0x6FFFFFFE


def needed_versions(library: bytes) -> set[str]:
    """Such as GLIBC_2.34."""
    return {name.decode() for versions in _Tables(library).versions() for name in versions}


def adapt(library: bytes) -> bytes:
    tables, image = _Tables(library), bytearray(library)
    for versions in tables.versions():
        if _NEW_VERSION in versions:
            oldest = next(name for name in _FIRST_VERSIONS if name in versions)
            for field in (0, 8):  # the version's hash and its name
                new, old = versions[_NEW_VERSION] + field, versions[oldest] + field
                image[new : new + 4] = image[old : old + 4]
    for symbol in tables.symbols():
        if tables.name_at(symbol).startswith(_NEW_PREFIX):
            (name,) = struct.unpack_from("<I", image, symbol)
            struct.pack_into("<I", image, symbol, name + len(_NEW_PREFIX))
    return bytes(image)


class _Tables:
    """The dynamic tables of a 64-bit little-endian ELF file."""

    def __init__(self, image: bytes) -> None:
        self._image = image
        (table,) = struct.unpack_from("<Q", image, 0x28)
        entry_size, count = struct.unpack_from("<HH", image, 0x3A)
        # Each is (type, offset, size, link, info).
        sections = [
            struct.unpack_from("<4xI16xQQII", image, table + index * entry_size)
            for index in range(count)
        ]
        self._by_type = {kind: rest for kind, *rest in sections}
        self._strings = sections[self._by_type[_SYMBOLS][2]][1]

    def name_at(self, field: int) -> bytes:
        start = self._strings + struct.unpack_from("<I", self._image, field)[0]
        return self._image[start : self._image.index(0, start)]

    def symbols(self) -> range:
        start, size, _, _ = self._by_type[_SYMBOLS]
        return range(start, start + size, 24)

    def versions(self) -> Iterator[dict[bytes, int]]:
        """For each library that is needed, its needed versions and the offsets of their records."""
        need, _, _, files = self._by_type.get(_VERSION_NEEDS, (0, 0, 0, 0))
        for _ in range(files):
            count, first, following = struct.unpack_from("<2xH4xII", self._image, need)
            records = [need + first]
            while len(records) < count:
                (step,) = struct.unpack_from("<I", self._image, records[-1] + 12)
                records.append(records[-1] + step)
            yield {self.name_at(record + 8): record for record in records}
            need += following

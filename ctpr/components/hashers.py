import hashlib
import zlib

import attrs

from ctpr._util import require


@attrs.frozen
class Shake256:
    """The paper's hash."""

    name = "shake256"

    def digest(self, data: bytes, size: int) -> bytes:
        return hashlib.shake_256(data).digest(size)


@attrs.frozen
class Shake128:
    """SHAKE at the lower security level."""

    name = "shake128"

    def digest(self, data: bytes, size: int) -> bytes:
        return hashlib.shake_128(data).digest(size)


@attrs.frozen
class Blake3:
    """BLAKE3's extendable output."""

    name = "blake3"

    def digest(self, data: bytes, size: int) -> bytes:
        return require("blake3", "blake3").blake3(data).digest(size)


@attrs.frozen
class Crc32:
    """Weak on purpose: the CRC-32 of the data and a counter, for each four bytes."""

    name = "crc32"

    def digest(self, data: bytes, size: int) -> bytes:
        state = zlib.crc32(data)
        words = [zlib.crc32(counter.to_bytes(4), state) for counter in range((size + 3) // 4)]
        return b"".join([word.to_bytes(4) for word in words])[:size]

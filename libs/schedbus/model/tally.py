"""What a set of objects adds up to, so that two parties can compare sets cheaply."""

from dataclasses import dataclass

import xxhash

from schedbus.model.events import Marker


def digest(key: str, uid: str, resource_version: str) -> int:
    return xxhash.xxh3_64_intdigest(f"{key} {uid} {resource_version}".encode())


@dataclass(slots=True)
class Tally:
    """The count and XOR of the live objects' digests. Order does not matter."""

    count: int = 0
    xor: int = 0

    def add(self, digest: int) -> None:
        self.count += 1
        self.xor ^= digest

    def remove(self, digest: int) -> None:
        self.count -= 1
        self.xor ^= digest

    @property
    def hash(self) -> str:
        return f"{self.xor:016x}"

    def matches(self, marker: Marker) -> bool:
        return (self.count, self.hash) == (marker.count, marker.hash)

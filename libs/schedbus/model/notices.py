"""What `follow` tells its reader."""

from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Added(Generic[T]):
    """An object that the reader does not have."""

    object: T
    stub: str = ""
    """Why `object` holds only the bare essentials: it was too large, or unreadable."""


@dataclass(frozen=True, slots=True)
class Updated(Generic[T]):
    """A newer version of an object, with the same UID. Versions in between may be skipped."""

    object: T
    old: T
    """The version that the reader was last given."""
    stub: str = ""


@dataclass(frozen=True, slots=True)
class Deleted(Generic[T]):
    """The object is gone, has given way to another UID, or no longer passes the filters."""

    object: T
    """The version that the reader was last given."""


@dataclass(frozen=True, slots=True)
class Synced:
    """What the reader has been given adds up to what the watcher has lately confirmed."""


@dataclass(frozen=True, slots=True)
class Stale:
    """Until the next `Synced`, what the reader has may be out of date."""

    reason: str


@dataclass(frozen=True, slots=True)
class Reset:
    """Changes were lost. Forget every object: the current ones come again, and then `Synced`."""

    reason: str


Notice: TypeAlias = Added[T] | Updated[T] | Deleted[T] | Synced | Stale | Reset

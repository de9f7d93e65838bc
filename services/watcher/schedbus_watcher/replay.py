"""What a watcher learns by reading a kind's stream: all that it needs to write to it. No I/O."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeVar

from schedbus.bus.pulls import SECOND
from schedbus.bus.reader import Entry
from schedbus.bus.subjects import Subjects
from schedbus.kinds import Filters, Kind
from schedbus.model.audit import Place
from schedbus.model.errors import UNREADABLE
from schedbus.model.events import Event, Marker
from schedbus.model.meta import Object
from schedbus_watcher.published import PublishedIndex

T = TypeVar("T", bound=Object)

_MOST_AHEAD = 50_000


class Tombstone(NamedTuple):
    sequence: int
    stored_at: float
    """Seconds since 1970, on NATS's clock."""


@dataclass
class Anchor:
    """The last marker that added up and told where its watch was, and what has come since."""

    marker: Marker
    ahead: dict[str, int] = field(default_factory=dict)
    """By key, the version of its last event. A watch from the marker brings those again."""


class Replay(Generic[T]):
    def __init__(self, subjects: Subjects, kind: Kind[T], filters: Filters) -> None:
        self.published = PublishedIndex(subjects.cluster, kind, filters)
        self.tombstones: dict[str, Tombstone] = {}
        """By key, the oldest first."""
        self.garbage: list[int] = []
        """The sequences of messages that are not ours."""
        self.place: Place | None = None
        self.anchor: Anchor | None = None
        self.mismatches = 0
        """How many markers in a row have not added up."""
        self._subjects, self._kind = subjects, kind

    def take(self, entries: Sequence[Entry], marker: Marker | None, place: Place) -> None:
        for entry in entries:
            if event := own_event(self._subjects, self._kind, entry.subject, entry.data):
                self._restore(event, entry)
            # Any on the marker's subject goes with our first marker.
            elif entry.subject != self._subjects.marker(self._kind.name):
                self.garbage.append(entry.sequence)
        self.place = place
        if marker and self.published.tally.matches(marker):
            is_placed = marker.watch and marker.watch.resource_version.isdecimal()
            self.anchor, self.mismatches = Anchor(marker) if is_placed else None, 0
        elif marker:
            self.mismatches += 1

    def forget_swept(self, messages: int) -> None:
        """Given how many messages the stream has. Its writer removes the oldest tombstones."""
        kept = max(messages - self.published.tally.count - 1, 0)
        for key in list(islice(self.tombstones, max(len(self.tombstones) - kept, 0))):
            del self.tombstones[key]

    def _restore(self, event: Event[T], entry: Entry) -> None:
        self.published.restore(event)
        self.tombstones.pop(event.key, None)
        if event.gone:
            self.tombstones[event.key] = Tombstone(entry.sequence, entry.stored_at / SECOND)
        if anchor := self.anchor:
            # A delete that a list found has no version of its own.
            is_placed = event.resource_version.isdecimal() and not event.missed
            if is_placed and len(anchor.ahead) < _MOST_AHEAD:
                anchor.ahead[event.key] = int(event.resource_version)
            else:
                self.anchor = None


def own_event(subjects: Subjects, kind: Kind[T], subject: str, data: bytes) -> Event[Any] | None:
    with suppress(*UNREADABLE):
        event = kind.decode_event(data)
        if subject == subjects.state(kind.name, event.namespace, event.name):
            return event
    return None

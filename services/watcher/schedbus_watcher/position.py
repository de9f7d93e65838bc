"""Where a watch may go on from, as markers tell it to a successor. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import msgspec
import xxhash

from schedbus.kinds import Filters, Kind
from schedbus.kube.watch import WatchEvent, version_of
from schedbus.model.events import WatchPosition
from schedbus.runtime.version import VERSION
from schedbus_watcher.progress import Progress, growth, is_before


@cache
def recipe_of(kind: Kind[Any], filters: Filters) -> str:
    """Differs between two watchers if they might publish different things for one object."""
    selection = kind.path, kind.field_selector, kind.label_selector, kind.annotations
    fields = repr(msgspec.inspect.type_info(kind.struct))
    return xxhash.xxh3_64_hexdigest(msgspec.json.encode((VERSION, filters, selection, fields)))


@dataclass
class Position:
    """It moves as events are made, which is a moment before `progress` does."""

    progress: Progress
    api_version: str
    recipe: str
    ahead: Mapping[str, int] = field(default_factory=dict)
    """By key, the versions that a predecessor published after its last marker."""

    def __post_init__(self) -> None:
        self._version, self._count = self.progress.version, self.progress.count
        self._caught_up_at = str(max(self.ahead.values(), default=0))

    def advance(self, changes: Sequence[WatchEvent]) -> None:
        self._version = version_of(changes[-1].object)
        self._count = self.progress.count + growth(changes)

    def is_published(self, key: str, version: str) -> bool:
        return key in self.ahead and version.isdecimal() and int(version) <= self.ahead[key]

    def mark(self) -> WatchPosition | None:
        """None while the stream is ahead of the watch."""
        if is_before(self._version, self.progress.version):
            self._version, self._count = self.progress.version, self.progress.count
        if not self._version.isdecimal() or is_before(self._version, self._caught_up_at):
            return None
        self.ahead = {}
        return WatchPosition(
            api_version=self.api_version,
            resource_version=self._version,
            objects=self._count,
            recipe=self.recipe,
        )

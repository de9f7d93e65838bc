"""What a rule works out from the cluster ahead of any question."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeVar

from schedbus.kinds import Kind
from schedbus.model.meta import Object
from schedbus.scheduling.state.nodes import Ints

if TYPE_CHECKING:
    from schedbus.scheduling.state.cluster import ClusterState

T = TypeVar("T", bound=Object)


@dataclass(frozen=True)
class Changes:
    """What a table has yet to take in. The state has the new values."""

    nodes: Sequence[str]
    """Those that came, went or changed: themselves, their pods, or an object that describes one."""
    objects: Mapping[str, Mapping[str, Any]]

    def of(self, kind: Kind[T]) -> Mapping[str, T | None]:
        """By key, each changed object as the table last saw it; None for a new one. Not pods."""
        return self.objects.get(kind.name, {})


class Table(ABC):
    """Starts empty, and is told of each change. It must end up as if it had been built afresh."""

    @abstractmethod
    def update(self, state: "ClusterState", changes: Changes) -> None: ...

    @abstractmethod
    def rearrange(self, sources: Ints) -> None:
        """Nodes came, went or were relabelled. `sources` has each row's old row, or NOWHERE."""

    @abstractmethod
    def copy(self) -> Self:
        """A table that can be updated without changing this one."""

    def reads_pods(self, state: "ClusterState", node: str) -> bool:
        """Whether `update` will look at this node's pods, and not just at their totals."""
        return False

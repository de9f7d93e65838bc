"""What a reader makes of a workload: its pod templates, as its operator would fill them in."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from schedbus.workloads.fields import Field
from schedbus.workloads.objects import Manifest, Objects


@dataclass(frozen=True)
class Role:
    """One pod template of a workload."""

    template: Field
    replicas: int | None = None
    name: str = ""
    """Set where the kind can have several."""
    one_per_node: bool = False
    ignored: tuple[str, ...] = ()
    admitted: bool = False
    """It is a pod as the API server returned it."""


Reader = Callable[[Manifest, Objects], Iterable[Role]]
Readers = dict[tuple[str, str], Reader]
"""By API group and kind."""


def labelled(template: Field, labels: dict[str, str]) -> Field:
    return template.patched({"metadata": {"labels": labels}})


def extended(template: Field, **spec: Any) -> Field:
    """With additions to the pod's spec: its lists grow, and what it already sets stays."""
    return template.defaulted({"spec": spec})

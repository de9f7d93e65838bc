"""What a reader makes of a workload: its pod templates, as its operator would fill them in."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from schedbus.model.estimates import ExclusiveGroups, Gang
from schedbus.model.storage import ClaimTemplates
from schedbus.workloads.fields import Field
from schedbus.workloads.objects import Manifest, Objects


@dataclass(frozen=True)
class Role:
    """One pod template of a workload. `Component` explains the fields that it shares."""

    template: Field
    replicas: int | None = None
    name: str = ""
    """Set where the kind can have several."""
    minimum: int | None = None
    gang: Gang | None = None
    exclusive: ExclusiveGroups | None = None
    one_per_node: bool = False
    owner_uid: str = ""
    other_step: bool = False
    """It runs before or after the workload's main pods, and never beside them."""
    ignored: tuple[str, ...] = ()
    admitted: bool = False
    """It is a pod as the API server returned it."""
    claim_templates: ClaimTemplates | None = None


Reader = Callable[[Manifest, Objects], Iterable[Role]]
Readers = dict[tuple[str, str], Reader]
"""By API group and kind."""

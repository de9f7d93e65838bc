"""NodeResourceTopology (NRT): a node's NUMA zones, as its agent reports them."""

from schedbus.model.meta import Fields, Object
from schedbus.model.quantity import Quantity


class Attribute(Fields):
    name: str = ""
    value: str = ""


class ZoneResource(Fields):
    name: str = ""
    capacity: Quantity = ""
    allocatable: Quantity = ""
    available: Quantity = ""


class Zone(Fields):
    name: str = ""
    type: str = ""
    parent: str = ""
    resources: tuple[ZoneResource, ...] = ()


class NodeResourceTopology(Object):
    topology_policies: tuple[str, ...] = ()
    attributes: tuple[Attribute, ...] = ()
    zones: tuple[Zone, ...] = ()

    def attribute(self, name: str) -> str | None:
        return next((each.value for each in self.attributes if each.name == name), None)

    @property
    def resource_names(self) -> set[str]:
        """The resources that some zone lists."""
        return {resource.name for zone in self.zones for resource in zone.resources}

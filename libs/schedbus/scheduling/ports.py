"""Host ports: two pods on one node cannot listen on the same one."""

from collections.abc import Iterable
from typing import NamedTuple

from schedbus.model.pod import PodSpec

_EVERY_ADDRESS = "0.0.0.0"


class HostPort(NamedTuple):
    number: int
    protocol: str
    address: str


def host_ports(spec: PodSpec) -> list[HostPort]:
    """On the host's network every container port is a host port, though a template may not say."""
    return [
        HostPort(number, port.protocol or "TCP", port.host_ip or _EVERY_ADDRESS)
        for container in spec.running_containers
        for port in container.ports
        if (number := port.host_port or (port.container_port if spec.host_network else 0)) > 0
    ]


def clash(wanted: Iterable[HostPort], taken: Iterable[HostPort]) -> bool:
    mine = list(wanted)
    return any(
        (one.number, one.protocol) == (other.number, other.protocol)
        and (one.address == other.address or _EVERY_ADDRESS in (one.address, other.address))
        for other in taken
        for one in mine
    )

"""The ports that a pod takes on its node."""

from typing import NamedTuple

from schedbus.model.pod import PodSpec

_EVERY_ADDRESS = "0.0.0.0"


class HostPort(NamedTuple):
    number: int
    protocol: str
    address: str

    def conflicts(self, other: "HostPort") -> bool:
        return (self.number, self.protocol) == (other.number, other.protocol) and (
            self.address == other.address or _EVERY_ADDRESS in (self.address, other.address)
        )


def host_ports(spec: PodSpec) -> list[HostPort]:
    """On the host's network every container port is a host port, though a template may not say."""
    return [
        HostPort(number, port.protocol or "TCP", port.host_ip or _EVERY_ADDRESS)
        for container in spec.running_containers
        for port in container.ports
        if (number := port.host_port or (port.container_port if spec.host_network else 0)) > 0
    ]

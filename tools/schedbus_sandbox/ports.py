"""Loopback ports that stay ours while a server is down."""

import random
import socket
from pathlib import Path

from schedbus_sandbox.errors import SandboxError

LOOPBACK = "127.0.0.1"
_CANDIDATES = range(12_000, 32_000)


class Port:
    """A free port, which no other sandbox takes while this object lives.

    It lies outside the range that the kernel hands to outgoing connections, so a server can stop
    and come back on it. The claim is an abstract socket, which ends with its process.
    """

    def __init__(self) -> None:
        ephemeral = _ephemeral_ports()
        # Not the global generator: tests seed it, and would all pick the same ports.
        numbers = random.SystemRandom().sample(_CANDIDATES, 500)
        for number in sorted(numbers, key=ephemeral.__contains__):
            if claim := _claim(number):
                self.number = number
                self._claim = claim
                return
        raise SandboxError("found no free port on loopback")

    def __del__(self) -> None:
        if claim := getattr(self, "_claim", None):
            claim.close()


def _claim(number: int) -> socket.socket | None:
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0schedbus-port-{number}")
        with socket.socket() as trial:
            trial.bind((LOOPBACK, number))
    except OSError:
        claim.close()
        return None
    return claim


def _ephemeral_ports() -> range:
    try:
        low, high = Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()
    except OSError:
        return range(32_768, 61_000)
    return range(int(low), int(high) + 1)

"""A stand-in for what runs on each node: the kubelet, a topology exporter and a usage reporter."""

from schedbus_sandbox.agents.kubelet import OUTCOME
from schedbus_sandbox.agents.reports import NUMA_ZONES
from schedbus_sandbox.agents.runner import NodeAgents

__all__ = ["NUMA_ZONES", "OUTCOME", "NodeAgents"]

"""Build on the bus: ask the cache, follow a kind, add a controller or a kind of your own.

`__all__` is the public surface, and it only grows. Submodules may change with any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

# Every command imports this package, so a name costs nothing until it is used.
_HOMES = {
    "bus.follow": "follow",
    "client": "Client",
    "control": "Change Context Controller TerminalError Trigger diff on",
    "control.script": "run",
    "kinds": (
        "BROADCASTJOB COLOCATION JOB NODE NODEMETRIC NRT PENDINGPOD POD PODGROUP REPLICASET "
        "RESOURCEQUOTA STATEFULSET Kind custom_kind"
    ),
    "kube": "ApiError",
    "model.answers": "Listing NodeSummary",
    "model.errors": "InputError NotReadyError SchedbusError UnavailableError",
    "model.estimates": "Component Estimate EstimateQuery",
    "model.meta": "Fields Object",
    "model.node": "Node",
    "model.notices": "Added Deleted Notice Reset Stale Synced Updated",
    "model.pod": "Pod PodTemplate",
    "model.quantity": "amounts",
    "model.reservations": "Reservation Reservations Reserved",
    "model.resources": "Resource",
    "model.status": "Status",
    "model.usage": "UsageReport",
    "model.waiting": "Cause Explanation Pending WaitingItem",
    "model.whatif": "WhatIf",
    "model.zones": "NodeTopology",
    "runtime.settings": "Settings",
    "model.requests": "effective_request",
    "workloads": "Workload read_workload",
}

if TYPE_CHECKING:
    from schedbus.bus.follow import follow
    from schedbus.client import Client
    from schedbus.control import Change, Context, Controller, TerminalError, Trigger, diff, on
    from schedbus.control.script import run
    from schedbus.kinds import (
        BROADCASTJOB,
        COLOCATION,
        JOB,
        NODE,
        NODEMETRIC,
        NRT,
        PENDINGPOD,
        POD,
        PODGROUP,
        REPLICASET,
        RESOURCEQUOTA,
        STATEFULSET,
        Kind,
        custom_kind,
    )
    from schedbus.kube import ApiError
    from schedbus.model.answers import Listing, NodeSummary
    from schedbus.model.errors import InputError, NotReadyError, SchedbusError, UnavailableError
    from schedbus.model.estimates import Component, Estimate, EstimateQuery
    from schedbus.model.meta import Fields, Object
    from schedbus.model.node import Node
    from schedbus.model.notices import Added, Deleted, Notice, Reset, Stale, Synced, Updated
    from schedbus.model.pod import Pod, PodTemplate
    from schedbus.model.quantity import amounts
    from schedbus.model.requests import effective_request
    from schedbus.model.reservations import Reservation, Reservations, Reserved
    from schedbus.model.resources import Resource
    from schedbus.model.status import Status
    from schedbus.model.usage import UsageReport
    from schedbus.model.waiting import Cause, Explanation, Pending, WaitingItem
    from schedbus.model.whatif import WhatIf
    from schedbus.model.zones import NodeTopology
    from schedbus.runtime.settings import Settings
    from schedbus.workloads import Workload, read_workload
else:

    def __getattr__(name):
        for module, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"schedbus.{module}"), name)
        raise AttributeError(f"module 'schedbus' has no attribute {name!r}")

    def __dir__():
        return list(__all__)


__all__ = [
    "BROADCASTJOB",
    "COLOCATION",
    "JOB",
    "NODE",
    "NODEMETRIC",
    "NRT",
    "PENDINGPOD",
    "POD",
    "PODGROUP",
    "REPLICASET",
    "RESOURCEQUOTA",
    "STATEFULSET",
    "Added",
    "ApiError",
    "Cause",
    "Change",
    "Client",
    "Component",
    "Context",
    "Controller",
    "Deleted",
    "Estimate",
    "EstimateQuery",
    "Explanation",
    "Fields",
    "InputError",
    "Kind",
    "Listing",
    "Node",
    "NodeSummary",
    "NodeTopology",
    "NotReadyError",
    "Notice",
    "Object",
    "Pending",
    "Pod",
    "PodTemplate",
    "Reservation",
    "Reservations",
    "Reserved",
    "Reset",
    "Resource",
    "SchedbusError",
    "Settings",
    "Stale",
    "Status",
    "Synced",
    "TerminalError",
    "Trigger",
    "UnavailableError",
    "Updated",
    "UsageReport",
    "WaitingItem",
    "WhatIf",
    "Workload",
    "amounts",
    "custom_kind",
    "diff",
    "effective_request",
    "follow",
    "on",
    "read_workload",
    "run",
]

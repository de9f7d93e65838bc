"""The kinds of object that the bus carries."""

from typing import Any

from schedbus.kinds import (
    admission,
    builtin,
    devices,
    kueue,
    queues,
    reservations,
    storage,
    waiting,
)
from schedbus.kinds.builtin import (
    BROADCASTJOB,
    COLOCATION,
    NODE,
    NODEMETRIC,
    NRT,
    POD,
    PODGROUP,
    REPLICASET,
    RESOURCEQUOTA,
    STATEFULSET,
)
from schedbus.kinds.custom import custom_kind
from schedbus.kinds.kind import Filters, Index, Kind, check_kind_name, check_name
from schedbus.kinds.waiting import JOB, PENDINGPOD

BUILTIN: dict[str, Kind[Any]] = {
    kind.name: kind
    for module in (builtin, admission, storage, waiting, devices, queues, kueue, reservations)
    for kind in vars(module).values()
    if isinstance(kind, Kind)
}
"""Every kind that one of those modules declares."""

__all__ = [
    "BROADCASTJOB",
    "BUILTIN",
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
    "Filters",
    "Index",
    "Kind",
    "check_kind_name",
    "check_name",
    "custom_kind",
]

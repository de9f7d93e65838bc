"""The kinds of object that the bus carries."""

from schedbus.kinds.builtin import (
    BROADCASTJOB,
    BUILTIN,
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
from schedbus.kinds.kind import Filters, Kind, check_kind_name, check_name

__all__ = [
    "BROADCASTJOB",
    "BUILTIN",
    "COLOCATION",
    "NODE",
    "NODEMETRIC",
    "NRT",
    "POD",
    "PODGROUP",
    "REPLICASET",
    "RESOURCEQUOTA",
    "STATEFULSET",
    "Filters",
    "Kind",
    "check_kind_name",
    "check_name",
    "custom_kind",
]

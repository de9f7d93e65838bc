"""Lends what a node's high-priority pods leave unused to batch pods, as Koordinator does."""

from schedbus.control import Controller
from schedbus.kinds import NODEMETRIC, NRT, POD
from schedbus.model.koordinator import BATCH_CONTROLLER
from schedbus_reconciler.batchresource.memory import remembered_keys
from schedbus_reconciler.batchresource.reconcile import reconcile
from schedbus_reconciler.batchresource.triggers import TRIGGERS

CONTROLLER = Controller(
    BATCH_CONTROLLER,
    TRIGGERS,
    reconcile,
    reads=(POD,),
    optional=(NRT, NODEMETRIC),
    remembered_keys=remembered_keys,
)

__all__ = ["CONTROLLER"]

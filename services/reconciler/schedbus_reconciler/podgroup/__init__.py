"""Gives Volcano's ordinary pods a PodGroup: one for each controller, or for each bare pod."""

from schedbus.control import Controller
from schedbus.kinds import REPLICASET, STATEFULSET
from schedbus_reconciler.podgroup.reconcile import reconcile
from schedbus_reconciler.podgroup.triggers import TRIGGERS

CONTROLLER = Controller("podgroup", TRIGGERS, reconcile, optional=(REPLICASET, STATEFULSET))

__all__ = ["CONTROLLER"]

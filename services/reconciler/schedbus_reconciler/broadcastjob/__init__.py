"""OpenKruise BroadcastJobs: one pod on every node that fits."""

from schedbus.control import Controller
from schedbus_reconciler.broadcastjob.reconcile import reconcile
from schedbus_reconciler.broadcastjob.triggers import TRIGGERS

CONTROLLER = Controller(
    name="broadcastjob",
    triggers=TRIGGERS,
    reconcile=reconcile,
    remembered_keys=lambda ctx: ctx.memory.fields(),
)

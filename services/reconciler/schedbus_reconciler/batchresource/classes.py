"""Koordinator's QoS and priority classes."""

from schedbus.model.pod import Pod
from schedbus.model.qos import qos_of

QOS_LABEL = "koordinator.sh/qosClass"
PRIORITY_LABEL = "koordinator.sh/priority-class"

PROD, MID, BATCH, FREE = "koord-prod", "koord-mid", "koord-batch", "koord-free"

_QOS_CLASSES = ("LSE", "LSR", "LS", "BE", "SYSTEM")
_KUBERNETES_QOS = {"Guaranteed": "LSR", "BestEffort": "BE"}
_PRIORITY_BY_THOUSAND = {9: PROD, 7: MID, 5: BATCH, 3: FREE}


def qos_class(pod: Pod) -> str:
    label = pod.metadata.labels.get(QOS_LABEL, "")
    return label if label in _QOS_CLASSES else _KUBERNETES_QOS.get(qos_of(pod), "LS")


def priority_class(pod: Pod) -> str:
    by_value = _PRIORITY_BY_THOUSAND.get((pod.spec.priority or 0) // 1000, "")
    named = pod.metadata.labels.get(PRIORITY_LABEL, by_value)
    if named in _PRIORITY_BY_THOUSAND.values():
        return named
    return BATCH if qos_class(pod) == "BE" else PROD


def is_high(priority: str) -> bool:
    """Whether this class runs on the node's own resources, and so leaves less to reclaim."""
    return priority not in (BATCH, FREE)

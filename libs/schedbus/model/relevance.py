"""Which pods count for a node's topology fingerprint."""

from schedbus.model.pod import Pod

INFORMER_MODES = ("shared", "dedicated")


def other_mode(informer_mode: str) -> str:
    return next(mode for mode in INFORMER_MODES if mode != informer_mode)


def is_relevant(pod: Pod, informer_mode: str) -> bool:
    """A kubelet lists finished pods until they are deleted; only `dedicated` counts them too."""
    if informer_mode == "shared":
        return pod.status.phase == "Running"
    return bool(pod.spec.node_name) and pod.status.phase != "Pending"

"""New nodes that are like one of the cluster's."""

from collections.abc import Sequence

from msgspec.structs import replace

from schedbus.kinds import NODE
from schedbus.model.errors import InputError
from schedbus.model.meta import ObjectMeta
from schedbus.model.node import Node, NodeSpec
from schedbus.model.pod import Pod, PodStatus
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Profile
from schedbus.scheduling.state.cluster import ClusterState

_HOSTNAME = "kubernetes.io/hostname"
_PASSING_TAINTS = ("node.kubernetes.io/", "ToBeDeletedByClusterAutoscaler", "DeletionCandidateOf")
"""They tell how one node is doing, and not what kind of node it is."""


def node_named(state: ClusterState, name: str) -> Node:
    if name not in (nodes := state.objects(NODE)):
        raise InputError(f"no node is named {name[:253]!r}")
    node: Node = nodes[name]
    return node


def add_copies(
    state: ClusterState, name: str, count: int, cycle: CycleState, profile: Profile
) -> list[str]:
    """Each is ready, and has the DaemonSets' pods and the devices of the original."""
    node = node_named(state, name)
    daemons = [pod for pod in state.pods_on(name) if _is_daemon(pod)]
    if any(pod.spec.resource_claims for pod in daemons):
        cycle.ignored.add("the devices that DaemonSets would claim on the new nodes")
    cycle.budget.spend(count * (150 + 80 * len(daemons)))
    # No real node has such a name.
    names = [f"{name} (copy {number + 1})" for number in range(count)]
    for each in names:
        _add_copy(state, node, each, daemons)
        for rule in profile.rules:
            for kind, obj in list(rule.node_objects(state, name, each)):
                state.put(kind, obj.key, obj)
    return names


def _add_copy(state: ClusterState, node: Node, name: str, daemons: Sequence[Pod]) -> None:
    # Drivers have labels of their own for a node's name.
    labels = {
        key: name if key == _HOSTNAME or value == node.key else value
        for key, value in node.metadata.labels.items()
    }
    taints = tuple(each for each in node.spec.taints if not each.key.startswith(_PASSING_TAINTS))
    state.add_empty_node(
        Node(ObjectMeta(name, labels=labels), NodeSpec(taints=taints), node.status)
    )
    for pod in daemons:
        if pod.spec.node_selector.items() <= labels.items():
            meta = replace(pod.metadata, name=f"{pod.metadata.name} on {name}", uid="")
            status = PodStatus("Running", pod.status.qos_class)
            state.add_pod(Pod(meta, replace(pod.spec, node_name=name), status))


def _is_daemon(pod: Pod) -> bool:
    owner, is_going = pod.metadata.controller, pod.finished or pod.metadata.deletion_timestamp
    return owner is not None and owner.kind == "DaemonSet" and not is_going

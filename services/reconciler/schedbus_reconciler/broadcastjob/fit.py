"""Which nodes a job is meant for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from schedbus.model.node import Node
from schedbus.model.pod import PodSpec
from schedbus.model.quantity import nanos, round_up
from schedbus.model.requests import spec_request, with_default_requests
from schedbus.scheduling.fit import misfit
from schedbus_reconciler.broadcastjob.pods import Member

_JOBS_REMEMBERED = 256


class Fit:
    """Whether a node could hold the pod if it held no other."""

    def __init__(self, spec: PodSpec) -> None:
        self.spec = spec
        self._request = spec_request(with_default_requests(spec)) | {"pods": 1}

    def __call__(self, node: Node) -> bool:
        allocatable = node.status.allocatable
        return misfit(self.spec, node) is None and all(
            amount <= round_up(name, nanos(allocatable.get(name, 0)))
            for name, amount in self._request.items()
        )


@dataclass
class Fleet:
    """The nodes at one moment, with the answers already worked out from them."""

    nodes: Mapping[str, Node]
    _fitting: dict[str, tuple[PodSpec, frozenset[str]]] = field(default_factory=dict)

    def fitting(self, job_uid: str, spec: PodSpec) -> frozenset[str]:
        known = self._fitting.pop(job_uid, None)
        if known is None or known[0] != spec:
            fits = Fit(spec)
            known = spec, frozenset(name for name, node in self.nodes.items() if fits(node))
        self._fitting[job_uid] = known
        if len(self._fitting) > _JOBS_REMEMBERED:
            del self._fitting[next(iter(self._fitting))]
        return known[1]

    def desired(self, job_uid: str, spec: PodSpec, members: Iterable[Member]) -> set[str]:
        """The nodes that the job wants. One with a pod is judged by that pod."""
        fitting = self.fitting(job_uid, spec)
        kept: set[str] = set()
        lost: set[str] = set()
        for member in members:
            stays = keeps(member, self.nodes.get(member.node), template_fits=member.node in fitting)
            (kept if stays else lost).add(member.node)
        return kept | (fitting - lost)


def keeps(member: Member, node: Node | None, *, template_fits: bool) -> bool:
    """Whether a pod keeps its node in the job."""
    if node is None or member.pod is None:
        return template_fits
    if member.terminating:
        return True
    if not template_fits:
        return Fit(member.pod.spec)(node)
    if member.state != "active" or not (node.spec.taints or node.spec.unschedulable):
        return True
    # Admission can add requests and selectors, and would add them to each replacement too. It
    # takes no toleration away, so only a taint or a cordon shows that a new pod would do better.
    return misfit(PodSpec(tolerations=member.pod.spec.tolerations), node) is None

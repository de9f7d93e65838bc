"""Karmada's requests, as queries of our own."""

from collections.abc import Iterable

from schedbus.model.estimates import Component, EstimateQuery
from schedbus.model.meta import Requirement
from schedbus.model.pod import (
    Affinity,
    Container,
    NodeAffinity,
    NodeSelector,
    NodeSelectorTerm,
    PodSpec,
    PodTemplate,
    Resources,
    Toleration,
)
from schedbus_cache.karmada import estimator_pb2 as pb

# Karmada leaves the namespace out unless its quota gate is on. No quota can be in this one.
_NO_NAMESPACE = "-"


def replicas_query(request: pb.MaxAvailableReplicasRequest) -> EstimateQuery:
    namespace = request.requirements.namespace or _NO_NAMESPACE
    component = Component(namespace=namespace, template=_template(request.requirements))
    return EstimateQuery(
        components=(component,), assumed=_assumed(request.assumed), partial=True, limit=0
    )


def sets_query(request: pb.MaxAvailableComponentSetsRequest) -> EstimateQuery:
    return EstimateQuery(
        components=_components(request.components, request.namespace),
        assumed=_assumed(request.assumed),
        together=True,
        partial=True,
        limit=0,
    )


def _assumed(workloads: Iterable[pb.AssumedWorkload]) -> tuple[tuple[Component, ...], ...]:
    return tuple(_components(each.components, each.namespace) for each in workloads)


def _components(components: Iterable[pb.Component], namespace: str) -> tuple[Component, ...]:
    return tuple(
        Component(
            name=each.name,
            namespace=namespace or _NO_NAMESPACE,
            template=_template(each.requirements),
            replicas=each.replicas,
        )
        for each in components
    )


def _template(needs: pb.ReplicaRequirements | pb.ComponentRequirements) -> PodTemplate:
    """Where a field has two numbers, the new one holds unless it is empty."""
    claim, requests = needs.node_claim, needs.requests or needs.old_requests
    resources = Resources({name: quantity.text or "0" for name, quantity in requests.items()})
    spec = PodSpec(
        containers=(Container(resources=resources),),
        priority_class_name=needs.priority_class_name,
        node_selector=dict(claim.node_selector),
        affinity=_affinity(claim),
        tolerations=tuple(
            Toleration(each.key, each.operator, each.value, each.effect)
            for each in claim.tolerations or claim.old_tolerations
        ),
    )
    return PodTemplate(spec=spec)


def _affinity(claim: pb.NodeClaim) -> Affinity | None:
    if not claim.affinity.terms and not claim.HasField("old_affinity"):
        return None
    terms = tuple(
        NodeSelectorTerm(_requirements(term.match_expressions), _requirements(term.match_fields))
        for term in claim.affinity.terms or claim.old_affinity.terms
    )
    return Affinity(NodeAffinity(NodeSelector(terms)))


def _requirements(requirements: Iterable[pb.Requirement]) -> tuple[Requirement, ...]:
    return tuple(Requirement(each.key, each.operator, tuple(each.values)) for each in requirements)

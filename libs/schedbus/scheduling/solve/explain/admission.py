"""What refuses pods that are yet to be made, or the claims of those that exist."""

from collections.abc import Iterator, Sequence

from schedbus.model.estimates import QuotaLimit
from schedbus.model.waiting import Cause
from schedbus.model.workloads import ReplicaSet
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import AdmissionPlugin, Demand, Profile, QueuePlugin
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.solve.admitting import admit
from schedbus.scheduling.solve.explain.backlog import Entry
from schedbus.scheduling.solve.explain.phrases import some
from schedbus.scheduling.solve.placement import Placement

_QUOTA_OPENINGS = ("exceeded quota", "failed quota", "status unknown for quota")


class AdmissionCauses:
    def __init__(self, cycle: CycleState, profile: Profile) -> None:
        self._cycle, self._profile = cycle, profile

    def of_pods_to_come(self, entry: Entry) -> tuple[list[PodSet], list[Cause]]:
        """The pods as admission would leave them, and what it has against them."""
        if not entry.to_come:
            return [], []
        pod_sets = admit(entry.to_come, [each(self._cycle) for each in self._profile.admission])
        found = [
            Cause(
                code="admission",
                message=f"Its pods are refused by {f'{no.kind} {no.name}'.strip()}: {no.reason}.",
                remedy="Change its pod template, or that object.",
            )
            for each in pod_sets
            if (no := each.refusal)
        ]
        if len(pod_sets) == 1:
            [only] = pod_sets
            limits = (e for e in self._ceilings({only: 1}) if e.replicas < only.replicas)
            found += (_over_quota(each, only.replicas, each.replicas) for each in limits)
        else:
            unit = {each: each.replicas for each in pod_sets}
            limits = (each for each in self._ceilings(unit) if not each.replicas)
            found += (_over_quota(each, sum(unit.values())) for each in limits)
        return pod_sets, found + list(_reported(entry, modelled=bool(found)))

    def of_claims(self, pod_sets: Sequence[PodSet]) -> Iterator[Cause]:
        """A stored pod has been charged already, but the claims that are made for it may not be."""
        for each in pod_sets:
            makes_claims = each.spec.resource_claims or any(v.ephemeral for v in each.spec.volumes)
            for limit in self._ceilings({each: 1}) if makes_claims else ():
                if not limit.replicas:
                    message = f"A claim of {each.name} is refused: {_line(limit)}."
                    yield Cause(code="quota", message=message, remedy=_raise(limit))

    def _ceilings(self, unit: dict[PodSet, int]) -> list[QuotaLimit]:
        self._cycle.consider(unit)
        placement = Placement(self._cycle, self._profile.rules)
        demand = Demand(unit, (), {each: placement.charges(each) for each in unit})
        plugins: list[AdmissionPlugin] = [
            each(self._cycle)
            for each in self._profile.admission
            if not issubclass(each, QueuePlugin)
        ]
        limits = filter(None, (plugin.ceiling(demand) for plugin in plugins))
        return sorted(limits, key=lambda each: each.replicas)


def _over_quota(limit: QuotaLimit, pods: int, admitted: int | None = None) -> Cause:
    takes = "too few" if admitted is None else f"only {admitted}" if admitted else "none"
    message = f"Needs {some(pods, 'more pod')}, and its quota admits {takes}: {_line(limit)}."
    return Cause(code="quota", message=message, remedy=_raise(limit))


def _line(limit: QuotaLimit) -> str:
    return f"{limit.resource} in {limit.name}, {limit.reason}"


def _raise(limit: QuotaLimit) -> str:
    return f"Raise {limit.resource} in {limit.name}, or free some of it."


def _reported(entry: Entry, *, modelled: bool) -> Iterator[Cause]:
    """What a ReplicaSet was told. It keeps the first refusal, so a quota's may be out of date."""
    for each in entry.unmade:
        if not (isinstance(each.controller, ReplicaSet) and (failure := each.controller.failure)):
            continue
        by_quota = failure.message.startswith(_QUOTA_OPENINGS)
        if not (by_quota and modelled):
            said = f": {failure.message}" if failure.message else ""
            meta = each.controller.metadata
            yield Cause(
                code="quota" if by_quota else "admission",
                message=f"The API server refused its pods{said}.",
                remedy=f"`kubectl -n {meta.namespace} describe rs {meta.name}` has the whole "
                "refusal. Once that is mended, its controller may take minutes to try again.",
            )

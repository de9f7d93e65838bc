"""What becomes of claims whose pods have been taken out of a state."""

from collections import Counter

from schedbus.kinds.devices import RESOURCECLAIM
from schedbus.model.devices import Allocation, ResourceClaim
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.rules.devices.table import DeviceTable
from schedbus.scheduling.state.cluster import ClusterState


class Evictions:
    """A claim gives its devices back when the last of its pods has gone."""

    def __init__(self, state: ClusterState, budget: Budget) -> None:
        claims = state.objects(RESOURCECLAIM)
        pods = state.evicted() if claims else ()
        budget.spend(2 * len(pods))
        self._gone = Counter(each.key for pod in pods for each in claims.find("consumer", pod.key))
        budget.spend(4 * len(self._gone))
        self.released = {key: claims[key] for key in self._gone if not self.consumers(claims[key])}
        self.table = state.table(DeviceTable)
        if self.released:
            self.table = self.table.without(state, self.released, budget)

    def consumers(self, claim: ResourceClaim) -> int:
        return len(claim.status.reserved_for) - self._gone[claim.key]

    def allocation(self, claim: ResourceClaim) -> Allocation | None:
        return None if claim.key in self.released else claim.status.allocation

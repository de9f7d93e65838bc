"""Asks the cache, over NATS alone. Live workloads, dry runs and reserving need the API server."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

import msgspec

from schedbus.bus.connection import Bus
from schedbus.bus.queries import ask
from schedbus.model.answers import Listing, ListQuery, NodeSummary
from schedbus.model.errors import SchedbusError
from schedbus.model.estimates import Estimate, EstimateQuery
from schedbus.model.reservations import (
    Reservable,
    ReservableQuery,
    Reservations,
    ReservationsQuery,
    Reserved,
)
from schedbus.model.status import Status
from schedbus.model.usage import UsageQuery, UsageReport
from schedbus.model.waiting import Explanation, Pending, PendingQuery, WhyQuery
from schedbus.model.whatif import WhatIf, WhatIfQuery
from schedbus.model.zones import NodeTopology
from schedbus.runtime.settings import Settings

if TYPE_CHECKING:
    from schedbus.workloads import Source, Workload

T = TypeVar("T")
ListingT = TypeVar("ListingT", bound=Listing[Any])


class Client:
    """Use as `async with Client() as client`. Without arguments it connects as the commands do.

    A call raises NotReadyError if the cache cannot vouch for an answer, UnavailableError if NATS
    or every cache is away, and InputError if the question is wrong.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        nats_url: str | None = None,
        cluster_name: str | None = None,
        timeout: float = 15.0,
    ) -> None:
        named = {"nats_url": nats_url, "cluster_name": cluster_name}
        given = {name: text for name, text in named.items() if text}
        self.settings = replace(settings, **given) if settings else Settings.load(given)  # type: ignore[arg-type]
        self.bus = Bus(self.settings)
        self._timeout = timeout

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.bus.__aexit__()

    async def status(self) -> Status:
        return await self._ask("status", {}, Status)

    async def nodes(
        self, name: str = "", *, selector: str = "", pods: bool = False, allow_stale: bool = False
    ) -> Listing[NodeSummary]:
        query = ListQuery(name=name, selector=selector, pods=pods, allow_stale=allow_stale)
        whole = await self._list("nodes", query, Listing[NodeSummary])
        for node in whole.items:
            while node.pods is not None and node.pods_next:
                more = msgspec.structs.replace(
                    query, name=node.name, selector="", pods_after=node.pods_next
                )
                page = await self._ask("nodes", more, Listing[NodeSummary])
                [rest] = page.items
                node.pods += [
                    e for e in rest.pods or () if f"{e.namespace}/{e.name}" > more.pods_after
                ]
                node.pods_next, node.truncated = rest.pods_next, rest.truncated
                whole.stale |= page.stale
        return whole

    async def topology(
        self, name: str = "", *, selector: str = "", allow_stale: bool = False
    ) -> Listing[NodeTopology]:
        query = ListQuery(name=name, selector=selector, allow_stale=allow_stale)
        return await self._list("topology", query, Listing[NodeTopology])

    async def workload(
        self,
        *sources: "Source",
        like: Sequence[str] = (),
        names: Sequence[str] = (),
        together: bool = False,
        namespace: str = "",
    ) -> "Workload":
        """As `read_workload`, and with the settings' kubeconfig it also reads live objects.

        Those are the `KIND/NAME`s of `like`, and any that a manifest refers to and no source has.
        """
        from schedbus.lookup import look_up_workload  # Most commands never need a YAML parser.

        return await look_up_workload(
            sources,
            like=[like] if isinstance(like, str) else like,
            names=names,
            together=together,
            namespace=namespace,
            kubeconfig=self.settings.kubeconfig,
            context=self.settings.context,
        )

    async def dry_run(self, workload: "Workload") -> "Workload":
        """With its pods as the API server would finish them. Needs the right to create pods."""
        from schedbus.dry_run import dry_run
        from schedbus.kube import Api

        async with Api(self.settings.kubeconfig, self.settings.context) as api:
            return await dry_run(api, workload)

    async def estimate(self, query: EstimateQuery, *, every_node: bool = False) -> Estimate:
        """Counts cover the whole cluster. Nodes are listed a page at a time: see `next`.

        With `every_node` the later pages are added to the list. The counts stay those of the first.
        """
        answer = await self._ask("estimate", query, Estimate)
        if answer.fits is None:  # An older replica answered, and it skips fields that it lacks.
            answer.ignored += _unknown_to_older_caches(query)
        if query.grow and answer.growth is None:
            raise SchedbusError("the cache that answered is too old to count the nodes needed")
        while every_node and answer.next is not None:
            page = await self.estimate(msgspec.structs.replace(query, after=answer.next, grow=""))
            answer.nodes |= page.nodes
            answer.node_limits |= page.node_limits
            answer.next, answer.stale = page.next, answer.stale or page.stale
        return answer

    async def why(
        self, target: str, *, namespace: str = "default", allow_stale: bool = False
    ) -> Explanation:
        """`target` is `KIND/NAME`, as kubectl takes it, or a pod's name."""
        kind, _, name = target.rpartition("/")
        query = WhyQuery(
            kind=kind or "pod", name=name, namespace=namespace, allow_stale=allow_stale
        )
        return await self._ask("why", query, Explanation)

    async def pending(self, *, namespace: str = "", allow_stale: bool = False) -> Pending:
        """All work that waits, oldest first, in one namespace or all."""
        query = PendingQuery(namespace=namespace, allow_stale=allow_stale)
        return await self._list("pending", query, Pending)

    async def usage(
        self, by: str = "namespace", *, namespace: str = "", allow_stale: bool = False
    ) -> UsageReport:
        """`by` is `namespace`, `queue`, `priority` or `label:KEY`."""
        query = UsageQuery(by=by, namespace=namespace, allow_stale=allow_stale)
        return await self._list("usage", query, UsageReport)

    async def whatif(
        self,
        *,
        drain: Sequence[str] = (),
        drain_selector: str = "",
        add: Mapping[str, int] | None = None,
        allow_stale: bool = False,
    ) -> WhatIf:
        """What draining some nodes, and adding copies of others, would do. It touches nothing.

        A zone of a large cluster takes many seconds, so this waits eight times as long as others.
        """
        query = WhatIfQuery(
            drain=(drain,) if isinstance(drain, str) else tuple(drain),
            drain_selector=drain_selector,
            add=dict(add or {}),
            allow_stale=allow_stale,
        )
        return await self._ask("whatif", query, WhatIf, patience=8)

    async def reserve(
        self, name: str, workload: "Workload", *, ttl: float = 120, selector: str = ""
    ) -> Reserved:
        """Hold room for all of a workload's pods for `ttl` seconds, or for none: see `held`.

        It needs the right to write Leases in the workload's namespace. No scheduler honours it.
        """
        from schedbus.kube import Api
        from schedbus.reserving import Reserver, lease_for

        lease = lease_for(name, workload, ttl, selector)
        async with Api(self.settings.kubeconfig, self.settings.context) as api:
            return await Reserver(api, self._judge, lease, self._timeout).reserve()

    async def release(self, name: str, *, namespace: str = "default") -> bool:
        """Give a reservation's room back. Returns whether there was one."""
        from schedbus.kube import Api
        from schedbus.reserving import release

        async with Api(self.settings.kubeconfig, self.settings.context) as api:
            return await release(api, self._judge, name, namespace)

    async def reservations(self, *, namespace: str = "", allow_stale: bool = False) -> Reservations:
        query = ReservationsQuery(namespace=namespace, allow_stale=allow_stale)
        return await self._list("reservations", query, Reservations)

    async def _judge(self, query: ReservableQuery) -> Reservable:
        return await self._ask("reservable", query, Reservable)

    async def _list(
        self,
        name: str,
        query: ListQuery | PendingQuery | UsageQuery | ReservationsQuery,
        shape: type[ListingT],
    ) -> ListingT:
        """All pages as one. The first is the oldest, so its `as_of` holds for them all."""
        whole = await self._ask(name, query, shape)
        while whole.next is not None:
            page = await self._ask(name, msgspec.structs.replace(query, after=whole.next), shape)
            whole.items += page.items
            whole.next, whole.stale = page.next, whole.stale or page.stale
        return whole

    async def _ask(self, name: str, query: object, shape: type[T], patience: int = 1) -> T:
        answer = await ask(self.bus, name, query, self._timeout * patience)
        try:
            return msgspec.json.decode(answer, type=shape)
        except ValueError as error:
            raise SchedbusError(f"the answer to query.{name} is unreadable: {error}") from None


def _unknown_to_older_caches(query: EstimateQuery) -> list[str]:
    used = {
        "exclusive topology": any(each.exclusive for each in query.components),
        "the pods that it has": any(each.owner_uid for each in query.components),
        "the dry run's refusal": any(each.refusal for each in query.components),
    }
    return [f"{what}, by this older cache" for what, is_used in used.items() if is_used]

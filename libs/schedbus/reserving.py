"""Holds and releases room. The Lease is written with the caller's own credentials.

So Kubernetes stays the only truth, and RBAC decides who may hold room. The cache only judges.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import structs

from schedbus.kube import Api, ApiError
from schedbus.model.errors import InputError, NotReadyError, SchedbusError, UnavailableError
from schedbus.model.estimates import MAX_REPLICAS, Component
from schedbus.model.labels import parse_selector
from schedbus.model.meta import is_object_name, object_key
from schedbus.model.reservations import (
    DECIDE_SECONDS,
    LABEL,
    LEASES,
    MAX_SECONDS,
    MAX_WORKLOAD_BYTES,
    WORKLOAD_ANNOTATION,
    Lease,
    Reservable,
    ReservableQuery,
    Reserved,
    ReservedWorkload,
    check_id,
    lease_name,
)
from schedbus.scheduling.pod_set import PodSet
from schedbus.workloads import Workload

Judge = Callable[[ReservableQuery], Awaitable[Reservable]]

_MOST_LEASES = 3
"""How often a Lease that lapsed, or that somebody deleted, is made again."""
_CLOCK_MARGIN = 5.0
_LONGEST_PAUSE = 0.5


def lease_for(reservation_id: str, workload: Workload, seconds: float, selector: str) -> Any:
    """Raises InputError for what cannot be reserved."""
    if not 1 <= seconds <= MAX_SECONDS:
        raise InputError("room can be held for a second at least, and an hour at most")
    parse_selector(selector)
    sets = 1 if workload.wanted_sets is None else workload.wanted_sets
    components = tuple(filter(lambda e: e.replicas, (_whole(e, sets) for e in workload.components)))
    if not components:
        raise InputError("the workload wants no pods, so there is nothing to hold: see --replicas")
    if any(each.one_per_node and each.replicas is None for each in workload.components):
        raise InputError("say with --replicas for how many nodes room is to be held")
    if len(namespaces := {each.namespace for each in components}) > 1:
        raise InputError(f"a reservation is in one namespace, not {', '.join(sorted(namespaces))}")
    for each in components:
        PodSet.of(each)
    text = msgspec.json.encode(ReservedWorkload(components=components, selector=selector))
    if len(text) > MAX_WORKLOAD_BYTES:
        raise InputError(f"a reservation may have {MAX_WORKLOAD_BYTES} bytes, not {len(text)}")
    metadata = {
        "name": lease_name(check_id(reservation_id)),
        "namespace": namespaces.pop(),
        "labels": {LABEL: reservation_id},
        "annotations": {WORKLOAD_ANNOTATION: text.decode()},
    }
    return {"metadata": metadata, "spec": {"leaseDurationSeconds": math.ceil(seconds)}}


def _whole(component: Component, sets: int) -> Component:
    """All its pods, of so many sets: a gang's minimum would not be all or nothing."""
    replicas = (1 if component.replicas is None else component.replicas) * sets
    groups = component.exclusive
    return structs.replace(
        component,
        replicas=min(replicas, MAX_REPLICAS),
        minimum=None,
        gang=None,
        exclusive=groups and structs.replace(groups, count=groups.count * sets),
    )


@dataclass
class Reserver:
    """Creates a Lease, asks whether it fits after those before it, and grants or deletes it."""

    api: Api
    judge: Judge
    body: Any
    patience: float
    """For how long the cache may be away, or not ready."""

    def __post_init__(self) -> None:
        self._wanted = msgspec.convert(self.body, Lease)
        self._namespace = self._wanted.metadata.namespace

    async def reserve(self) -> Reserved:
        for _ in range(_MOST_LEASES):
            lease = await self._create_or_get()
            try:
                if lease and (outcome := await self._decide(lease)):
                    return outcome
            except BaseException:
                if lease and not lease.is_granted:
                    with suppress(SchedbusError):
                        await self._delete(lease)
                raise
        raise UnavailableError(
            f"the Lease {self._wanted.key} keeps lapsing before it can be granted: check the "
            "clocks of the API server and the cache, or hold the room for longer"
        )

    async def _create_or_get(self) -> Lease | None:
        try:
            return msgspec.convert(await self.api.create(LEASES, self.body), Lease)
        except ApiError as error:
            if error.status == 404:
                raise InputError(f"there is no namespace {self._namespace}") from None
            if error.status != 409:
                raise
        found = await self.api.get(LEASES, self._wanted.key)
        lease = found and msgspec.convert(found, Lease)
        if lease and lease.id != self._wanted.id:
            raise InputError(f"the Lease {lease.key} is not a reservation")
        return lease or None

    async def _decide(self, lease: Lease) -> Reserved | None:
        """None if this Lease is gone, and another is needed."""
        answer, ends_at = await self._ask(lease, ("unseen", "undecided"))
        if answer.verdict == "expired":
            await self._delete(lease, is_over=True)
            return None
        if _workload_of(lease) != _workload_of(self._wanted):
            raise InputError(f"{lease.id} is reserved for another workload: release it first")
        outcome = Reserved(
            namespace=self._namespace, id=lease.id, held=False, estimate=answer.estimate
        )
        if answer.verdict == "refused":
            outcome.reason = answer.reason
            # If it has changed, another caller with this ID has just been granted it.
            return outcome if await self._delete(lease) else None
        if answer.verdict == "fits" and not await self._grant(lease, ends_at):
            return None
        await self._tidy_up(lease)
        granted = structs.replace(lease, spec=structs.replace(lease.spec, holder_identity=lease.id))
        return structs.replace(outcome, held=True, expires=granted.ends)

    async def _grant(self, lease: Lease, ends_at: float) -> bool:
        meta = lease.metadata
        same = {"uid": meta.uid, "resourceVersion": meta.resource_version}
        try:
            patch = {"metadata": same, "spec": {"holderIdentity": lease.id}}
            await self.api.patch(LEASES, lease.key, patch)
        except ApiError as error:
            if error.status in (404, 409):
                return False
            raise
        # If we were frozen meanwhile, others may have taken the Lease for lapsed, and its room.
        is_late = time.monotonic() > ends_at - _CLOCK_MARGIN
        if is_late and lease.spec.lease_duration_seconds >= DECIDE_SECONDS:
            await self._delete(lease, is_over=True)
            return False
        return True

    async def _tidy_up(self, lease: Lease) -> None:
        """Waits until estimates count it, and deletes old Leases. It is held whatever happens."""
        with suppress(SchedbusError):
            answer, _ = await self._ask(lease, ("unseen", "undecided", "fits", "refused"))
            for name, uid in answer.expired.items():
                key = object_key(self._namespace, name)
                await self.api.delete(LEASES, key, preconditions={"uid": uid})

    async def _ask(self, lease: Lease, again: tuple[str, ...]) -> tuple[Reservable, float]:
        """Also returns when the Lease lapses, on our own clock."""
        query = ReservableQuery(namespace=self._namespace, id=lease.id, uid=lease.metadata.uid)
        seen_at, pause = time.monotonic(), 0.01
        while True:
            asked_at = time.monotonic()
            trouble: SchedbusError = UnavailableError(
                f"the cache does not see the Lease {lease.key}: is the kubeconfig its cluster's?"
            )
            try:
                answer = await self.judge(query)
                if answer.verdict not in again:
                    return answer, asked_at + answer.seconds_left
                if answer.verdict != "unseen":
                    seen_at = asked_at
                elif pause >= _LONGEST_PAUSE and not await self._exists(lease):
                    return Reservable(verdict="expired"), asked_at
            except (NotReadyError, UnavailableError) as error:
                trouble = error
            if asked_at > seen_at + self.patience:
                raise trouble
            await asyncio.sleep(pause := min(2 * pause, _LONGEST_PAUSE))

    async def _exists(self, lease: Lease) -> bool:
        found = await self.api.get(LEASES, lease.key)
        return found is not None and found["metadata"]["uid"] == lease.metadata.uid

    async def _delete(self, lease: Lease, *, is_over: bool = False) -> bool:
        """Unless it is over, only as we last saw it. False if it has changed."""
        same = {"uid": lease.metadata.uid}
        if not is_over:
            same["resourceVersion"] = lease.metadata.resource_version
        try:
            await self.api.delete(LEASES, lease.key, preconditions=same)
        except ApiError as error:
            if error.status != 409:
                raise
            return False
        return True


def _workload_of(lease: Lease) -> str:
    return lease.metadata.annotations.get(WORKLOAD_ANNOTATION, "")


async def release(api: Api, judge: Judge, reservation_id: str, namespace: str) -> bool:
    """Whether there was such a reservation. If the cache is up, estimates no longer count it."""
    if not is_object_name(namespace):
        raise InputError(f"{namespace[:80]!r} is not the name of a namespace")
    key = object_key(namespace, lease_name(check_id(reservation_id)))
    found = await api.get(LEASES, key)
    if found is None or msgspec.convert(found, Lease).id != reservation_id:
        return False
    query = ReservableQuery(namespace=namespace, id=reservation_id, uid=found["metadata"]["uid"])
    await api.delete(LEASES, key, preconditions={"uid": query.uid})
    with suppress(SchedbusError, TimeoutError):
        async with asyncio.timeout(5):
            while (await judge(query)).verdict != "unseen":  # noqa: ASYNC110
                await asyncio.sleep(0.02)
    return True

"""What wakes a group. Its key is the group's own, so one worker serves all of an owner's pods.

A new pod causes two writes, and each comes back as an event. Waking on those would triple the
passes, and a pass that sees one write before the other would repeat the second.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import xxhash

from schedbus.control import Change, Trigger
from schedbus.kinds import POD, PODGROUP, REPLICASET, STATEFULSET
from schedbus.model.meta import object_key, split_key
from schedbus.model.pod import Pod
from schedbus.model.volcano import GENERATED_PREFIX, PodGroup, generated_group
from schedbus.model.workloads import REVISION_LABEL, ReplicaSet, StatefulSet
from schedbus.store.reader import Cache
from schedbus_reconciler.podgroup.amend import derived_fields, may_differ
from schedbus_reconciler.podgroup.derive import (
    derive_group,
    inheritable,
    is_live,
    is_scaled_to_zero,
    lacks_group,
)


class PodFacts(NamedTuple):
    key: str
    """Of its group."""
    digest: int
    joining: bool


class GroupFacts(NamedTuple):
    digest: int
    of_bare_pod: bool


class OwnerFacts(NamedTuple):
    uid: str
    digest: int


def pod_facts(pod: Pod) -> PodFacts:
    group = derive_group(pod, ())
    digest = _digest(group, is_live(pod), pod.metadata.labels.get(REVISION_LABEL))
    return PodFacts(group.key, digest, lacks_group(pod))


def group_facts(group: PodGroup) -> GroupFacts | None:
    if not group.metadata.name.startswith(GENERATED_PREFIX):
        return None
    controller = group.metadata.controller
    digest = _digest(sorted(derived_fields(group).items()), controller)
    return GroupFacts(digest, controller is not None and controller.kind == "Pod")


def owner_facts(owner: ReplicaSet | StatefulSet) -> OwnerFacts:
    meta = owner.metadata
    revision = owner.status.update_revision if isinstance(owner, StatefulSet) else ""
    digest = _digest(is_scaled_to_zero(owner), inheritable(meta.annotations), revision)
    return OwnerFacts(meta.uid, digest)


def only_joined(change: Change[PodFacts]) -> bool:
    """Whether all that happened to a pod is that it got its annotation."""
    before = change.before
    return not change.missed and bool(before and change.after == before._replace(joining=False))


async def _pod_keys(changes: Sequence[Change[PodFacts]], _: Cache) -> list[str]:
    news = (change for change in changes if not only_joined(change))
    return [facts.key for change in news for facts in (change.before, change.after) if facts]


async def _group_keys(changes: Sequence[Change[GroupFacts | None]], cache: Cache) -> list[str]:
    keys = []
    for change in changes:
        arrived = change.before is None and change.after and change.after.of_bare_pod
        if not (arrived and await _suits_its_pod(change.key, cache)):
            keys.append(change.key)
    return keys


async def _suits_its_pod(key: str, cache: Cache) -> bool:
    group = await cache.get(PODGROUP, key)
    controller = group.metadata.controller if group else None
    if group is None or controller is None:
        return False
    pod = await cache.get(POD, object_key(group.metadata.namespace, controller.name))
    if pod is None or generated_group(pod) != group.metadata.name:
        return False
    return not may_differ(group, derive_group(pod, ()))


async def _owner_keys(changes: Sequence[Change[OwnerFacts]], cache: Cache) -> list[str]:
    """Most workloads are none of our business. If one becomes so, its pod or group wakes it."""
    keys = []
    for change in changes:
        if facts := change.after or change.before:
            key = object_key(split_key(change.key)[0], GENERATED_PREFIX + facts.uid)
            if await cache.get(PODGROUP, key) or await cache.pods_of(facts.uid):
                keys.append(key)
    return keys


def _digest(*values: object) -> int:
    return xxhash.xxh3_64_intdigest(msgspec.json.encode(values, order="deterministic"))


TRIGGERS: list[Trigger[Any, Any]] = [
    Trigger(POD, pod_facts, _pod_keys, view="podgroup"),
    Trigger(PODGROUP, group_facts, _group_keys),
    Trigger(REPLICASET, owner_facts, _owner_keys),
    Trigger(STATEFULSET, owner_facts, _owner_keys),
]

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
from schedbus.model.volcano import GENERATED_PREFIX, PodGroup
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
    pod_key: str
    """Empty unless a bare pod owns it."""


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
    if controller is None or controller.kind != "Pod":
        return GroupFacts(digest, "")
    return GroupFacts(digest, object_key(group.metadata.namespace, controller.name))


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
    """A bare pod's new group wakes nothing if it is just what the pod calls for."""
    arrivals = [each for each in changes if not each.before and each.after and each.after.pod_key]
    groups = await cache.get_each(PODGROUP, [each.key for each in arrivals])
    pods = await cache.get_each(POD, [each.after.pod_key for each in arrivals if each.after])
    wanted = (derive_group(pod, ()) for pod in pods.values())
    right = {
        each.key for each in wanted if each.key in groups and not may_differ(groups[each.key], each)
    }
    return [each.key for each in changes if each.before or (each.after and each.key not in right)]


async def _owner_keys(changes: Sequence[Change[OwnerFacts]], cache: Cache) -> list[str]:
    """Most workloads are none of our business. If one becomes so, its pod or group wakes it."""
    keys = {
        facts.uid: object_key(split_key(change.key)[0], GENERATED_PREFIX + facts.uid)
        for change in changes
        if (facts := change.after or change.before)
    }
    groups = await cache.get_each(PODGROUP, list(keys.values()))
    pods = await cache.pods_of_each([uid for uid, key in keys.items() if key not in groups])
    return [key for uid, key in keys.items() if key in groups or pods[uid]]


def _digest(*values: object) -> int:
    return xxhash.xxh3_64_intdigest(msgspec.json.encode(values, order="deterministic"))


TRIGGERS: list[Trigger[Any, Any]] = [
    Trigger(POD, pod_facts, _pod_keys, view="podgroup"),
    Trigger(PODGROUP, group_facts, _group_keys),
    Trigger(REPLICASET, owner_facts, _owner_keys),
    Trigger(STATEFULSET, owner_facts, _owner_keys),
]

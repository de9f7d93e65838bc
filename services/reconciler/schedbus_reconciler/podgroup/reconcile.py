"""Bring one generated group, and the annotations of its pods, up to date."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeGuard

from schedbus.control import Context
from schedbus.kinds import PODGROUP
from schedbus.model.meta import OwnerReference, split_key
from schedbus.model.pod import Pod
from schedbus.model.resources import PODGROUPS
from schedbus.model.volcano import GENERATED_PREFIX, PodGroup, generated_group
from schedbus_reconciler.podgroup import writes
from schedbus_reconciler.podgroup.amend import may_differ
from schedbus_reconciler.podgroup.derive import (
    choose_sample,
    derive_group,
    is_live,
    is_member,
    is_outdated,
    is_scaled_to_zero,
    lacks_group,
)
from schedbus_reconciler.podgroup.owners import Owners, is_readable, is_scalable


async def reconcile(key: str, ctx: Context) -> None:
    namespace, name = split_key(key)
    uid = name.removeprefix(GENERATED_PREFIX)
    owners = Owners(ctx, namespace)
    pods = await _members_that_matter(ctx, owners, namespace, name)
    group = await ctx.cache.get(PODGROUP, key)
    if not (pods or group):
        ctx.gone()
    references = (each.metadata.controller for each in (*pods[:1], group) if each)
    controller = next((each for each in references if each and each.uid == uid), None)
    await _Pass(ctx, owners, controller).settle(group, pods)


async def _members_that_matter(
    ctx: Context, owners: Owners, namespace: str, name: str
) -> list[Pod]:
    """At least the sample and those that have yet to join. An owner may have thousands more."""

    def belongs(pod: Pod) -> bool:
        return pod.metadata.namespace == namespace and is_member(
            pod, name, ctx.settings.scheduler_name
        )

    uid = name.removeprefix(GENERATED_PREFIX)
    oldest, pods = await ctx.cache.front_of(uid)
    if oldest and (controller := oldest.metadata.controller):
        workload = await owners.get(controller) if is_scalable(controller) else None
        if belongs(oldest) and not is_outdated(oldest, workload):
            pods = [oldest, *(each for each in pods if each.key != oldest.key)]
        else:
            pods = await ctx.cache.pods_of(uid)
    return list(filter(belongs, pods))


@dataclass(frozen=True)
class _Pass:
    ctx: Context
    owners: Owners
    controller: OwnerReference | None
    """What the group is named after."""

    async def settle(self, group: PodGroup | None, pods: Sequence[Pod]) -> None:
        workload = None
        if self.controller and is_scalable(self.controller):
            workload = await self.owners.get(self.controller)
            if is_scaled_to_zero(workload):
                if group and is_scaled_to_zero(await self.owners.live(self.controller)):
                    await self.ctx.api.delete(PODGROUPS, group.key, uid=group.metadata.uid)
                return
        joining = [pod for pod in pods if lacks_group(pod)]
        exists = group is not None
        if sample := choose_sample(pods, workload):
            wanted = await self._derive(sample)
            if group is None:
                needed = await (self._may_create() if joining else self._may_restore(sample))
                exists = needed and await writes.ensure_group(self.ctx, wanted)
            elif may_differ(group, wanted):
                exists = await writes.amend_group(self.ctx, wanted)
        if exists:
            await writes.annotate_all(self.ctx, joining)

    async def _derive(self, sample: Pod) -> PodGroup:
        inherit = self.ctx.settings.inherit_owner_annotations
        references = filter(is_readable, sample.metadata.owner_references if inherit else ())
        owners = [await self.owners.get(each) for each in references]
        return derive_group(sample, [owner for owner in owners if owner])

    async def _may_create(self) -> bool:
        """The pods of an owner that is being deleted will go too, or be orphaned and regrouped."""
        owner = await self.owners.get(self.controller) if self._reads(self.controller) else None
        return owner is None or owner.metadata.deletion_timestamp is None

    async def _may_restore(self, sample: Pod) -> bool:
        """The garbage collector may have taken the group, and would take it again and again."""
        if self._reads(self.controller):
            owner = await self.owners.live(self.controller)
            if owner is None or owner.metadata.deletion_timestamp or is_scaled_to_zero(owner):
                return False
        live = await writes.live_pod(self.ctx, sample)
        return (
            live is not None and is_live(live) and generated_group(live) == generated_group(sample)
        )

    def _reads(self, owner: OwnerReference | None) -> TypeGuard[OwnerReference]:
        inherit = self.ctx.settings.inherit_owner_annotations
        return owner is not None and (is_readable(owner) if inherit else is_scalable(owner))

"""The controller's API calls. Each is safe to repeat, and safe to arrive late."""

from collections.abc import Iterable

import msgspec

from schedbus.control import Context, diff
from schedbus.kube import STRATEGIC_PATCH, ApiError
from schedbus.model.events import Diff
from schedbus.model.pod import Pod
from schedbus.model.resources import PODGROUPS, PODS
from schedbus.model.salvage import from_live
from schedbus.model.volcano import GROUP_ANNOTATION, PodGroup, generated_group
from schedbus_reconciler.podgroup.amend import Authorship, edits, merge_patch
from schedbus_reconciler.podgroup.derive import lacks_group

# A pod that was just created is often being bound or started at the same moment.
_PATCH_ATTEMPTS = 4


async def ensure_group(ctx: Context, wanted: PodGroup) -> bool:
    """Create a group that the cache lacks. Returns whether it exists afterwards."""
    # A real create is its own check of the cache's miss.
    if ctx.api.dry_run and await amend_group(ctx, wanted):
        return True
    body = msgspec.json.decode(msgspec.json.encode(wanted))
    try:
        await ctx.api.create(PODGROUPS, body, diff=diff({}, body))
    except ApiError as error:
        if error.status == 409:
            return await amend_group(ctx, wanted)
        if error.status == 403 and "metadata.namespace" in error.fields:
            return False  # The namespace is being deleted, and its pods with it.
        raise
    return True


async def amend_group(ctx: Context, wanted: PodGroup) -> bool:
    """Bring the live group up to date. False if it has gone, which will wake its key again."""
    body = await ctx.api.get(PODGROUPS, wanted.key)
    if body is None:
        return False
    live = from_live(body, PodGroup)
    changes = edits(live, wanted, Authorship(body["metadata"].get("managedFields", [])).is_ours)
    if changes:
        patch = merge_patch(changes)
        patch.setdefault("metadata", {})["resourceVersion"] = live.metadata.resource_version
        changed = {".".join(path): values for path, values in changes.items()}
        await ctx.api.patch(PODGROUPS, wanted.key, patch, uid=live.metadata.uid, diff=changed)
    return True


async def annotate_all(ctx: Context, pods: Iterable[Pod]) -> None:
    """One pod that cannot be patched holds up no other."""
    refusals = []
    for pod in pods:
        try:
            await _annotate(ctx, pod)
        except ApiError as error:
            if error.status == 429:
                raise
            refusals.append(error)
    if refusals:
        raise refusals[0]


async def _annotate(ctx: Context, pod: Pod) -> None:
    """Name the pod's group, unless it has gone, changed hands or been given a group meanwhile.

    The cached resourceVersion is usually a new pod's latest, so the first try needs no GET.
    """
    group = generated_group(pod)
    changed: Diff = {f"metadata.annotations.{GROUP_ANNOTATION}": (None, group)}
    for attempts_left in reversed(range(_PATCH_ATTEMPTS)):
        meta = pod.metadata
        patch = {"resourceVersion": meta.resource_version, "annotations": {GROUP_ANNOTATION: group}}
        try:
            await ctx.api.patch(
                PODS,
                pod.key,
                {"metadata": patch},
                uid=meta.uid,
                diff=changed,
                patch_type=STRATEGIC_PATCH,
            )
        except ApiError as error:
            if error.status == 404 and error.is_status:
                return
            if error.status != 409 or not attempts_left:
                raise
        else:
            return
        live = await live_pod(ctx, pod)
        if live is None or not lacks_group(live) or generated_group(live) != group:
            return
        pod = live


async def live_pod(ctx: Context, pod: Pod) -> Pod | None:
    body = await ctx.api.get(PODS, pod.key)
    if body is None or body["metadata"]["uid"] != pod.metadata.uid:
        return None
    return from_live(body, Pod)

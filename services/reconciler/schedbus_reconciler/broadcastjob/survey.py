"""Reads what a job's plan rests on: from the cache if that is safe, and otherwise live."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from schedbus.control import Context
from schedbus.kinds import NODE
from schedbus.model.kruise import BroadcastJob
from schedbus.model.node import Node
from schedbus.model.pod import Pod
from schedbus.model.resources import NODES, PODS
from schedbus.model.salvage import from_live
from schedbus.store.reader import Cache
from schedbus_reconciler.broadcastjob.fit import Fleet, fits, keeps
from schedbus_reconciler.broadcastjob.ledger import Ledger
from schedbus_reconciler.broadcastjob.plan import Plan, decide, is_over, wind_down
from schedbus_reconciler.broadcastjob.pods import UID_LABEL, Member, members

_fleets: WeakKeyDictionary[Cache, tuple[object, Fleet]] = WeakKeyDictionary()


async def survey(ctx: Context, job: BroadcastJob) -> tuple[Ledger, list[Member], Plan]:
    meta = job.metadata
    cached = members(job, await ctx.cache.pods_of(meta.uid))
    cached_uids = {each.pod.metadata.uid for each in cached if each.pod}
    # Read after the pods: if Redis is rolled back in between, the ledger shows it.
    ledger = await ctx.memory.get(job.key, Ledger)
    if ledger is None or ledger.job_uid != meta.uid:
        ledger = Ledger(meta.uid)
    expected = ledger.expected
    expected.clear_seen(cached_uids)
    if expected.complete(meta.resource_version, ctx.now()):
        coming = {child.slot for child in expected.unseen.values()}
        known = [each for each in cached if each.node not in coming]
        known += [Member(node, "active") for node in coming]
        plan = await _plan(ctx, job, known)
        if not plan.needs_live_read(job.status):
            return ledger, known, plan
    listed = await ctx.api.list(PODS, meta.namespace, labelSelector=f"{UID_LABEL}={meta.uid}")
    live = members(job, [from_live(each, Pod) for each in listed])
    slots = {each.pod.metadata.uid: each.node for each in live if each.pod}
    expected.reset(slots, cached_uids, ctx.now())
    return ledger, live, await _plan(ctx, job, live)


async def is_misplaced(ctx: Context, job: BroadcastJob, member: Member) -> bool:
    """Ask the API server, since the cache may have a pod before it has the pod's node."""
    live = await ctx.api.get(NODES, member.node)
    if live is None:
        return True
    node = from_live(live, Node)
    return not keeps(member, node, template_fits=fits(job.spec.template.spec, node))


async def _plan(ctx: Context, job: BroadcastJob, pods: Sequence[Member]) -> Plan:
    if is_over(job):
        return wind_down(job, pods, ctx.now())
    fleet = await _fleet(ctx.cache)
    desired = fleet.desired(job.metadata.uid, job.spec.template.spec, pods)
    return decide(job, pods, desired, ctx.now())


async def _fleet(cache: Cache) -> Fleet:
    """A replica reads the nodes again only after one has changed, and not for each pod event."""
    version = await cache.version(NODE)
    known = _fleets.get(cache)
    if known is None or known[0] != version:
        known = _fleets[cache] = version, Fleet({each.key: each for each in await cache.list(NODE)})
    return known[1]

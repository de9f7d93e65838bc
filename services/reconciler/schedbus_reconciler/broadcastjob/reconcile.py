"""One pass over one job: read, decide, write."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import msgspec
from msgspec.structs import replace

from schedbus.control import Context, TerminalError, diff
from schedbus.control.recorder import Notice, Recorder
from schedbus.control.slow_start import Progress, slow_start
from schedbus.kinds import BROADCASTJOB
from schedbus.kube import ApiError, Json
from schedbus.model.kruise import BroadcastJob, BroadcastJobStatus
from schedbus.model.meta import ObjectMeta
from schedbus.model.resources import BROADCASTJOBS, PODS
from schedbus_reconciler.broadcastjob.ledger import Ledger
from schedbus_reconciler.broadcastjob.plan import (
    Plan,
    concerns,
    is_over,
    nodes_to_start,
    some,
    wind_down,
)
from schedbus_reconciler.broadcastjob.pods import Member, members
from schedbus_reconciler.broadcastjob.starter import Starter, explain
from schedbus_reconciler.broadcastjob.survey import is_misplaced, survey
from schedbus_reconciler.broadcastjob.validation import InvalidJobError, read_job, without_nulls

_EVENTS = Recorder("broadcastjob-controller", BROADCASTJOBS)
_SOON = timedelta(milliseconds=20)
# After this long a pass starts no more writes, so that a pause or a failed pod is noticed.
_WRITING_SECONDS = 2.0


async def reconcile(key: str, ctx: Context) -> timedelta | None:
    last = await ctx.memory.get(key, Ledger)
    if last and (rest := last.rest_left(ctx.now())):
        ctx.skipped()
        return rest
    cached = await ctx.cache.get(BROADCASTJOB, key)
    if cached and is_over(cached):
        # Finished jobs pile up, and a resync should not cost an API call for each.
        pods = members(cached, await ctx.cache.pods_of(cached.metadata.uid))
        plan = wind_down(cached, pods, ctx.now())
        if not (plan.stop or plan.expired):
            return plan.again
    live = await ctx.api.get(BROADCASTJOBS, key)
    if live is None:
        ctx.gone()
        await ctx.memory.delete(key)
        return None  # Its pods go with it, by owner reference.
    try:
        job = read_job(live)
    except InvalidJobError as error:
        meta = msgspec.convert(live["metadata"], ObjectMeta)
        await _EVENTS.record(ctx, meta, Notice("Warning", "InvalidSpec", str(error)))
        raise TerminalError(f"invalid job: {error}") from None
    ledger, pods, plan = await survey(ctx, job)
    if plan.expired:
        meta = job.metadata
        await ctx.api.delete(BROADCASTJOBS, key, uid=meta.uid, version=meta.resource_version)
        return None
    return await _Pass(ctx, job, live, ledger).carry_out(plan, pods)


@dataclass
class _Pass:
    ctx: Context
    job: BroadcastJob
    live: Json
    ledger: Ledger
    unfinished: bool = False
    """Something is left for the next pass, and no event may come to say so."""

    async def carry_out(self, plan: Plan, pods: Sequence[Member]) -> timedelta | None:
        if plan.again:
            self.ctx.wake_within(plan.again)  # A deadline holds even while creates back off.
        await self._warn(plan, pods)
        started, count = await self._start(plan)
        try:
            stored = await self._store(replace(plan.status, active=plan.status.active + count))
            if stored and not (started.error or started.untried or plan.evict or plan.stop):
                self.ledger.rest(len(pods), self.ctx.now())
        finally:
            await self.ctx.memory.set(self.job.key, self.ledger)
        if not stored:
            return _SOON
        for notice in plan.news:
            await self._tell(notice)
        # Only now that a failure is on record may the pod that shows it be deleted.
        deleted = await self._delete(plan)
        if error := started.error or deleted.error:
            raise error
        if self.unfinished or started.untried or deleted.untried:
            return _SOON
        expiry = self.ledger.expected.next_expiry()
        return max(expiry - self.ctx.now(), _SOON) if expiry else None

    async def _warn(self, plan: Plan, pods: Sequence[Member]) -> None:
        standing = [] if is_over(self.job) else list(concerns(self.job, pods, plan))
        for notice in standing:
            if notice.reason not in self.ledger.warned:
                await self._tell(notice)
        self.ledger.warned = frozenset(notice.reason for notice in standing)

    async def _start(self, plan: Plan) -> tuple[Progress[str], int]:
        """Also returns how many more pods the job has now."""
        ledger = self.ledger
        ledger.refused = {node: at for node, at in ledger.refused.items() if node in plan.vacant}
        nodes = nodes_to_start(plan, ledger.expected.in_doubt.keys(), ledger.refused)
        if not nodes:
            return Progress(), 0
        before = len(ledger.expected.unseen)
        template = without_nulls(self.live["spec"]["template"])
        starter = Starter(self.ctx, self.job, template, ledger)
        progress = await starter.start(nodes, until=self._writing_ends())
        if starter.created:
            await self._tell(
                Notice("Normal", "SuccessfulCreate", f"Created {some(starter.created)}")
            )
        if progress.error:
            await self._tell(explain(progress.error).notice)
        return progress, len(ledger.expected.unseen) - before

    async def _store(self, status: BroadcastJobStatus) -> bool:
        """False if the job has changed since it was read."""
        meta = self.job.metadata
        version = meta.resource_version
        if status != self.job.status:
            # A zero is left out of the encoding, and in a merge patch that would mean "keep".
            counts = dict.fromkeys(("desired", "active", "succeeded", "failed"), 0)
            fields = counts | msgspec.json.decode(msgspec.json.encode(status))
            patch = {"completionTime": None, "conditions": None} | fields
            try:
                stored = await self.ctx.api.patch(
                    BROADCASTJOBS,
                    self.job.key,
                    {"metadata": {"resourceVersion": version}, "status": patch},
                    uid=meta.uid,
                    diff=diff(self.live.get("status") or {}, fields, "status."),
                    subresource="status",
                )
            except ApiError as error:
                if error.status in (404, 409):
                    return False
                raise
            version = stored["metadata"]["resourceVersion"] if stored else version
        self.ledger.expected.owner_version = version
        return True

    async def _delete(self, plan: Plan) -> Progress[Member]:
        deleted: list[str] = []

        async def delete(member: Member) -> None:
            assert member.pod, "a plan that deletes is made from a live list"
            if plan.evict and not await is_misplaced(self.ctx, self.job, member):
                return
            meta = member.pod.metadata
            try:
                # With its version, so that a pod that has just finished keeps its result.
                await self.ctx.api.delete(
                    PODS, member.pod.key, uid=meta.uid, version=meta.resource_version
                )
            except ApiError as error:
                if error.status != 409:
                    raise
                self.unfinished = True
            else:
                deleted.append(meta.name)

        progress = await slow_start(plan.evict or plan.stop, delete, until=self._writing_ends())
        if deleted and not self.ctx.api.dry_run:
            await self._tell(Notice("Normal", "SuccessfulDelete", f"Deleted {some(deleted)}"))
        return progress

    def _writing_ends(self) -> float:
        # A dry run changes nothing, so a second pass would get no further than the first.
        return float("inf") if self.ctx.api.dry_run else time.monotonic() + _WRITING_SECONDS

    async def _tell(self, notice: Notice) -> None:
        meta = self.job.metadata
        await _EVENTS.record(self.ctx, meta, notice, occasion=meta.resource_version)

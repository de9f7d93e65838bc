"""Bring one node's batch values up to date, on its NRT and then on its status."""

from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

from schedbus.control import Context, TerminalError, diff
from schedbus.kinds import COLOCATION, NODE, NODEMETRIC, NRT
from schedbus.kube import Json
from schedbus.model.errors import SchedbusError
from schedbus.model.koordinator import ColocationConfigMap, NodeMetric
from schedbus.model.meta import Object
from schedbus.model.node import Node
from schedbus.model.resources import CONFIGMAPS, NODEMETRICS, NODES, Resource
from schedbus.model.salvage import from_live
from schedbus_reconciler.batchresource import bodies, memory
from schedbus_reconciler.batchresource.config import node_strategy
from schedbus_reconciler.batchresource.formula import offer
from schedbus_reconciler.batchresource.memory import SyncContext
from schedbus_reconciler.batchresource.plan import Plan, Withdraw, seconds_fresh
from schedbus_reconciler.batchresource.targets import STATUS, ZONES, Goal, Target
from schedbus_reconciler.batchresource.values import by_path

T = TypeVar("T", bound=Object)

# A cache that lags by more than this is stale, and then no controller runs.
_CACHE_LAG_SECONDS = 60
# A node's annotation can name a deadline beyond any date.
_LONGEST_WAIT_SECONDS = 24 * 3600


async def reconcile(key: str, ctx: Context) -> None:
    config_key = ctx.settings.colocation_config
    config_map = await ctx.cache.get(COLOCATION, config_key)
    if "/" in key:  # No node's name has one.
        ctx.gone()
    if key == config_key:
        await memory.check_config(ctx, config_map)
        return
    if "/" in key:
        if await ctx.cache.get(COLOCATION, key):
            raise TerminalError(f"the watcher's --colocation-config is {key}, not {config_key}")
        return
    node = await ctx.cache.get(NODE, key)
    metric = await ctx.cache.get(NODEMETRIC, key)
    if node is None:
        ctx.gone()
    run = _Pass(ctx, key)
    await run.aim(config_map, node, metric)
    try:
        await run.sync(ZONES, await ctx.cache.get(NRT, key), source=node)
    except SchedbusError:
        await run.sync(STATUS, node, source=metric)
        raise
    await run.sync(STATUS, node, source=metric)


@dataclass
class _Pass:
    ctx: Context
    name: str
    goal: Goal = Withdraw.NOTHING
    confirmed: bool = False
    """The grounds for the goal came from the API server itself."""

    async def aim(
        self, config_map: ColocationConfigMap | None, node: Node | None, metric: NodeMetric | None
    ) -> None:
        if node is None:
            self.goal = Withdraw.NOTHING
        elif config_map is None:
            self.goal = Withdraw.OURS
        elif (config := await memory.config_in_force(self.ctx, config_map)) is None:
            self.goal = Withdraw.NOTHING
        else:
            strategy = node_strategy(config, node.metadata)
            report = (metric or NodeMetric()).status
            fresh = seconds_fresh(report, strategy, self.ctx.now())
            if strategy.enable and fresh > 0:
                self.goal = offer(node, await self.ctx.cache.pods_on(self.name), report, strategy)
                self._wake_within(fresh)
            else:
                self.goal = Withdraw.ALL

    async def sync(self, target: Target[T], cached: T | None, *, source: Object | None) -> None:
        context = await memory.current_context(self.ctx, target, self.name, cached, source)
        if cached is None:
            return
        age = (self.ctx.now() - context.last_sync).total_seconds() if context else None
        if self.ctx.api.dry_run:
            age = 0  # The other controller lets a small drift stand too, so it is no difference.
        plan = target.plan(cached, self.goal, age)
        if plan.values is not None or self._lags(target, cached, context):
            await self._confirm_withdrawal()
            body = await self.ctx.api.get(target.resource, self.name)
            if body is None or body["metadata"]["uid"] != cached.metadata.uid:
                return  # Its deletion is on its way to us.
            live = from_live(body, target.struct)
            plan = target.plan(live, self.goal, age)
            await self._write(target, live, body, plan, source)
        if plan.recheck:
            self._wake_within(plan.recheck)

    def _wake_within(self, seconds: float) -> None:
        self.ctx.wake_within(timedelta(seconds=min(seconds, _LONGEST_WAIT_SECONDS)))

    def _lags(self, target: Target[T], cached: T, context: SyncContext | None) -> bool:
        """Whether the cache may have yet to show our last write, which may now need undoing."""
        return (
            context is not None
            and context.values not in (None, by_path(target.actual(cached)))
            and (self.ctx.now() - context.last_sync).total_seconds() < _CACHE_LAG_SECONDS
        )

    async def _confirm_withdrawal(self) -> None:
        """Batch pods may be evicted over it, and the kinds that it rests on race each other."""
        if self.goal in (Withdraw.ALL, Withdraw.OURS) and not self.confirmed:
            await self.aim(
                await self._live(
                    CONFIGMAPS, self.ctx.settings.colocation_config, ColocationConfigMap
                ),
                await self._live(NODES, self.name, Node),
                await self._live(NODEMETRICS, self.name, NodeMetric),
            )
            self.confirmed = True

    async def _live(self, resource: Resource, key: str, struct: type[T]) -> T | None:
        body = await self.ctx.api.get(resource, key)
        return None if body is None else from_live(body, struct)

    async def _write(
        self, target: Target[T], live: T, body: Json, plan: Plan, source: Object | None
    ) -> None:
        if plan.values is None:
            return
        patch = target.patch(live, body, plan.values)
        left = by_path(plan.values)
        await self.ctx.api.patch(
            target.resource,
            self.name,
            bodies.sealed(patch, live, plan.values if plan.signed else None),
            uid=live.metadata.uid,
            diff=diff(by_path(target.actual(live)), left),
            subresource=target.subresource,
        )
        context = SyncContext(
            uid=live.metadata.uid,
            last_sync=self.ctx.now(),
            values=None if self.ctx.api.dry_run else left,
            source_uid=source.metadata.uid if source else "",
        )
        await self.ctx.memory.set(target.context_field(self.name), context)

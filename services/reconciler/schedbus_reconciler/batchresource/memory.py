"""What the controller keeps in Redis: sync contexts, and the last config that was good."""

from typing import Any

from schedbus.control import Context, TerminalError
from schedbus.model.koordinator import ColocationConfigMap, LastSync
from schedbus.model.meta import Object
from schedbus_reconciler.batchresource.config import Config, ConfigError, parse_config
from schedbus_reconciler.batchresource.targets import Target

_LAST_GOOD = "config"


class SyncContext(LastSync):
    """The last write to an object, with what only this controller needs to know of it."""

    values: dict[str, int] | None = None
    """What the write left, by field path. None in a dry run, which leaves nothing."""
    source_uid: str = ""
    """It also ends with this object: an NRT's Node, or a Node's NodeMetric."""


async def remembered_keys(ctx: Context) -> list[str]:
    """A delete that no trigger saw still has a context to clear."""
    fields = await ctx.memory.fields()
    config_key = ctx.settings.colocation_config
    return [config_key if field == _LAST_GOOD else field.partition("/")[2] for field in fields]


async def current_context(
    ctx: Context, target: Target[Any], name: str, obj: Object | None, source: Object | None
) -> SyncContext | None:
    """The object's context. One that has outlived the object, or its source, is cleared."""
    field = target.context_field(name)
    context = await ctx.memory.get(field, SyncContext)
    if context is None:
        return None
    bonds = ((target.resource, obj, context.uid), (target.source, source, context.source_uid))
    for resource, cached, uid in bonds:
        if not uid or (cached and cached.metadata.uid == uid):
            continue
        live = await ctx.api.get(resource, name)
        if live is None or live["metadata"]["uid"] != uid:
            await ctx.memory.delete(field)
            ctx.report("delete", "SyncContext", field, {"uid": (context.uid, None)})
            return None
    return context


async def check_config(ctx: Context, config_map: ColocationConfigMap | None) -> None:
    """Keep a good config for later, and show a bad one as this key's failure."""
    if config_map is None:
        await ctx.memory.delete(_LAST_GOOD)
        return
    try:
        parse_config(config_map.text)
    except ConfigError as error:
        raise TerminalError(str(error)) from None
    await ctx.memory.set(_LAST_GOOD, config_map.text)


async def config_in_force(ctx: Context, config_map: ColocationConfigMap) -> Config | None:
    try:
        return parse_config(config_map.text)
    except ConfigError:
        text = await ctx.memory.get(_LAST_GOOD, str)
        return None if text is None else parse_config(text)

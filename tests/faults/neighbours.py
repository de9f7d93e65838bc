"""Faults in which admission refuses one namespace's groups. The others have to be served."""

import asyncio
import secrets
from contextlib import asynccontextmanager

from schedbus.model.resources import PODS
from tests.support.admission import refusing_policy, refusing_webhook
from tests.support.objects import create, pod

_NAMESPACE = "noisy"


async def webhook_refuses(rig, seconds=0, **status):
    async def verdict(_):
        await asyncio.sleep(seconds)
        return status | {"message": secret}

    secret = _new_secret(rig)
    async with refusing_webhook(rig.plane, rig.api, _NAMESPACE, verdict), _waiting_pods(rig):
        yield


async def policy_quotes_a_secret(rig):
    policy = refusing_policy(rig.api, _NAMESPACE, repr(_new_secret(rig)), "podgroups")
    async with policy, _waiting_pods(rig):
        yield


def _new_secret(rig):
    """The rig fails a test whose logs hold one."""
    rig.secrets.append(secrets.token_hex(16))
    return rig.secrets[-1]


@asynccontextmanager
async def _waiting_pods(rig):
    """More than there are workers, each in need of a group of its own."""
    names = [f"noisy-{number}" for number in range(30)]
    for name in names:
        await create(rig.api, pod(name, namespace=_NAMESPACE, schedulerName="volcano"))
    yield
    for name in names:
        await rig.api.delete(PODS, f"{_NAMESPACE}/{name}")

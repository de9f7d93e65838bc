"""Karmada's requests, encoded by field number, so that the tests owe nothing to our .proto."""

import grpc
import pytest

SERVICE = "/github.com.karmada_io.karmada.pkg.estimator.service.Estimator"
OLD, BOTH, NEW = ("old",), ("old", "new"), ("new",)
"""The numbers that Karmada sends up to 1.17, in 1.18, and from 1.19."""
DIRECT = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]


def varint(number):
    number %= 2**64
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes([*out, number])


def field(number, *values):
    """A field, repeated for each value: an integer, text or an encoded message."""
    out = b""
    for value in values:
        if isinstance(value, int):
            out += varint(number << 3) + varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            out += varint(number << 3 | 2) + varint(len(data)) + data
    return out


def moved(numbers, old, new, *values):
    return b"".join(field({"old": old, "new": new}[each], *values) for each in numbers)


def quantities(requests):
    return [field(1, name) + field(2, field(1, text)) for name, text in requests.items()]


def affinity(key, operator, *values, of_fields=False):
    requirement = field(1, key) + field(2, operator) + field(3, *values)
    return field(1, field(2 if of_fields else 1, requirement))


def toleration(key, value, effect):
    return field(1, key) + field(2, "Equal") + field(3, value) + field(4, effect) + field(5, 30)


def node_claim(*, selector=None, required=None, tolerations=(), numbers=NEW):
    pairs = (field(1, key) + field(2, value) for key, value in (selector or {}).items())
    terms = b"" if required is None else moved(numbers, 1, 4, required)
    return field(2, *pairs) + terms + moved(numbers, 3, 5, *tolerations)


def requirements(requests, *, namespace="", priority="", numbers=NEW, **claim):
    return (
        field(1, node_claim(numbers=numbers, **claim))
        + moved(numbers, 2, 5, *quantities(requests))
        + field(3, namespace)
        + field(4, priority)
    )


def component(replicas, requests, *, priority="", numbers=NEW, **claim):
    needs = (
        field(1, node_claim(numbers=numbers, **claim))
        + moved(numbers, 2, 4, *quantities(requests))
        + field(3, priority)
    )
    return field(1, "part") + field(2, needs) + field(3, replicas)


def assumed(*components, namespace=""):
    return field(1, namespace) + field(2, *components)


class Karmada:
    """Calls the estimator as karmada-scheduler and its descheduler do."""

    def __init__(self, address, credentials=None, cluster="default"):
        self.address, self.credentials, self.cluster = address, credentials, cluster

    async def replicas(self, needs, *coming):
        return await self.call("MaxAvailableReplicas", field(2, needs) + field(3, *coming))

    async def sets(self, *components, namespace="", coming=()):
        body = field(2, *components) + field(3, namespace) + field(4, *coming)
        return await self.call("MaxAvailableComponentSets", body)

    async def unschedulable(self, name, *, seconds=0, kind="Deployment", namespace="default"):
        resource = field(1, "apps/v1") + field(2, kind) + field(3, namespace) + field(4, name)
        body = field(2, resource) + field(3, seconds * 10**9)
        return await self.call("GetUnschedulableReplicas", body)

    async def call(self, method, body):
        """The one number that each method answers with. Every call makes a new connection."""
        if self.credentials:
            channel = grpc.aio.secure_channel(self.address, self.credentials, DIRECT)
        else:
            channel = grpc.aio.insecure_channel(self.address, DIRECT)
        async with channel:
            return await self.call_on(channel, method, body)

    async def call_on(self, channel, method, body, timeout=60):
        request = field(1, self.cluster) + body
        reply = await channel.unary_unary(f"{SERVICE}/{method}")(request, timeout=timeout)
        number = sum((byte & 127) << 7 * i for i, byte in enumerate(reply[1:]))
        assert reply == (field(1, number) if number else b"")
        return number - 2**64 if number >= 2**63 else number


async def refusal(call):
    """The status and message with which a call fails."""
    with pytest.raises(grpc.aio.AioRpcError) as raised:
        await call
    return f"{raised.value.code().name}: {raised.value.details()}"

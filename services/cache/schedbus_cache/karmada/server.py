"""The gRPC server: it finds the member that a call is for, and turns failures into statuses."""

import asyncio
import math
import socket
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from typing import Any

import grpc
import structlog
from google.protobuf.message import DecodeError, Message

from schedbus.model.errors import InputError, SchedbusError, describe
from schedbus.runtime import metrics
from schedbus.runtime.settings import Settings
from schedbus_cache.karmada import estimator_pb2 as pb
from schedbus_cache.karmada.member import Member, NoAccessError
from schedbus_cache.karmada.tls import server_credentials
from schedbus_cache.karmada.unschedulable import NoDeploymentError

log = structlog.get_logger()

Method = Callable[[Member, Any], Awaitable[Message]]

# Karmada's UnauthenticReplica. On an error from one member it drops every member's count, whereas
# on this number it falls back to its own estimate for that member alone.
_UNKNOWN = -1

# Each method's request, its handler, and its answer when the member cannot be counted just now.
_METHODS: dict[str, tuple[type[Message], Method, Message]] = {
    "MaxAvailableReplicas": (
        pb.MaxAvailableReplicasRequest,
        Member.max_replicas,
        pb.MaxAvailableReplicasResponse(max_replicas=_UNKNOWN),
    ),
    "MaxAvailableComponentSets": (
        pb.MaxAvailableComponentSetsRequest,
        Member.max_sets,
        pb.MaxAvailableComponentSetsResponse(max_sets=_UNKNOWN),
    ),
    "GetUnschedulableReplicas": (
        pb.UnschedulableReplicasRequest,
        Member.unschedulable,
        pb.UnschedulableReplicasResponse(unschedulable_replicas=_UNKNOWN),
    ),
}
_OPTIONS = (
    ("grpc.so_reuseport", 0),  # Or a second server on the port would quietly get half the calls.
    ("grpc.max_receive_message_length", 2**20),
)
_GRACE_SECONDS = 2.0
_WARN_EVERY_SECONDS = 60.0


class _OtherClusterError(SchedbusError):
    """The call is for a cluster that this cache does not have."""


# The first match holds. The numbers are those by which `query.*` calls are counted too.
_STATUSES = (
    (_OtherClusterError, grpc.StatusCode.UNKNOWN, 404),  # As Karmada's own estimator answers.
    (NoDeploymentError, grpc.StatusCode.NOT_FOUND, 404),
    (NoAccessError, grpc.StatusCode.FAILED_PRECONDITION, 412),
    ((InputError, DecodeError), grpc.StatusCode.INVALID_ARGUMENT, 400),
    (SchedbusError, grpc.StatusCode.UNAVAILABLE, 503),
    (Exception, grpc.StatusCode.INTERNAL, 500),
)


async def serve(
    address: tuple[str, int], settings: Settings, members: Mapping[str, Member]
) -> None:
    """Serve until cancelled, then let the calls in progress finish."""
    credentials = server_credentials(settings)
    handlers = {name: _handler(name, members) for name in _METHODS}
    service = pb.DESCRIPTOR.services_by_name["Estimator"].full_name
    server = grpc.aio.server(
        handlers=[grpc.method_handlers_generic_handler(service, handlers)], options=_OPTIONS
    )
    port = _listen(server, *address, credentials)
    async with AsyncExitStack() as stack:
        for member in members.values():
            stack.push_async_callback(member.aclose)
        stack.push_async_callback(server.stop, _GRACE_SECONDS)
        await server.start()
        log.info("serving Karmada's Estimator", port=port, tls=credentials is not None)
        await asyncio.Event().wait()


def _listen(
    server: grpc.aio.Server, host: str, port: int, credentials: grpc.ServerCredentials | None
) -> int:
    target = f"[{host or '::'}]:{port}" if not host or ":" in host else f"{host}:{port}"
    try:
        # gRPC would not say why a bind failed.
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
        if credentials:
            return server.add_secure_port(target, credentials)
        return server.add_insecure_port(target)
    except (OSError, RuntimeError) as error:
        raise InputError(f"--grpc: cannot listen on {target}: {describe(error)}") from None


def _handler(name: str, members: Mapping[str, Member]) -> "grpc.RpcMethodHandler[bytes, bytes]":
    shape, method, unknown = _METHODS[name]
    warned_at: dict[str, float] = {}

    async def handle(data: bytes, context: grpc.aio.ServicerContext[bytes, bytes]) -> bytes:
        started, cluster, code = time.perf_counter(), "", 200
        try:
            request: Any = shape.FromString(data)
            if request.cluster not in members:
                known = ", ".join(members)
                raise _OtherClusterError(f"this is cluster {known}, not {request.cluster[:63]!r}")
            cluster = request.cluster
            return (await method(members[cluster], request)).SerializeToString()
        except Exception as error:
            status, code = next(each[1:] for each in _STATUSES if isinstance(error, each[0]))
            if status is grpc.StatusCode.UNAVAILABLE:
                if started - warned_at.get(cluster, -math.inf) > _WARN_EVERY_SECONDS:
                    warned_at[cluster] = started
                    log.warning("answering -1", method=name, member=cluster, error=describe(error))
                return unknown.SerializeToString()
            if status is grpc.StatusCode.INTERNAL:
                log.exception("a gRPC call crashed", method=name)
            cause = describe(error)[:1000]
        finally:
            seconds = time.perf_counter() - started
            metrics.query_seconds.labels(cluster, name, code).observe(seconds)
            result = "success" if code == 200 else "error"
            metrics.karmada_requests.labels(result, name).inc()
            metrics.karmada_seconds.labels(result, name, "Total").observe(seconds)
        # Last, so that a call is counted before it is answered.
        return await context.abort(status, cause)

    return grpc.unary_unary_rpc_method_handler(handle)

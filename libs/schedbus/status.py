"""Works out `status` from NATS and Redis alone, so that it needs no service to be running."""

from collections.abc import Mapping, Sequence

import msgspec

from schedbus.bus.connection import Bus
from schedbus.bus.rollcall import call_roll, watched_kinds
from schedbus.bus.streams import StreamInfo, streams_of
from schedbus.kinds import BUILTIN, NODE, POD
from schedbus.model.errors import UnavailableError
from schedbus.model.freshness import SKEW_TOLERANCE
from schedbus.model.status import KindStatus, QueueStatus, Replica, Status
from schedbus.model.versions import NEWEST_KNOWN, is_newer_than_the_rules
from schedbus.store.connection import Store
from schedbus.store.layout import Checkpoint, state_of
from schedbus.store.queue import all_queues
from schedbus.store.reader import checkpoints

_ESSENTIAL = (POD.name, NODE.name)


async def gather_status(bus: Bus, store: Store, stale_after: float) -> Status:
    """A server that is away becomes one of the `problems`."""
    problems: list[str] = []
    replicas: list[Replica] = []
    streams: dict[str, StreamInfo] | None = None
    stored: dict[str, Checkpoint] = {}
    queues: list[QueueStatus] = []
    try:
        replicas = await call_roll(bus)
        streams = await streams_of(bus)
    except UnavailableError as error:
        problems.append(str(error))
    try:
        stored = await checkpoints(store)
        queues = [await queue.status(limit=20) for queue in await all_queues(store)]
    except UnavailableError as error:
        problems.append(str(error))

    kinds = [
        kind_status(name, stored.get(name), streams, replicas, stale_after)
        for name in _kinds_to_show(replicas, [*(streams or ()), *stored])
    ]
    states = {each.kind: each.state for each in kinds}
    unsettled = not {"syncing", "stale"}.isdisjoint(states.values())
    ready = not (problems or unsettled) and all(states[name] == "synced" for name in _ESSENTIAL)
    if streams is not None:
        problems += problems_of(replicas)
    problems += skewed_clocks(kinds) + newer_servers(replicas)
    return Status(
        cluster=bus.cluster,
        ready=ready,
        kinds=kinds,
        replicas=sorted(replicas, key=lambda each: (each.service, each.id)),
        queues=queues,
        problems=problems,
        as_of=min((each.confirmed_at for each in kinds if each.confirmed_at), default=None),
        stale=unsettled,
        cluster_uid=max((each.cluster_uid for each in stored.values()), default=""),
    )


async def awaits_sync(store: Store, stale_after: float) -> bool:
    """Whether Redis alone shows that the cluster cannot be ready yet."""
    try:
        stored = await checkpoints(store)
    except UnavailableError:
        return False
    return any(state_of(stored.get(name), stale_after) != "synced" for name in _ESSENTIAL)


def kind_status(
    name: str,
    checkpoint: Checkpoint | None,
    streams: Mapping[str, StreamInfo] | None,
    replicas: Sequence[Replica],
    stale_after: float,
) -> KindStatus:
    lag = None
    if streams is not None:
        stream = streams.get(name)
        if not (stream and checkpoint and checkpoint.incarnation == stream.identity.incarnation):
            checkpoint = None  # The cache is about to start over.
        if stream:
            lag = max(stream.state.last_seq - (checkpoint.sequence if checkpoint else 0), 0)
    holders = {each.service: each.id for each in replicas if name in each.holds}
    return KindStatus(
        kind=name,
        state=state_of(checkpoint, stale_after),
        objects=checkpoint.count if checkpoint else 0,
        lag=lag,
        confirmed_at=checkpoint.confirmed_at if checkpoint else None,
        watcher=holders.get("watcher"),
        cache=holders.get("cache"),
        stubs=checkpoint.stubs if checkpoint else {},
        clock_skew=checkpoint.clock_skew if checkpoint else 0.0,
    )


def problems_of(replicas: Sequence[Replica]) -> list[str]:
    running = {replica.service for replica in replicas}
    found = [f"no {name} is running" for name in ("watcher", "cache") if name not in running]
    for replica in replicas:
        who = f"{replica.service} {replica.id}"
        found += [f"{who}: {task}: {problem}" for task, problem in replica.problems.items()]
    for setting in sorted({name for replica in replicas for name in replica.filters}):
        values = {
            f"{each.service} {each.id}": msgspec.json.encode(each.filters[setting]).decode()
            for each in replicas
            if setting in each.filters
        }
        if len(set(values.values())) > 1:
            sides = ", ".join(f"{who} has {value}" for who, value in sorted(values.items()))
            found.append(f"replicas disagree on {setting}: {sides}")
    return found


def skewed_clocks(kinds: Sequence[KindStatus]) -> list[str]:
    """One line for each watcher. Staleness allows for a skew, but the times of events do not."""
    skews = {
        each.watcher: each.clock_skew for each in kinds if abs(each.clock_skew) > SKEW_TOLERANCE
    }
    return [
        f"clock skew: {f'watcher {watcher} is' if watcher else 'the last watcher was'} "
        f"{abs(skew):.0f} s {'ahead of' if skew > 0 else 'behind'} NATS"
        for watcher, skew in skews.items()
    ]


def newer_servers(replicas: Sequence[Replica]) -> list[str]:
    versions = {each.kubernetes_version for each in replicas}
    major, minor = NEWEST_KNOWN
    return [
        f"Kubernetes {version} is newer than our rules, which end at {major}.{minor}: "
        "estimates may miss what it has added"
        for version in sorted(filter(is_newer_than_the_rules, versions))
    ]


def _kinds_to_show(replicas: Sequence[Replica], stored: Sequence[str]) -> list[str]:
    """A kind that the watchers have been told to leave out is not ours to wait for."""
    names = {*_ESSENTIAL, *(watched_kinds(replicas) or stored)}
    return [name for name in BUILTIN if name in names] + sorted(names - BUILTIN.keys())

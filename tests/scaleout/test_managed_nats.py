"""NATS as a provider hands it out: an account with limits, often behind a leaf node."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from schedbus.bus.connection import Bus
from schedbus.bus.storage import Storage
from schedbus.bus.streams import Stream, streams_of
from schedbus.bus.writer import write
from schedbus.kinds import BUILTIN
from schedbus.model.errors import UnavailableError
from schedbus.runtime.settings import Settings
from schedbus_sandbox.brokers import NatsServer
from schedbus_sandbox.ports import LOOPBACK, Port
from tests.scaleout.accounts import UNLIMITED, operator
from tests.support.ensembles import RECENT_NATS, NatsCluster
from tests.support.objects import create, node, pod
from tests.support.pipeline import Pipeline
from tests.support.streams import entries
from tests.support.waiting import eventually

KI, MI = 2**10, 2**20
OLD_AND_RECENT = pytest.mark.parametrize(
    "program", ["nats-server", RECENT_NATS], ids=["old", "recent"]
)


@asynccontextmanager
async def account(folder, program="nats-server", **limits):
    """A Bus in an account with these limits, and the settings that reach it."""
    config, creds = operator(**UNLIMITED | limits)
    (folder / "creds").write_text(creds)
    with NatsServer(folder / "nats", authorization=config, program=program) as server:
        settings = {"nats_url": server.url, "nats_creds": str(folder / "creds")}
        async with Bus(Settings(**settings)) as bus:
            yield bus, settings


async def append(stream, count, size=1, prefix="n"):
    subjects = [stream.bus.subjects.state(stream.kind, "", f"{prefix}{n}") for n in range(count)]
    async with write(stream, (await stream.info()).state.last_seq) as writer:
        await writer.append([(subject, b"x" * size) for subject in subjects])


async def is_written_and_read(stream, replicas=1):
    async def made():
        try:
            return await stream.ensure("uid", replicas)
        except UnavailableError as error:  # Servers take a moment to find each other.
            raise AssertionError(error) from None

    info = await eventually(made)
    await append(stream, 3)
    assert len(await entries(stream)) == 3
    return info


async def test_an_account_that_requires_max_bytes(works, tmp_path):
    async with account(tmp_path, max_bytes_required=True, disk_storage=20 * MI) as (bus, settings):
        with pytest.raises(UnavailableError, match="set --stream-max-bytes"):
            await Stream(bus, "pod").ensure("uid", 1)
        await works(**settings, stream_max_bytes=(("", MI), ("pod", 16 * MI)))


async def test_a_pod_above_the_accounts_max_payload_takes_its_room(
    api, plane, redis_server, tmp_path
):
    large = pod("large", node="n", cpu="250m")
    large["metadata"]["labels"] = {f"label-{n}": "x" * 60 for n in range(1500)}
    await create(api, node("n"))
    await create(api, large)
    async with (
        account(tmp_path, payload=64 * KI) as (_, settings),
        Pipeline(
            plane.kubeconfig,
            redis_url=redis_server.url,
            folder=tmp_path,
            kinds=("pod", "node"),
            **settings,
        ) as pipeline,
    ):
        await pipeline.start()
        assert [each.requested["cpu"] for each in (await pipeline.client.nodes()).items] == [250]


@OLD_AND_RECENT
async def test_the_accounts_max_payload_is_known_from_the_start(program, tmp_path):
    async with account(tmp_path, program, payload=64 * KI) as (bus, _):
        assert (await bus.client()).max_payload == 64 * KI


@OLD_AND_RECENT
@pytest.mark.parametrize(
    ("limits", "advice"),
    [
        pytest.param({"streams": 3}, "shorten --kinds", id="streams"),
        pytest.param({"disk_storage": 3 * MI + KI}, "lower --stream-max-bytes", id="bytes"),
    ],
)
async def test_pods_and_nodes_get_their_streams_first(limits, advice, program, tmp_path):
    async with account(tmp_path, program, **limits) as (bus, _):
        # Two watchers, each with half of the kinds, and pods and nodes last of all.
        storages = [Storage(BUILTIN, [("", MI)]) for _ in range(2)]
        others = [kind for kind in BUILTIN if kind not in ("pod", "node")]
        streams = [Stream(bus, kind, storages[at % 2]) for at, kind in enumerate(others)]
        results = await asyncio.gather(
            *(stream.ensure("uid", 1) for stream in streams), return_exceptions=True
        )
        for kind in ("pod", "node"):
            await Stream(bus, kind, storages[0]).ensure("uid", 1)
        assert {"pod", "node"} < set(await streams_of(bus))
    refusals = [str(each) for each in results if isinstance(each, Exception)]
    assert refusals
    assert [each for each in refusals if advice not in each] == []


@OLD_AND_RECENT
async def test_a_full_stream_says_so_and_loses_nothing(program, tmp_path):
    async with account(tmp_path, program) as (bus, _):

        def sized(size):
            return Stream(bus, "node", Storage(max_bytes=[("node", size)]))

        stream = sized(128 * KI)
        await stream.ensure("uid", 1)
        await append(stream, 10, 10 * KI, "first")
        with pytest.raises(UnavailableError, match="raise --stream-max-bytes for node"):
            await append(stream, 10, 10 * KI)
        with pytest.raises(UnavailableError, match="more than --stream-max-bytes gives node"):
            await sized(64 * KI).ensure("uid", 1)
        assert sum("first" in each.subject for each in await entries(stream)) == 10

        await sized(MI).ensure("uid", 1)
        await append(stream, 10, 10 * KI)
        assert (await Stream(bus, "node").ensure("uid", 1)).config["max_bytes"] == MI


@asynccontextmanager
async def leaf_node(folder, hub_program, leaf_program):
    """The URL of a server without JetStream, whose hub has it in the domain `hub`."""
    port = Port()
    hub = NatsServer(
        folder / "hub",
        jetstream="domain: hub",
        config=f"leafnodes {{ listen: {LOOPBACK}:{port.number} }}",
        program=hub_program,
    )
    remote = f"nats://{hub.user}:{hub.password}@{LOOPBACK}:{port.number}"
    leaf = NatsServer(
        folder / "leaf",
        jetstream="enabled: false",
        config=f'leafnodes {{ remotes: [{{ url: "{remote}" }}] }}',
        program=leaf_program,
    )
    with hub, leaf:
        yield leaf.url


async def test_a_leaf_node_to_a_domain(works, tmp_path):
    async with leaf_node(tmp_path, RECENT_NATS, RECENT_NATS) as url:
        await works(nats_url=url, nats_domain="hub")
        for domain, advice in ((None, "set --nats-domain"), ("hob", "in the domain 'hob'")):
            async with Bus(Settings(nats_url=url, nats_domain=domain)) as bus:
                for request in (Stream.info, Stream.delete):
                    with pytest.raises(UnavailableError, match=advice):
                        await request(Stream(bus, "pod"))


@pytest.mark.parametrize(
    ("hub", "leaf"),
    [
        pytest.param(RECENT_NATS, "nats-server", id="a recent hub"),
        pytest.param("nats-server", RECENT_NATS, id="an old hub"),
    ],
)
async def test_the_hubs_version_decides_how_writers_are_fenced(hub, leaf, tmp_path):
    async with (
        leaf_node(tmp_path, hub, leaf) as url,
        Bus(Settings(nats_url=url, nats_domain="hub")) as bus,
    ):
        stream = Stream(bus, "node")
        info = await is_written_and_read(stream)
        is_recent = "_nats.ver" in info.config.get("metadata", {})  # PATH may hold no old one.
        assert info.config.get("allow_atomic", False) == is_recent
        async with write(stream, 1) as deposed:
            with pytest.raises(UnavailableError, match="wrong last"):
                await deposed.append([(bus.subjects.state("node", "", n), b"x") for n in "abc"])
        assert len(await entries(stream)) == 3


async def test_an_account_with_only_an_r3_tier(tmp_path):
    config, creds = operator(tiered_limits={"R3": UNLIMITED})
    (tmp_path / "creds").write_text(creds)
    with NatsCluster(tmp_path, config) as cluster:
        async with Bus(Settings(nats_url=cluster.url, nats_creds=str(tmp_path / "creds"))) as bus:
            await is_written_and_read(Stream(bus, "node"), replicas=3)
            with pytest.raises(UnavailableError, match="set --stream-replicas"):
                await Stream(bus, "pod").ensure("uid", 1)

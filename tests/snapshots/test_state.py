"""What any earlier version left in NATS and Redis, this one opens or rebuilds."""

import asyncio
import json

import jsonschema
import pytest

from schedbus import NODE, POD, SchedbusError
from schedbus.model.tally import Tally, digest
from scripts import schema
from tests.snapshots import sample
from tests.support.objects import create, node, pod
from tests.support.pipeline import Pipeline
from tests.support.waiting import eventually

SAMPLES = sorted(sample.FOLDER.glob("state-*.json"))
DEFINITIONS = json.loads(schema.FILE.read_text())["$defs"]
BY_THE_CLOCK = ("asOf", "stale")

each_sample = pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)


@pytest.fixture
async def old(empty_plane, nats_server, redis_server, tmp_path):
    given = (empty_plane.kubeconfig, nats_server.url, redis_server.url, tmp_path)
    async with Pipeline(*given, cluster_name=sample.CLUSTER) as pipeline:
        yield pipeline


def facts(value, path=""):
    """Each value in a JSON document, with the way to it."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from facts(item, f"{path}.{key}")
    else:
        yield path, value


def fields(value):
    paths = (path.split(".") for path, _ in facts(value))
    return {".".join(step for step in steps if not step.isdigit()) for steps in paths}


def validate(name, message):
    checked = {"$ref": f"#/$defs/{name}", "$defs": DEFINITIONS}
    jsonschema.Draft202012Validator(checked).validate(message)


def test_this_version_has_left_a_sample():
    assert sample.CURRENT in SAMPLES, "run `python -m tests.snapshots.refresh --sample`"


@each_sample
@pytest.mark.parametrize("redis", ["kept", "emptied"])
async def test_a_cache_gives_the_same_answers_from_saved_state(path, redis, old):
    state = sample.load(path)
    await sample.restore_streams(old.bus, state)
    if redis == "kept":
        await sample.restore_redis(old.store, state)
    old.run("cache")

    async def caught_up():
        try:
            kinds = (await old.client.status()).kinds
        except SchedbusError as error:
            raise AssertionError(error) from None
        assert {(kind.lag, kind.state == "syncing") for kind in kinds} == {(0, False)}

    await eventually(caught_up)
    asked = (old.command(*c.split(), "--allow-stale", "-o", "json") for c in sample.ANSWERS)
    # When a controller last wrote is its own note, which no stream can bring back.
    free = BY_THE_CLOCK + ("lastSync",) * (redis == "emptied")
    for command, answer in zip(sample.ANSWERS, await asyncio.gather(*asked), strict=True):
        then = {each for each in facts(state["output"][command]) if not each[0].endswith(free)}
        assert then - set(facts(answer.json)) == set(), command


@each_sample
async def test_the_services_take_over_saved_state_and_bring_it_up_to_date(path, api, old):
    state = sample.load(path, await api.cluster_uid())
    await sample.restore_streams(old.bus, state)
    await sample.restore_redis(old.store, state)
    await create(api, node("n2", cpu="3"))
    await create(api, pod("new", node="n2", cpu="1"))

    await old.start("podgroup", "batchresource")
    await old.cached(POD, "default/train", lambda found: found is None)
    await old.cached(NODE, "n1.example", lambda found: found is None)

    answers = await asyncio.gather(*(old.command(name, "-o", "json") for name in sample.REPORTS))
    for command, answer in zip(sample.REPORTS, answers, strict=True):
        assert answer.code == 0, answer.out + answer.err
        assert fields(state["output"][command]) - fields(answer.json) == set(), command
    [only] = (await old.client.nodes()).items
    assert (only.allocatable["cpu"], only.requested["cpu"]) == (3000, 1000)
    failing = (await old.queue("own").status()).failing
    assert {each.key for each in failing} == {"n1.example", "n2"}


@each_sample
def test_saved_messages_fit_the_schema_and_add_up_to_their_markers(path):
    titles = {"nrt": "NodeResourceTopologyEvent"} | {
        name.lower().removesuffix("event"): name for name in DEFINITIONS if name.endswith("Event")
    }
    for stream in sample.load(path)["streams"]:
        *events, marker = (json.loads(data) for _, _, data in stream["messages"])
        validate("Marker", marker)
        tally = Tally()
        for event in events:
            validate("AnyEvent", event)
            validate(titles[event["kind"]], event)
            if event["type"] in ("added", "updated"):
                key = f"{event['namespace']}/{event['name']}".removeprefix("/")
                tally.add(digest(key, event["uid"], event["resourceVersion"]))
        assert (tally.count, tally.hash) == (marker["count"], marker["hash"])


async def test_what_travels_today_fits_the_schema(api, pipeline):
    subjects = {"pod.>": "PodEvent", "capacity.>": "Capacity", "reconcile.>": "Outcome"}
    heard = {name: await pipeline.listen(subject) for subject, name in subjects.items()}
    for manifest in sample.manifests():
        await create(api, manifest)
    await pipeline.start("podgroup")
    await eventually(lambda: all(heard.values()))
    for name, messages in heard.items():
        for message in messages:
            validate(name, message)

    template = {"spec": {"containers": [{"resources": {"requests": {"cpu": "1"}}}]}}
    for name, query, asked, answered in [
        ("status", {}, "ListQuery", "Status"),
        ("nodes", {"pods": True}, "ListQuery", "NodesAnswer"),
        ("nodes", {"name": "none"}, "ListQuery", "Refusal"),
        ("topology", {}, "ListQuery", "TopologyAnswer"),
        ("estimate", {"components": [{"template": template}]}, "EstimateQuery", "Estimate"),
    ]:
        validate(asked, query)
        subject = pipeline.bus.subjects.query(name)
        reply = await pipeline.bus.request(subject, json.dumps(query).encode(), timeout=60)
        validate(answered, json.loads(reply.data))
    with pytest.raises(jsonschema.ValidationError):
        validate("PodEvent", heard["PodEvent"][0] | {"object": {"spec": {"nodeName": 5}}})

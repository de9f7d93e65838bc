"""Good queries, damaged at random. Each gets an answer or a refusal, and none crashes the cache."""

import copy
import json
import random
from collections import Counter

import pytest

from tests.support import extremes
from tests.support.objects import container, create, node, nrt, pod, pod_spec, resourcequota

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

WEB = {
    "matchLabels": {"app": "web"},
    "matchExpressions": [{"key": "a", "operator": "DoesNotExist"}],
}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
TERM = {"labelSelector": WEB, "topologyKey": "zone", "namespaces": ["default"]}
NEWER = {"matchExpressions": [{"key": "age", "operator": "Gt", "values": ["1"]}]}
PLAIN = pod_spec(cpu="1", memory="1Gi", guaranteed=True, overhead={"cpu": "1m"}, priority=0)
FUSSY = pod_spec(
    containers=[container(cpu="1", ports=[{"containerPort": 80, "hostPort": 80}])],
    initContainers=[container("side", memory="1Mi", restartPolicy="Always")],
    tolerations=[{"key": "a", "operator": "Exists"}],
    affinity={
        "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [NEWER]}},
        "podAffinity": {REQUIRED: [TERM]},
        "podAntiAffinity": {REQUIRED: [TERM | {"topologyKey": "kubernetes.io/hostname"}]},
    },
    topologySpreadConstraints=[
        TERM | {"maxSkew": 1, "minDomains": 1, "whenUnsatisfiable": "DoNotSchedule"}
    ],
)
COMPONENTS = [
    {
        "name": name,
        "namespace": "default",
        "replicas": 2,
        "template": {"metadata": {"labels": {"app": "web"}}, "spec": spec},
    }
    for name, spec in (("plain", PLAIN), ("fussy", FUSSY))
]
LISTING = {"name": "a", "selector": "zone in (a,b)", "pods": True, "limit": 5, "after": ""}
QUERIES = [
    ("nodes", LISTING),
    ("topology", LISTING),
    *(("estimate", {"components": [each], "selector": "zone", "limit": 5}) for each in COMPONENTS),
    ("estimate", {"components": COMPONENTS, "together": True, "assumed": [COMPONENTS[:1]]}),
]
NUMBERS = (0, -1, 1, 2**31 - 1, 2**31, 2**63 - 1, 2**63, -(2**63), 10**30)
TEXTS = ("", "-1", *extremes.QUANTITIES, *extremes.TEXTS)
ANYTHING = (None, True, 0.5, 1e308, [], {}, [[]], *NUMBERS, *TEXTS)


def places(value):
    keys = value if isinstance(value, dict) else range(len(value) if type(value) is list else 0)
    for key in keys:
        yield value, key
        yield from places(value[key])


def damaged(query, rng):
    query = copy.deepcopy(query)
    for _ in range(rng.randint(1, 3)):
        holder, key = rng.choice(list(places(query)))
        # A value of the right type gets past the decoder, and so reaches the most code.
        alike = {int: NUMBERS, str: TEXTS}.get(type(holder[key]), ANYTHING)
        holder[key] = copy.deepcopy(rng.choice(alike if rng.random() < 0.8 else ANYTHING))
    data = bytearray(json.dumps(query).encode())
    if rng.random() < 0.1:
        data[rng.randrange(len(data))] = rng.randrange(256)
    return bytes(data)


async def test_no_query_crashes_the_cache(api, pipeline):
    for name in "ab":
        await create(api, node(name, labels={"zone": name, "age": "2"}))
    await create(api, nrt("a", policy="single-numa-node", scope="pod"))
    await create(api, pod("web", node="a", cpu="1", labels={"app": "web"}))
    await create(api, resourcequota("q", {"cpu": "100"}, used={"cpu": "1"}))
    await pipeline.start()
    rng, codes, crashes = random.Random(1), Counter(), {}
    for _ in range(5000):
        name, query = rng.choice(QUERIES)
        payload = damaged(query, rng)
        reply = await pipeline.bus.request(pipeline.bus.subjects.query(name), payload, 60)
        answer = json.loads(reply.data)
        codes[answer.get("code", 200)] += 1
        if answer.get("code") == 500:
            crashes[answer["error"]] = payload[:2000]
    assert not crashes
    assert min(codes[200], codes[400]) > 500, codes

"""Quota answers, through the whole pipeline, against what the real API server admits."""

import asyncio
import random

from schedbus.kinds import RESOURCEQUOTA
from schedbus.model.estimates import EstimateQuery
from schedbus.model.resources import PODS
from schedbus_sandbox.seeding import tolerating
from tests.estimate.probing import numbered
from tests.support.clusters import GPU, HOST, apart, component_of, term
from tests.support.objects import container, create, manifest, node, pod, resourcequota
from tests.support.waiting import eventually

CASES = 80
SLOTS = 8
PRIORITY = "admission-test"

COUNTS = {"pods": "4", "count/pods": "5"}
COMPUTE = {"cpu": "4", "requests.cpu": "3500m", "limits.cpu": "8"}
COMPUTE |= {"memory": "5G", "requests.memory": "4Gi", "limits.memory": "7Gi"}
OTHERS = {"requests.ephemeral-storage": "5Gi", "limits.ephemeral-storage": "6Gi"}
OTHERS |= {"hugepages-2Mi": "20Mi", f"requests.{GPU}": "5", "services": "0"}


def by_priority(operator, *values):
    expression = {"scopeName": "PriorityClass", "operator": operator, "values": list(values)}
    return {"scopeSelector": {"matchExpressions": [expression]}}


SCOPES = [
    {"scopes": ["BestEffort"]},
    {"scopes": ["NotBestEffort"]},
    {"scopes": ["Terminating"]},
    {"scopes": ["NotTerminating", "NotBestEffort"]},
    {"scopes": ["CrossNamespacePodAffinity"]},
    by_priority("In", PRIORITY),
    by_priority("NotIn", PRIORITY),
    by_priority("Exists") | {"scopes": ["NotTerminating"]},
]


def random_quota(rng, name, namespace):
    scope = rng.choice(SCOPES) if rng.random() < 0.5 else {}
    lines = COUNTS if "BestEffort" in scope.get("scopes", ()) else COUNTS | COMPUTE
    lines = lines if scope else lines | OTHERS
    hard = dict(rng.sample(sorted(lines.items()), min(3, len(lines))))
    # Now and then a line is overdrawn, or has not been counted.
    usage = {line: rng.choices(["0", "1", "99Gi", None], [20, 10, 1, 1])[0] for line in hard}
    used = {line: value for line, value in usage.items() if value}
    return resourcequota(name, hard, used=used, namespace=namespace, **scope)


def random_container(rng, name, **fields):
    extras = [{}, {GPU: "2"}, {"ephemeral-storage": "2Gi"}, {"hugepages-2Mi": "6Mi"}]
    limits = {"cpu": rng.choice(["700m", "1500m"]), "memory": "1Gi"} | rng.choice(extras)
    requests = {"cpu": "600m", "memory": "0.7Gi"}
    styles = [{"limits": limits}, {"limits": limits, "requests": requests}, {"requests": requests}]
    return container(name, **fields) | {"resources": rng.choices([*styles, {}], [4, 4, 1, 1])[0]}


def random_pod(rng, namespace):
    init = random_container(rng, "init", **rng.choice([{}, {"restartPolicy": "Always"}]))
    options = {
        "initContainers": [init],
        "activeDeadlineSeconds": 600,
        "priorityClassName": PRIORITY,
        "affinity": apart(term(HOST, "nobody", namespaces=["elsewhere"])),
    }
    chosen = {name: value for name, value in options.items() if rng.random() < 0.3}
    if rng.random() < 0.15:
        chosen["resources"] = {"limits": {"cpu": "3", "memory": "2Gi"}}
    return pod("probe", namespace=namespace, containers=[random_container(rng, "main")], **chosen)


async def is_refused(api, probe, **params):
    with tolerating(403):
        await api.call(
            "POST", PODS.collection(probe["metadata"]["namespace"]), probe, params=params
        )
        return False
    return True


async def admitted(api, probe):
    for number in range(SLOTS):
        if await is_refused(api, numbered(probe, number)):
            return number
    return SLOTS


async def test_answers_equal_what_the_api_server_admits(api, pipeline):
    rng, probes, quotas = random.Random(5), [], []
    for number in range(CASES):
        probes.append(random_pod(rng, f"quota-{number}"))
        quotas += [random_quota(rng, name, f"quota-{number}") for name in ("first", "second")]
    plenty = dict.fromkeys([GPU, "ephemeral-storage", "hugepages-2Mi"], "1Ti")
    await create(api, node("n1", cpu="1k", memory="1Ti", pods=SLOTS, extended=plenty))
    with tolerating(409):
        await create(api, manifest("scheduling.k8s.io/v1", "PriorityClass", PRIORITY, value=0))
    await asyncio.gather(*(create(api, quota) for quota in quotas))
    await pipeline.start()

    # Admission has a watch of its own. It has caught up once the last quota bites.
    await create(api, resourcequota("last", {"pods": "0"}, used={"pods": "0"}, namespace="last"))
    await pipeline.cached(RESOURCEQUOTA, "last/last", lambda found: found and found.status.hard)
    await eventually(lambda: is_refused(api, pod("probe", namespace="last"), dryRun="All"))

    queries = [EstimateQuery(components=(component_of(probe),)) for probe in probes]
    answers = [await pipeline.client.estimate(query) for query in queries]
    counts = await asyncio.gather(*(admitted(api, probe) for probe in probes))
    assert [answer.replicas for answer in answers] == counts
    tightest = {each.quota.resource for each in answers if 0 < each.replicas < SLOTS}
    assert tightest >= {"pods", "cpu", "limits.cpu", "requests.memory", f"requests.{GPU}"}

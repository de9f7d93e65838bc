"""What the questions of `estimate` must get, worked out from a plain list of the pods."""

from collections import Counter

import msgspec

from bench.population import CPUS, GIBIBYTES, ZONES, node_name
from schedbus.kube.watch import Collection
from schedbus.model.resources import PODS

GPU_NODE_EVERY = 5


async def rooms(api, nodes):
    """By number, how many pods of 2 CPUs and 4Gi each node without a taint has room for."""
    pods, millicores, mebibytes = Counter(), Counter(), Counter()
    async for page in Collection(api, PODS.collection()).pages():
        for spec in (msgspec.json.decode(each)["spec"] for each in page.items):
            node, requests = spec["nodeName"], spec["containers"][0]["resources"]["requests"]
            pods[node] += 1
            millicores[node] += int(requests["cpu"].removesuffix("m"))
            mebibytes[node] += int(requests.get("memory", "0").removesuffix("Mi"))
    return {
        number: min(
            110 - pods[name],
            (CPUS * 1000 - millicores[name]) // 2000,
            (GIBIBYTES * 1024 - mebibytes[name]) // 4096,
        )
        for number, name in enumerate(map(node_name, range(nodes)))
        if number % GPU_NODE_EVERY
    }


def by_zone(pods):
    return [sum(n for number, n in pods.items() if number % ZONES == zone) for zone in range(ZONES)]


async def check_answers(api, nodes, questions, clients):
    """It passes once the churn has ended and the caches have caught up."""
    room = await rooms(api, nodes)
    # Each of two NUMA zones takes two trainers, on the GPU nodes outside the last zone.
    trainers = 4 * sum(number % ZONES < 2 for number in range(0, nodes, GPU_NODE_EVERY))
    counts = {
        "requests": sum(room.values()),
        "requests, node affinity, taints, NUMA": trainers,
        "requests, one host by its label": room[1],
        "anti-affinity to itself": len(room),
        "a host port": len(room),
        "spread over zones": sum(min(each, min(by_zone(room)) + 1) for each in by_zone(room)),
        "sets of a launcher and 8 workers": trainers // 8,
    }
    for client in clients:
        for title, question in questions.items():
            answer = await client.estimate(question, every_node=title not in counts)
            if title in counts:
                assert answer.replicas == counts[title], (title, answer.replicas, counts[title])
            else:
                check_two_spreads({n: answer.nodes.get(node_name(n), 0) for n in room}, room)


def check_two_spreads(pods, room):
    """The count depends on the order. In any, both skews hold and no node can take one more."""
    zones, fewest = by_zone(pods), min(pods.values())
    assert max(zones) - min(zones) <= 1 >= max(pods.values()) - fewest
    for number, count in pods.items():
        assert count <= room[number]
        assert count > fewest or count == room[number] or zones[number % ZONES] > min(zones)

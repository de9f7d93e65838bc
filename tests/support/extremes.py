"""Objects that are legal but extreme: the API server accepts most of what these builders make."""

from tests.support.objects import container, node, nrt, pod

QUANTITIES = (
    *("0", "1n", "1", "250m", "3Gi", "8Ei", "9223372036854775807", "9223372036854775808"),
    *("9E", "100E", "1e18", "1e21", "1e402", "1e1002", "1e0003", "1e-1002", "+7"),
    *("9" * 400, "0" * 5000 + "1"),
)
TIMES = (
    *("0000-01-01T00:00:00Z", "0000-01-01T00:00:00+23:00", "0001-01-01T00:00:01Z"),
    *("1969-12-31T23:59:59Z", "9999-12-31T23:59:59Z", "9999-12-31T23:59:59-23:00"),
)
TEXTS = ("a", "a\0b", "\0", "\x01", "a b\r\n", "*.>", "../x", "\x1b[2J", "\U0001f600", "x" * 5000)


def nested(levels):
    """As JSON text, since encoders have limits of their own."""
    return '{"f:a":' * levels + "{}" + "}" * levels


def many_labels(count=12_000):
    return {f"{'k' * 50}{index}": "v" * 63 for index in range(count)}


def many_resources(count):
    return {f"{'d' * 60}.example/{'r' * 50}{index}": "1" for index in range(count)}


def owner(uid, name="x"):
    return {"apiVersion": "example.io/v1", "kind": "Thing", "metadata": {"name": name, "uid": uid}}


def extreme_pod(rng, name, nodes):
    def asks(name):
        return container(name, cpu=rng.choice(QUANTITIES), memory=rng.choice(QUANTITIES))

    made = pod(
        name,
        node=rng.choice([*nodes, *nodes, None]),
        owner=rng.choice([None, owner(rng.choice(TEXTS), rng.choice(TEXTS))]),
        labels=many_labels() if rng.random() < 0.1 else None,
        schedulerName=rng.choice(["volcano", "default-scheduler"]),
        containers=[asks(f"c{index}") for index in range(rng.choice([1, 1, 3]))],
        initContainers=[asks("init")] * rng.choice([0, 1]),
        activeDeadlineSeconds=rng.choice([None, 2**31 - 1]),
        tolerations=[{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": -(2**63)}],
    )
    if rng.random() < 0.1:
        made["spec"]["containers"].append(container("wide", extended=many_resources(4000)))
    condition = {
        "type": rng.choice(["PodScheduled", "Ready", "PodResizePending"]),
        "status": "False",
        "reason": rng.choice(["Unschedulable", *TEXTS]),
        "lastTransitionTime": rng.choice(TIMES),
    }
    held = {"name": "c0", "resources": {"requests": {"cpu": rng.choice(["-1e1002", *QUANTITIES])}}}
    made["status"] = {
        "phase": rng.choice(["Pending", "Running", "Running", rng.choice(TEXTS)]),
        "conditions": [condition],
        "containerStatuses": [held] * rng.choice([0, 1]),
    }
    return made


def extreme_node(rng, name):
    return node(
        name,
        cpu=rng.choice(QUANTITIES),
        memory=rng.choice(QUANTITIES),
        pods=rng.choice([0, 110, 2**63 - 1, 10**30]),
        extended=many_resources(rng.choice([0, 0, 0, 2000])),
        labels=many_labels() if rng.random() < 0.1 else None,
        taints=[{"key": "a", "effect": "NoExecute", "timeAdded": rng.choice(TIMES)}]
        * rng.choice([0, 0, 1]),
    )


def extreme_nrt(rng, name):
    def resource(name):
        sides = ("capacity", "allocatable", "available")
        values = [*QUANTITIES, "-1e1002", -5, 2**63 - 1]
        return {"name": name} | {side: rng.choice(values) for side in sides}

    zones = [
        {
            "name": rng.choice([f"node-{index}", f"node-{index}", f"node-{10**30}", *TEXTS]),
            "type": "Node",
            "resources": [resource(each) for each in ("cpu", "memory", rng.choice(TEXTS))],
        }
        for index in range(rng.choice([0, 1, 2, 2, 70]))
    ]
    return nrt(
        name,
        zones,
        fingerprint=rng.choice(["pfp0v001", *TEXTS]),
        policy=rng.choice(["single-numa-node", "restricted", rng.choice(TEXTS)]),
        scope=rng.choice(["pod", "container"]),
    )

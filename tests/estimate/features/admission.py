"""LimitRanges, RuntimeClasses, the labels of namespaces, and the tolerations of every pod."""

from tests.support.clusters import apart, limit_range, runtime_class, taint, term
from tests.support.objects import manifest

SEEN = {"refusal"}

ITEMS = [
    {"default": {"cpu": "1", "memory": "1Gi"}},
    {"defaultRequest": {"cpu": "600m", "memory": "900Mi"}},
    {"max": {"memory": "2Gi"}},
    {"max": {"cpu": "400m"}},
    {"min": {"cpu": "300m"}},
    {"type": "Pod", "min": {"memory": "500M"}},
]


def extend(rng, case):
    spec = case.pod["spec"]
    if rng.random() < 0.7:
        case.after.append(limit_range(rng.choice(ITEMS), namespace=case.name))
    if rng.random() < 0.4:
        scheduling = {
            "nodeSelector": rng.choice([{}, {f"rack-{case.seed}": "a"}, {"case": case.name}]),
            "tolerations": [{"key": "pool", "operator": "Exists"}],
        }
        overhead = {"podFixed": {"cpu": "250m", "memory": "300Mi"}}
        case.before.append(runtime_class(case.name, overhead=overhead, scheduling=scheduling))
        spec["runtimeClassName"] = case.name
    if rng.random() < 0.3:
        for name in (case.name, f"{case.name}-abroad"):
            labels = {"team": f"{case.name}-{rng.choice('ab')}"}
            case.before.append(manifest("v1", "Namespace", name, labels=labels))
        teams = {"matchLabels": {"team": f"{case.name}-a"}}
        shy = term(f"host-{case.seed}", rng.choice(["web", "db"]), namespaceSelector=teams)
        spec["affinity"] = spec.get("affinity", {}) | apart(shy)
    if rng.random() < 0.3:
        outage = taint("node.kubernetes.io/unreachable", effect="NoExecute")
        rng.choice(case.nodes).setdefault("spec", {}).setdefault("taints", []).append(outage)

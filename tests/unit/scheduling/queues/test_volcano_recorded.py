"""Against what Volcano 1.14.4's real scheduler did in 80 seeded clusters, on Kubernetes 1.34.3.

It was built without its NUMA plugin and metric sources, which these runs do not use. A row has:

- `plugin`: `proportion`, `capacity`, or `hierarchy` for `capacity` with `enableHierarchy`.
- `nodes`: the cpus and GPUs of each. `queues`: each spec. `closed`: the one that is not open.
- `running`: groups with each pod's node. `stuck`: enqueued groups whose pods select no node.
- `new`: the group that came last. `volcano`: how many of its pods were bound, and its phase.
"""

import json
from pathlib import Path

import pytest

from schedbus.scheduling.queues.volcano.plugin import Volcano
from tests.support.objects import deployment, node
from tests.support.queues import (
    GPU,
    answer_for,
    asking,
    gang,
    volcano_config,
    volcano_queue,
    waiting_in,
)

ROWS = list(map(json.loads, Path(__file__).with_name("volcano.jsonl").read_text().splitlines()))
HIERARCHY = {"name": "capacity", "enableHierarchy": True}


def objects_of(row):
    plugin = HIERARCHY if row["plugin"] == "hierarchy" else row["plugin"]
    found = [volcano_config("overcommit", plugin)]
    for at, (cpus, gpus) in enumerate(row["nodes"]):
        found.append(node(f"n{at}", cpu=str(cpus), extended={GPU: str(gpus)}))
    for name, spec in ({"root": {}, "default": {}} | row["queues"]).items():
        found.append(volcano_queue(name, "Closed" if name == row.get("closed") else "Open", **spec))
    for at, each in enumerate(row["running"]):
        found += gang(f"running-{at}", each["queue"], each["each"], on=each["on"])
    for at, each in enumerate(row["stuck"]):
        found += gang(f"stuck-{at}", each["queue"], each["each"], waiting=each["pods"], members=1)
    return found


@pytest.mark.parametrize("row", ROWS)
def test_the_estimate_is_what_volcano_bound(row):
    new = row["new"]
    workload = deployment(
        "new",
        replicas=new["pods"],
        annotations={"scheduling.volcano.sh/group-min-member": str(new["minMember"])},
        pod_annotations={"scheduling.volcano.sh/queue-name": new["queue"]},
        schedulerName="volcano",
        **asking(new["each"]),
    )
    answer = answer_for(objects_of(row), workload)
    assert (min(answer.replicas, new["pods"]) if answer.fits else 0) == row["volcano"]["bound"]
    assert (answer.exact, answer.ignored) == (True, [])


@pytest.mark.parametrize("row", ROWS)
def test_the_queue_is_blamed_for_each_group_that_stayed_pending_and_for_none_that_ran(row):
    new, phase = row["new"], row["volcano"]["phase"]
    size = {"waiting": new["pods"], "members": new["minMember"]}
    group = gang("new", new["queue"], new["each"], phase="Pending", **size)
    _, causes = waiting_in(Volcano, objects_of(row) + group)["new"]
    at_the_door = [e for e in causes if "for new groups" in e.message or "nothing" in e.message]
    assert bool(at_the_door) == (phase == "Pending")
    assert not (causes and phase == "Running")

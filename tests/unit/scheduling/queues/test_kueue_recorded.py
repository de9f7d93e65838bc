"""Against what Kueue 0.19.2's real manager did in 60 seeded clusters, on Kubernetes 1.34.3.

It ran with its default configuration and no webhooks. Workloads were created one at a time, 4 s
apart, and none that was refused got in later. A row has the `objects`, and for each of its `steps`:

- `reserved`: what the ClusterQueues' statuses said before, by queue, flavor and resource.
- `workload`: the new Workload's spec.
- `flavors`: those of each pod set by resource, or null if it got no quota.
"""

import json
from pathlib import Path

import pytest

from schedbus.model.estimates import EstimateQuery
from schedbus.model.kueue import QUEUE_LABEL
from schedbus.scheduling.queues.kueue.plugin import Kueue
from schedbus.scheduling.solve.estimate import estimate
from tests.support.clusters import component_of
from tests.support.objects import manifest, namespace
from tests.support.queues import kueue_object, queued_cluster, reserving, waiting_in

ROWS = list(map(json.loads, Path(__file__).with_name("kueue.jsonl").read_text().splitlines()))


def steps_of(row):
    """Each with the cluster before it, and its Workload."""
    home, refused = row["namespace"], []
    for at, step in enumerate(row["steps"]):
        objects = [
            kueue_object(
                each["kind"],
                each["name"],
                home if each["kind"] == "LocalQueue" else None,
                spec=each["spec"],
                status=reserving(step["reserved"].get(each["name"], {})),
            )
            for each in row["objects"]
        ]
        workload = kueue_object("Workload", f"w{at}", home, spec=step["workload"])
        workload["metadata"]["creationTimestamp"] = f"2025-01-01T00:00:0{at}Z"
        yield step, [namespace(home), *objects, *refused], workload
        refused += [] if step["flavors"] else [workload]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["namespace"])
def test_a_workload_has_a_cause_if_and_only_if_kueue_kept_it_waiting(row):
    for step, objects, workload in steps_of(row):
        _, causes = waiting_in(Kueue, [*objects, workload])[workload["metadata"]["name"]]
        assert bool(causes) == (step["flavors"] is None), (workload, causes)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["namespace"])
def test_an_estimate_admits_what_kueue_did_in_the_same_flavors(row, monkeypatch):
    seats, assign = [], Kueue.assign

    def noting(plugin, workload):
        seated = assign(plugin, workload)
        seats[:] = [plugin._seats[each].flavors for each in seated]
        return seated

    monkeypatch.setattr(Kueue, "assign", noting)
    for step, objects, workload in steps_of(row):
        spec = workload["spec"]
        labels = {QUEUE_LABEL: spec["queueName"]}
        components = [
            component_of(
                manifest("v1", "Pod", each["name"], row["namespace"], labels, **each["template"]),
                each["count"],
            )
            for each in spec["podSets"]
        ]
        answer = estimate(
            EstimateQuery(components=components, together=True), queued_cluster(objects)
        )
        assert (seats if answer.queue.replicas else None) == step["flavors"], workload

"""Counts for operators' workloads, against what the real kube-scheduler binds.

The pods are written out here as each operator makes them, apart from the code that reads it.
"""

import itertools

from schedbus.scheduling.solve.estimate import estimate
from tests.estimate.probing import probing
from tests.support.clusters import REQUIRED, cluster_of, requirement
from tests.support.objects import create, node, pod
from tests.unit.workloads.catalogue import EXCLUSIVE, job_set, jobs, ray
from tests.unit.workloads.samples import read, sized

JOB_KEY, PRIORITY = "jobset.sigs.k8s.io/job-key", "jobset.sigs.k8s.io/priority"
NODES = [node(f"{pool}{i}", cpu="4", labels={"pool": pool}) for pool in "abc" for i in range(2)]


def leader(key):
    """The first pod of an exclusive job. The others follow it by a node selector."""

    def term(*expressions):
        selector = {"matchExpressions": expressions}
        return [{"topologyKey": "pool", "namespaceSelector": {}, "labelSelector": selector}]

    others = (requirement(JOB_KEY, "Exists"), requirement(JOB_KEY, "NotIn", key))
    affinity = {
        "podAffinity": {REQUIRED: term(requirement(JOB_KEY, "In", key))},
        "podAntiAffinity": {REQUIRED: term(*others, requirement(PRIORITY, "In", "0"))},
    }
    return pod(f"{key}-0", cpu="1", labels={JOB_KEY: key, PRIORITY: "0"}, affinity=affinity)


async def test_exclusive_jobs_and_rays_host_ports(api, scheduler):
    resident = leader("running")
    resident["spec"]["nodeName"] = "c0"
    cluster = [*NODES, resident]
    for each in cluster:
        await create(api, each)

    def count(manifest, **options):
        answer = estimate(read(manifest, **options).query(), cluster_of(cluster))
        assert answer.exact
        return answer.replicas

    async with probing(api) as prober:
        for started in itertools.count():
            if not (host := await prober.place(first := leader(f"job{started}"))):
                break
            labels = first["metadata"]["labels"]
            follower = pod(
                f"job{started}-1", cpu="1", labels=labels, nodeSelector={"pool": host[0]}
            )
            assert await prober.place(follower)
        assert count(job_set(jobs(), annotations={EXCLUSIVE: "pool"})) == started == 2

        workers = ray(group={"template": sized("200m", hostNetwork=True)})
        worker = pod("worker", cpu="200m", hostNetwork=True)
        worker["spec"]["containers"][0]["ports"] = [{"name": "metrics", "containerPort": 8080}]
        assert count(workers, names=["app:w"]) == sum((await prober.fill(worker)).values()) == 6

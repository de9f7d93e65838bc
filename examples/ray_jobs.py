"""Put KubeRay's RayJobs on the bus, and follow them. From this folder:

schedbus watcher --kinds all,ray_jobs:RAYJOB
python ray_jobs.py
"""

import asyncio
from contextlib import suppress

import schedbus

RAYJOB = schedbus.custom_kind(
    "rayjob",
    schedbus.Resource("ray.io/v1", "RayJob", "rayjobs"),
    keep=["spec.rayClusterSpec.workerGroupSpecs[].replicas", "status.jobStatus"],
)


async def main() -> None:
    async for notice in schedbus.follow(RAYJOB):
        match notice:
            case schedbus.Added(job) | schedbus.Updated(job):
                groups = job.spec.ray_cluster_spec.worker_group_specs
                workers = sum(group.replicas or 0 for group in groups)
                print(f"{job.key}: {job.status.job_status}, {workers} workers", flush=True)
            case schedbus.Deleted(job):
                print(f"{job.key}: deleted", flush=True)
            case _:
                print(notice, flush=True)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(main())

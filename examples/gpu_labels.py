"""Label each GPU node with its free GPUs. Run any number of: python examples/gpu_labels.py"""

import schedbus
from schedbus import NODE, POD, effective_request, on

GPU, LABEL = "nvidia.com/gpu", "example.com/free-gpus"


async def reconcile(name: str, ctx: schedbus.Context) -> None:
    if (node := await ctx.cache.get(NODE, name)) is None:
        return
    gpus = schedbus.amounts(node.status.allocatable).get(GPU, 0)
    pods = [pod for pod in await ctx.cache.pods_on(name) if not pod.finished]
    free = gpus - sum(effective_request(pod).get(GPU, 0) for pod in pods)
    old, new = node.metadata.labels.get(LABEL), str(max(free, 0)) if gpus else None
    if old != new:
        patch = {"metadata": {"labels": {LABEL: new}}}
        change = {LABEL: (old, new)}
        await ctx.api.patch(NODE.resource, name, patch, uid=node.metadata.uid, diff=change)


CONTROLLER = schedbus.Controller(
    "gpu-labels",
    [on(NODE), on(POD, lambda pod: [pod.spec.node_name], view="assigned")],
    reconcile,
)

if __name__ == "__main__":
    schedbus.run(CONTROLLER)

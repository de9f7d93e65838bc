"""The steps in which a gang waits and is told why, and a drain is tried."""

from schedbus.model.waiting import Explanation
from schedbus_cli.demo.tour import Story, Tour
from schedbus_cli.output import table
from schedbus_cli.planning import headline
from schedbus_sandbox import sample
from schedbus_sandbox.polling import until
from schedbus_sandbox.seeding import create


async def gang(tour: Tour) -> Story:
    client, workload = tour.box.client, sample.waiting_gang()
    name, pods = workload["metadata"]["name"], workload["spec"]["replicas"]
    await create(tour.box.api, workload)

    async def explained() -> Explanation | None:
        groups = (each for each in (await client.pending()).items if each.kind == "PodGroup")
        if not any(each.minimum == pods and each.cause.code != "gang" for each in groups):
            return None
        answer = await client.why(f"statefulset/{name}")
        return answer if answer.kind == "PodGroup" and answer.scheduler_says else None

    answer = await until("a gang to wait", explained)
    yield f"The {pods} pods of `{name}` must start together."
    yield f"The scheduler says: {answer.scheduler_says}"
    yield f"`schedbus why statefulset/{name}` says: {answer.cause.message} {answer.cause.remedy}"


async def drain(tour: Tour) -> Story:
    client = tour.box.client
    nodes = (await client.nodes(selector=f"{sample.POOL}=gpu")).items
    name = max(nodes, key=lambda each: each.requested.get(sample.GPU, 0)).name
    answer = await client.whatif(drain=[name])
    yield f"`schedbus whatif --drain {name}` says: {headline(answer)}"
    yield table(("STRANDED", "CAUSE"), [(each.name, each.cause.code) for each in answer.stranded])
    grown = await client.whatif(drain=[name], add={name: 4})
    yield f"With four more nodes like it: {headline(grown)}"

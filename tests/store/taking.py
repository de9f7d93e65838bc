"""Short ways to get keys out of a queue."""


async def take(queue, count=1000):
    return [lease.key for lease in (await queue.take(count)).leases]


async def hold(queue, key):
    await queue.add([key])
    (lease,) = (await queue.take(1)).leases
    return lease

import msgspec

from schedbus.model.waiting import PendingQuery
from schedbus.scheduling.budget import Budget
from schedbus_cache.waiting import list_pending
from tests.support.objects import node, pod
from tests.support.queues import queued_cluster


class OnACluster:
    def __init__(self, cluster):
        self._cluster = cluster

    async def solve(self, question, query):
        return question(query, self._cluster, Budget())


async def test_pages_that_fill_a_message_or_reach_the_limit_lose_no_row():
    names = [f"web-{at:02}" for at in range(30)]
    solver = OnACluster(queued_cluster([node("a"), *map(pod, names)]))
    for limit, max_bytes in ((1000, 4000), (7, 10**6)):
        seen, after, pages = [], "", 0
        while after is not None:
            found = await list_pending(solver, PendingQuery(limit=limit, after=after), max_bytes)
            data = msgspec.json.encode(found)
            assert len(data) <= max_bytes
            seen += [each["name"] for each in msgspec.json.decode(data)["items"]]
            after, pages = found.next, pages + 1
        assert (seen, pages > 1) == (names, True)

import msgspec

from schedbus.client import Client
from schedbus.runtime.settings import Settings
from tests.unit.workloads.catalogue import EXCLUSIVE, job_set, jobs
from tests.unit.workloads.samples import read

RELEASED_ANSWER = {
    "replicas": 8,
    "exact": True,
    "request": {},
    "nodes": {},
    "limitedBy": {},
    "excluded": {},
    "ignored": [],
    "asOf": None,
    "stale": False,
}


async def test_what_an_older_cache_passed_over_is_named(monkeypatch):
    async def ask(*_):
        return msgspec.json.encode(RELEASED_ANSWER)

    monkeypatch.setattr("schedbus.client.ask", ask)
    query = read(job_set(jobs(), annotations={EXCLUSIVE: "pool"})).query()
    answer = await Client(Settings()).estimate(query)
    assert (answer.fits, answer.ignored) == (None, ["exclusive topology, by this older cache"])

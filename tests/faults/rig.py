"""Two processes of each service on servers that a test may break, under constant churn."""

import asyncio
import random
import re
import time
from contextlib import AsyncExitStack, asynccontextmanager

from schedbus.kube import Api
from schedbus.model.resources import PODS
from schedbus.runtime.tasks import stop
from tests.faults import checker
from tests.faults.churn import Churn
from tests.faults.history import moment
from tests.faults.observer import Observer
from tests.support.pipeline import Pipeline
from tests.support.proxy import Proxy
from tests.support.waiting import eventually

SERVICES = ("watcher", "cache", "reconciler")
SETTINGS = {"kinds": tuple(checker.PATHS), "stale_after": 6, "key_lease": 3, "tombstone_ttl": 30}
# Less than --resync, which would hide a lost wake-up.
PATIENCE = 120


@asynccontextmanager
async def running_rig(plane, nats, redis, folder, seed, **settings):
    """The services reach the API server through a proxy. The churn and the checker do not."""
    async with AsyncExitStack() as stack:
        proxy = await stack.enter_async_context(Proxy(plane, folder))
        api = await stack.enter_async_context(Api(str(plane.kubeconfig)))
        settings = SETTINGS | {"resync": 86400} | settings
        kubeconfig = settings.pop("kubeconfig", proxy.kubeconfig)
        pipeline = Pipeline(kubeconfig, nats.url, redis.url, folder, **settings)
        stack.push_async_callback(pipeline.stop)
        rig = Rig(plane, nats, redis, proxy, api, pipeline, seed)
        stack.push_async_callback(rig.observer.close)
        await rig.churn.seed()
        rig.tasks = [asyncio.create_task(w) for w in (rig.churn.run(), rig.observer.keep_asking())]
        stack.push_async_callback(stop, *rig.tasks)
        await rig.settle()
        yield rig


class Rig:
    def __init__(self, plane, nats, redis, proxy, api, pipeline, seed):
        self.plane, self.nats, self.redis, self.proxy, self.api = plane, nats, redis, proxy, api
        self.cluster = pipeline.cluster
        self.rng = random.Random(seed)
        self.churn = Churn(api, random.Random(seed))
        self.observer = Observer(nats.url, self.cluster)
        self.replicas = {name: [pipeline.spawn(name) for _ in range(2)] for name in SERVICES}
        self.secrets = [nats.password, redis.password, plane.token]
        self.judged = self.refused = 0
        self.tasks = []
        self._read_up_to = dict.fromkeys(pipeline.processes, 0)
        self._status = None

    @property
    def primary(self):
        """The Redis server that takes writes."""
        return getattr(self.redis, "primary", self.redis)

    def stream(self, kind):
        return f"schedbus-v1-{self.cluster}-{kind}"

    def busiest(self, service):
        """The process that had the pods when things last settled."""
        pods = {"pod", "podgroup/pod"}
        holders = (r for r in self._status["replicas"] if not pods.isdisjoint(r["holds"]))
        holder = next(r["id"] for r in holders if r["service"] == service)
        return next(each for each in self.replicas[service] if f"-{each.pid}-" in holder)

    def news(self):
        """What the services have logged, and users have been told, since things last settled."""
        logs = [process.output()[start:] for process, start in self._read_up_to.items()]
        return "\n".join([*logs, *self.observer.refusals])

    async def shows(self, symptom):
        await eventually(lambda: bool(re.search(symptom, self.news())), timeout=PATIENCE)

    async def recovery(self):
        """Seconds until a new pod is in the answers, and until it has its group too."""
        began = time.monotonic()
        memory = await self.churn.probe()

        async def counted():
            nodes = (await self.observer.answer("nodes", timeout=1, pods=True))["items"]
            assert memory in [pod["request"]["memory"] for node in nodes for pod in node["pods"]]

        async def grouped():
            pod = await self.api.get(PODS, "default/probe")
            assert checker.GROUP in pod["metadata"].get("annotations", {}), "the probe has no group"

        seconds = []
        for condition in (counted, grouped):
            await eventually(condition, timeout=PATIENCE, interval=0.1)
            seconds.append(time.monotonic() - began)
        return seconds

    async def settle(self, since=0):
        """Wait until all is well and confirmed later than `since`, then check everything."""
        await eventually(lambda: self._healthy(since), timeout=PATIENCE, interval=0.2)
        async with self.churn.paused():
            await eventually(self.check, timeout=PATIENCE, interval=0.2)
            wrong = self._judge_answers()
        news = self.news()
        self._read_up_to = {process: len(process.output()) for process in self._read_up_to}
        self.refused += len(self.observer.refusals)
        self.observer.refusals.clear()
        self.proxy.requests.clear()
        assert not wrong, f"{len(wrong)} wrong answers, such as {wrong[:3]}"
        crashes = [line for line in news.splitlines() if re.search("Traceback|crashed", line)]
        assert not crashes, news[news.index(crashes[0]) :][:4000]
        assert not [secret for secret in self.secrets if secret in news]

    async def check(self):
        await checker.check(self.plane.apiserver, self.observer, self.primary)

    async def _healthy(self, since):
        for task in self.tasks:
            if task.done():
                raise RuntimeError("the churn or the observer failed") from task.exception()
        for process in self._read_up_to:
            if not process.running:
                raise RuntimeError(f"a {process.name} ended by itself: {process.last_words()}")
        status = await self.observer.answer("status")
        assert not status["problems"], status["problems"]
        for kind in status["kinds"]:
            assert kind["state"] == "synced", kind
            assert moment(kind["confirmedAt"]) > since, kind
        for service in SERVICES:
            replicas = [each for each in status["replicas"] if each["service"] == service]
            assert len(replicas) == 2, replicas
            first, second = (each["holds"] for each in replicas)
            assert sorted(first + second) == sorted(replicas[0]["offers"]), replicas
            assert abs(len(first) - len(second)) <= 1, replicas
            for process in self.replicas[service]:
                assert any(f"-{process.pid}-" in each["id"] for each in replicas), replicas
        self._status = status

    def _judge_answers(self):
        answers, self.observer.answers = self.observer.answers, []
        self.judged += len(answers)
        return [
            f"{query} as of {answer['asOf']}, {arrived - moment(answer['asOf']):.3f} s old: {found}"
            for query, answer, arrived in answers
            if (found := self.churn.history.objections(query, answer, arrived))
        ]

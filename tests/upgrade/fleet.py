"""Services of two versions on one NATS and Redis, under churn, and what must hold of them."""

import asyncio
import json
import random
import re
import time

from schedbus.store.reader import checkpoints
from schedbus_sandbox.process import Process
from tests.faults import checker
from tests.faults.churn import Churn
from tests.faults.history import moment
from tests.faults.observer import Observer
from tests.support.waiting import eventually

PATIENCE = 90
_COMPLAINT = re.compile(r'Traceback|"level": ?"(warning|error|critical)"')
# The churn deletes what a controller is working on, and controllers wait for the first sync.
_EXPECTED = re.compile("a reconcile failed|could not record an Event|waiting, because")


class Fleet:
    """A replica is named as "old watcher" or "new cache". `programs` has each side's command."""

    def __init__(self, programs, pipeline, plane, api, redis):
        self.programs, self.plane, self.redis = programs, plane, redis
        self.folder, self.cluster = pipeline.folder, pipeline.cluster
        # No resync, which would hide a wake-up that is lost in a handover.
        self.env = pipeline.env(stale_after=10, key_lease=3, resync=86400)
        self.env.pop("PYTHONPATH", None)
        self.churn = Churn(api, random.Random(1))
        self.observer = Observer(pipeline.settings.nats_url, self.cluster)
        self.running = {}
        self.tasks = []
        self._started = pipeline.processes
        self._store = pipeline.store
        self._outcomes = pipeline.outcomes

    async def become(self, *names):
        """Start what is missing and, once it has joined, stop the rest, as a rollout does."""
        for name in set(names) - self.running.keys():
            side, service = name.split()
            log = self.folder / f"{side}-{service}-{len(self._started)}.log"
            process = Process(name, [*self.programs[side], service], log=log, env=self.env)
            self._started.append(process)
            self.running[name] = process
            process.start()
        await eventually(self._all_work, timeout=PATIENCE, interval=0.2)
        for name in self.running.keys() - set(names):
            process = self.running.pop(name)
            await asyncio.to_thread(process.stop, 30)
            assert process.returncode == 0, f"{name}: {process.last_words()}"

    async def prove(self):
        """Every replica works through more churn, and then all agrees with the API server."""
        await eventually(self._all_work, timeout=PATIENCE, interval=0.2)
        self._outcomes.clear()
        await self.churn.more(60)
        await eventually(self._every_reconciler_reconciled, timeout=PATIENCE)
        async with self.churn.paused():
            paused = time.time()
            await eventually(lambda: self._all_work(paused), timeout=PATIENCE, interval=0.2)
            await eventually(self._equals_a_fresh_list, timeout=PATIENCE, interval=0.2)
            await self._both_commands_estimate()
            self._judge_answers()
        for process in self._started:
            complaints = filter(_COMPLAINT.search, process.output().splitlines())
            unexpected = [line for line in complaints if not _EXPECTED.search(line)]
            assert not unexpected, f"{process.name}: {unexpected[0]}"

    async def lineage(self):
        """For each kind, what changes if its stream or its part of Redis is built again."""
        found = {}
        for kind, checkpoint in (await checkpoints(self._store)).items():
            info = await self.observer.jetstream(f"STREAM.INFO.schedbus-v1-{self.cluster}-{kind}")
            incarnation = json.loads(info["config"]["description"])["incarnation"]
            found[kind] = incarnation, checkpoint.epoch
        return found

    async def command(self, side, *arguments):
        pipe = asyncio.subprocess.PIPE
        child = await asyncio.create_subprocess_exec(
            *self.programs[side], *arguments, "-ojson", env=self.env, stdout=pipe, stderr=pipe
        )
        out, err = await child.communicate()
        assert child.returncode == 0, f"the {side} {arguments[0]}: {err.decode()}{out.decode()}"
        return json.loads(out)

    async def _all_work(self, since=0):
        """Each replica holds a duty, each duty has one holder, and the kinds are confirmed."""
        for task in self.tasks:
            if task.done():
                raise RuntimeError("the churn or the observer failed") from task.exception()
        for name, process in self.running.items():
            if not process.running:
                raise RuntimeError(f"the {name} ended by itself: {process.last_words()}")
        status = await self.observer.answer("status")
        # The new version watches more kinds by default, and `status` rightly says so.
        problems = [each for each in status["problems"] if "disagree on kinds" not in each]
        assert not problems, problems
        replicas = status["replicas"]
        assert len(replicas) == len(self.running), replicas
        assert all(each["holds"] for each in replicas), replicas
        held = [(each["service"], duty) for each in replicas for duty in each["holds"]]
        offered = {(each["service"], duty) for each in replicas for duty in each["offers"]}
        assert sorted(held) == sorted(offered), replicas
        kinds = {each["kind"]: each for each in status["kinds"]}
        for kind in map(kinds.get, checker.PATHS):
            assert kind, kinds
            assert kind["state"] == "synced", kind
            assert moment(kind["confirmedAt"]) > since, kind

    def _every_reconciler_reconciled(self):
        for name, process in self.running.items():
            if name.endswith("reconciler"):
                assert any(f"-{process.pid}-" in each.replica for each in self._outcomes), name

    async def _equals_a_fresh_list(self):
        await checker.check(self.plane.apiserver, self.observer, self.redis)

    async def _both_commands_estimate(self):
        nodes = (await self.observer.answer("nodes"))["items"]
        room = sum(max(n["allocatable"]["cpu"] - n["requested"]["cpu"], 0) // 1000 for n in nodes)
        asked = (self.command(side, "estimate", "--request=cpu=1") for side in self.programs)
        assert [each["replicas"] for each in await asyncio.gather(*asked)] == [room, room]

    def _judge_answers(self):
        answers, self.observer.answers = self.observer.answers, []
        assert answers, self.observer.refusals[-3:]
        wrong = [found for each in answers if (found := self.churn.history.objections(*each))]
        assert not wrong, f"{len(wrong)} wrong answers, such as {wrong[:3]}"

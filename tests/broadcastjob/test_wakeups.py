"""What wakes a job and what does not, by counting its reconciles."""

from collections import Counter
from dataclasses import replace
from itertools import count

from schedbus.kinds import BROADCASTJOB, NODE, POD
from schedbus.kube import STRATEGIC_PATCH
from schedbus.model.resources import NODES, PODS
from schedbus_reconciler.broadcastjob import CONTROLLER, fit
from tests.broadcastjob.site import NAME
from tests.broadcastjob.values import TAINT, TOLERATION
from tests.support.objects import broadcastjob, create, node, pod, pod_spec, timestamp
from tests.support.waiting import eventually

SSD = {"disk": "ssd"}


class Tally:
    def __init__(self, site):
        self.site = site
        self.controller = replace(CONTROLLER, reconcile=self._reconcile)
        self._runs = Counter()
        self._serial = count()

    async def _reconcile(self, key, ctx):
        self._runs[key.removeprefix("default/")] += 1
        return await CONTROLLER.reconcile(key, ctx)

    async def woken(self):
        """Which jobs ran since the last call, and how often, once all changes have been read."""
        await self.site.pipeline.idle(NAME)
        # Each kind's events arrive in order, so these come after whatever the test has done.
        name, api = f"last-{next(self._serial)}", self.site.api
        ghost = await create(api, broadcastjob(name, template=pod_spec(node="none"), paused=True))
        await create(api, node(name, pods=0))
        await create(api, pod(name, owner=ghost))
        for kind, key in (
            (BROADCASTJOB, f"default/{name}"),
            (NODE, name),
            (POD, f"default/{name}"),
        ):
            await self._read_up_to(kind, key)
        await self.site.pipeline.idle(NAME)
        runs, self._runs = self._runs, Counter()
        return {key: times for key, times in runs.items() if not key.startswith("last-")}

    async def _read_up_to(self, kind, key):
        pipeline = self.site.pipeline
        await pipeline.cached(kind, key)
        cached = (await pipeline.cache.checkpoint(kind)).sequence

        async def passed():
            position = await pipeline.queue(NAME).position(kind.name)
            return position is not None and position.sequence >= cached

        await eventually(passed)


async def test_a_node_wakes_the_jobs_whose_fit_it_changes_and_no_others(site):
    tally, api = Tally(site), site.api
    await site.start("a", tally.controller)
    # With no parallelism there are no pods, so only nodes can wake these.
    await site.submit("any", parallelism=0)
    await site.submit("ssd", parallelism=0, template=pod_spec(nodeSelector=SSD))
    await site.submit("big", parallelism=0, template=pod_spec(cpu="16", tolerations=[TOLERATION]))
    await site.submit("invalid", parallelism=-1)
    await tally.woken()

    def report(**status):
        return api.patch(NODES, "a", {"status": status}, "status", STRATEGIC_PATCH)

    beat = {"type": "Ready", "lastHeartbeatTime": timestamp(ago=-10)}
    for what, change, expected in [
        ("a heartbeat", lambda: report(conditions=[beat]), []),
        ("not ready", lambda: report(conditions=[{"type": "Ready", "status": "False"}]), []),
        ("an idle label", lambda: site.edit_node("a", {"rack": "7"}), []),
        ("a selected label", lambda: site.edit_node("a", SSD), ["ssd"]),
        ("still too small", lambda: report(allocatable={"cpu": "12"}), []),
        ("large enough", lambda: report(allocatable={"cpu": "16"}), ["big"]),
        ("a taint", lambda: site.edit_node("a", taints=[TAINT]), ["any", "ssd"]),
        ("a new node", lambda: site.add_node("b"), ["any"]),
        ("a node goes", lambda: api.delete(NODES, "a"), ["big"]),
    ]:
        await change()
        assert await tally.woken() == dict.fromkeys(expected, 1), what


async def test_a_pod_wakes_its_own_job_when_it_changes_what_the_job_counts(site):
    tally = Tally(site)
    await site.start("ab", tally.controller)
    job = await site.submit(parallelism=0)
    await site.submit("bystander", parallelism=0)
    await tally.woken()

    for what, change, expected in [
        ("it appears", lambda: job.add_foreign_pod("sweep-1", on="a"), ["sweep"]),
        ("it runs", lambda: job.report("a", phase="Running"), []),
        ("it ends", lambda: job.end("a"), ["sweep"]),
        ("a stranger", lambda: create(site.api, pod("web", node="a")), []),
        ("it goes", lambda: site.api.delete(PODS, "default/sweep-1"), ["sweep"]),
    ]:
        await change()
        assert sorted(await tally.woken()) == expected, what


async def test_pod_events_cause_no_pass_over_the_nodes(site, monkeypatch):
    tested, misfit = [], fit.misfit

    def counting(spec, each):
        tested.extend([each.key] if spec.containers else [])
        return misfit(spec, each)

    tally = Tally(site)
    await site.start("abcd", tally.controller, assign_bcj_pods_by_scheduler=False)
    await tally.woken()
    job = await site.submit(parallelism=1)
    await job.runs_on("a")
    monkeypatch.setattr(fit, "misfit", counting)

    await job.end("abcd")

    await job.reaches(phase="completed")
    assert tested == []

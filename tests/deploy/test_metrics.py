import json
import re
import subprocess

import pytest
import yaml

from schedbus.model.resources import NRTS, PODS
from schedbus.runtime.probes import listening
from schedbus_sandbox.agents import NUMA_ZONES
from schedbus_sandbox.ports import LOOPBACK
from schedbus_sandbox.programs import find_program
from tests.deploy.charting import CHART
from tests.deploy.containers import ROOT
from tests.deploy.scraping import Listener
from tests.support.objects import create, node, nrt, pod
from tests.support.waiting import eventually

RULES = CHART / "files/alerts.yaml"
CASES = ROOT / "tests/deploy/alerts.yaml"
[GROUP] = yaml.safe_load(RULES.read_text())["groups"]
DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())
PANEL_QUERIES = [each["expr"] for panel in DASHBOARD["panels"] for each in panel.get("targets", ())]
METRIC = re.compile(r"\b(?:schedbus|workqueue|controller_runtime|process)_\w+")
KINDS = ("pod", "pendingpod", "node", "nrt", "podgroup", "replicaset", "statefulset")
FROM_PROMETHEUS = {"namespace", "instance"}

DROP_IN = {
    "workqueue_depth": {"name", "controller", "priority"},
    "workqueue_adds_total": {"name", "controller"},
    "workqueue_retries_total": {"name", "controller"},
    "workqueue_queue_duration_seconds_count": {"name", "controller"},
    "workqueue_work_duration_seconds_count": {"name", "controller"},
    "workqueue_unfinished_work_seconds": {"name", "controller"},
    "workqueue_longest_running_processor_seconds": {"name", "controller"},
    "controller_runtime_reconcile_total": {"controller", "result"},
    "controller_runtime_reconcile_errors_total": {"controller"},
    "controller_runtime_terminal_reconcile_errors_total": {"controller"},
    "controller_runtime_reconcile_time_seconds_count": {"controller"},
}


@pytest.fixture
def stale_after():
    """A stale kind has no gauges, and scrapes share the services' loop: a few seconds won't do."""
    return 20


@pytest.fixture
async def http(pipeline, api, stale_after):
    """The metrics of all three services, which share this process."""
    http = Listener()
    await create(api, node("n1", labels={NUMA_ZONES: "2"}, extended={"nvidia.com/gpu": "4"}))
    await pipeline.start(
        "podgroup", kinds=KINDS, http=(LOOPBACK, http.port), stale_after=stale_after
    )
    async with listening((LOOPBACK, http.port), "cache", pipeline.services[1].health):
        yield http


async def test_every_metric_and_label_that_we_ship_exists(http, pipeline, api):
    await create(api, pod("solo", schedulerName="volcano"))
    await pipeline.client.status()
    variables = [each["query"] for each in DASHBOARD["templating"]["list"][1:]]
    cases = yaml.safe_load(CASES.read_text())["tests"]
    invented = [each["series"] for case in cases for each in case["input_series"]]
    queries = [*(rule["expr"] for rule in GROUP["rules"]), *PANEL_QUERIES, *variables, *invented]

    async def all_exist():
        labels = {each.name: set(each.labels) for each in await http.samples()}
        assert {name: labels.get(name) for name in DROP_IN} == DROP_IN
        for query in queries:
            names = set(METRIC.findall(query))
            assert names
            assert names <= labels.keys(), query
            grouped = ",".join(re.findall(r"\b(?:by|on|group_left) \(([^)]*)\)", query))
            used = {*re.findall(r"\w+", grouped), *re.findall(r'(\w+)[=!]~?"', query)}
            assert used <= FROM_PROMETHEUS.union(*(labels[name] for name in names)), query
        return labels

    ours = filter(METRIC.match, await eventually(all_exist))
    families = {
        re.sub(r"_(bucket|count|sum)$", "", name) for name in ours if "process_" not in name
    }
    documented = METRIC.findall((ROOT / "docs/metrics.md").read_text())
    assert families <= set(documented)


async def test_events_are_counted_and_no_series_comes_with_a_pod(http, pipeline, api):
    of_pods = {"cluster": pipeline.cluster, "kind": "pod"}

    async def add(*names):
        for name in names:
            await create(api, pod(name, node="n1"))
        await api.patch(PODS, f"default/{names[0]}", {"metadata": {"annotations": {"a": "b"}}})

    async def counted(added, dropped):
        await http.shows("schedbus_events_seen_total", added + dropped, **of_pods)
        await http.shows("schedbus_events_dropped_total", dropped, **of_pods)
        await http.shows("schedbus_events_published_total", added, **of_pods)
        await http.shows("schedbus_kind_objects", added, **of_pods)
        await http.shows("schedbus_kind_lag", 0, **of_pods)
        mine = (each for each in await http.samples() if of_pods.items() <= each.labels.items())
        return {(each.name, *each.labels.values()) for each in mine}

    await add("first")
    before = await eventually(lambda: counted(1, 1))
    await add(*(f"more-{n}" for n in range(10)))
    assert await eventually(lambda: counted(11, 2)) == before
    assert "more-" not in (await http.get("/metrics"))[1]


async def test_gpus_and_waiting_work_are_counted(http, pipeline, api):
    await create(api, pod("runs", node="n1", extended={"nvidia.com/gpu": "3"}))
    await create(api, pod("waits", extended={"nvidia.com/gpu": "2"}))

    async def counted():
        for state, count in {"held": 3, "free": 1, "stranded": 0}.items():
            await http.shows("schedbus_gpus", count, cluster=pipeline.cluster, state=state)
        for cause, count in {"resources": 1, "queue": 0}.items():
            await http.shows("schedbus_waiting_work", count, cluster=pipeline.cluster, cause=cause)

    await eventually(counted)


@pytest.mark.parametrize("stale_after", [3])
async def test_a_kind_ages_and_goes_stale_without_its_watcher(http, pipeline):
    of_pods = {"cluster": pipeline.cluster, "kind": "pod"}
    await eventually(lambda: http.shows("schedbus_kind_state", 1, state="synced", **of_pods))

    await pipeline.services[0].stop()

    await eventually(lambda: http.shows("schedbus_kind_state", 1, state="stale", **of_pods))
    await http.shows("schedbus_kind_state", 1, **of_pods)
    assert await http.value("schedbus_kind_unconfirmed_seconds", **of_pods) > 3
    await eventually(lambda: http.shows("schedbus_fingerprints", None, cluster=pipeline.cluster))


async def test_fingerprint_states_follow_the_nrts(http, pipeline, api, node_agents):
    async def counts(**expected):
        for state, count in expected.items():
            await http.shows("schedbus_fingerprints", count, cluster=pipeline.cluster, state=state)

    await node_agents(nrts=True, pods=False)
    await create(api, nrt("bare"))
    await eventually(lambda: counts(match=1, mismatch=0, missing=1))
    await create(api, nrt("wrong", fingerprint="pfp0v001" + "0" * 16))
    await eventually(lambda: counts(match=1, mismatch=1, missing=1))
    await api.delete(NRTS, "bare")
    await eventually(lambda: counts(match=1, mismatch=1, missing=0))


def promtool(*arguments):
    done = subprocess.run([find_program("promtool"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_fires_in_its_own_case_alone(tmp_path):
    cases = yaml.safe_load(CASES.read_text())["tests"]
    firing = 'count by (alertname) (ALERTS{alertstate="firing"})'
    for case in cases:
        expected = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in case.pop("fires")]
        case["promql_expr_test"] = [{"expr": firing, "eval_time": "40m", "exp_samples": expected}]
        case["interval"] = "1m"
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": [str(RULES)], "tests": cases}))

    promtool("test", "rules", tmp_path / "test.json")
    assert all(rule["alert"] in CASES.read_text() for rule in GROUP["rules"])


def test_the_dashboard_is_valid_promql(tmp_path):
    queries = (query.replace("$__rate_interval", "5m") for query in PANEL_QUERIES)
    rules = [{"record": f"panel_{n}", "expr": query} for n, query in enumerate(queries)]
    (tmp_path / "panels.json").write_text(json.dumps({"groups": [{"name": "p", "rules": rules}]}))

    promtool("check", "rules", tmp_path / "panels.json")


def test_the_runbook_has_a_command_for_each_alert():
    sections = (ROOT / "docs/runbook.md").read_text().split("\n## ")
    with_a_command = {each.split()[0] for each in sections if "```sh" in each}

    assert {name for name in with_a_command if name.startswith("Schedbus")} == {
        rule["alert"] for rule in GROUP["rules"]
    }

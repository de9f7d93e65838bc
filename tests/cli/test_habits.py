"""What people expect because kubectl does it."""

import asyncio
import csv
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from schedbus.model.resources import PODS
from schedbus.runtime.version import VERSION
from schedbus_cli.main import main
from schedbus_sandbox.programs import find_program
from tests.support.objects import create, node, pod
from tests.support.waiting import eventually

KINDS = ("pod", "node", "pendingpod")
INSTALLED = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


@pytest.fixture
async def cluster(api, pipeline):
    await create(api, node("n1", labels={"pool": "a"}))
    await create(api, node("n2"))
    await create(api, pod("web", node="n1", cpu="1500m", memory="1Gi"))
    await create(api, pod("huge", cpu="100"))
    return await pipeline.start(kinds=KINDS)


async def run_each(pipeline, *commands):
    done = await asyncio.gather(*(pipeline.command(*each.split()) for each in commands))
    assert [each.err for each in done if each.code] == []
    return done


async def test_forms(cluster):
    table, bare, wide, as_yaml, sheet, usage = await run_each(
        cluster,
        *("nodes", "nodes --no-headers", "nodes -o wide", "nodes -o yaml", "nodes -o csv"),
        "usage -A -n elsewhere -o csv",
    )
    assert (table.cluster, bare.cluster) == (cluster.cluster, None)
    assert ([line.split()[0] for line in bare.out.splitlines()], bare.err) == (["n1", "n2"], "")
    header, first, *_ = map(str.split, wide.out.splitlines())
    assert (header[-2:], first[-1]) == (["LABELS", "CLUSTER"], cluster.cluster)
    assert "pool=a" in first[-2]
    assert yaml.safe_load(as_yaml.out)["items"][0]["requested"]["cpu"] == 1500
    first, _ = csv.DictReader(sheet.out.splitlines())
    assert (first["cpu requested"], first["memory requested"]) == ("1500", str(2**30))
    assert first["CLUSTER"] == cluster.cluster
    rows = csv.DictReader(usage.out.splitlines())
    assert [(e["WHAT"], e["cpu"]) for e in rows] == [("requested", "1500"), ("waiting", "100000")]


async def test_several_names_and_a_kind_before_them(cluster):
    nodes, why, estimate, every = await run_each(
        cluster,
        "nodes n2 node/n1 -o json",
        "why pod web huge -o json",
        "estimate pod/web -o json",
        "nodes --all-clusters",
    )
    assert [(e["name"], len(e["pods"])) for e in nodes.json["items"]] == [("n2", 0), ("n1", 1)]
    assert [each["cause"]["code"] for each in why.json["items"]] == ["none", "resources"]
    assert estimate.json["request"]["cpu"] == 1500
    assert every.out.split()[:2] == ["CLUSTER", "NAME"]
    assert [cluster.cluster, "n2"] in [line.split()[:2] for line in every.out.splitlines()]


async def test_a_watch_prints_what_changes_and_outlasts_the_cache(api, cluster):
    watch = cluster.spawn("pending", "-w")

    def rows():
        lines = [line.split() for line in watch.output().splitlines()]
        return [words[1:3] for words in lines if words[0] == "default"]

    await eventually(lambda: rows() == [["pod/huge", "1"]])
    await cluster.services[1].stop()
    await eventually(lambda: "the above may be out of date" in watch.output())
    await api.delete(PODS, "default/huge", gracePeriodSeconds=0)
    await create(api, pod("next", cpu="200"))
    cluster.run("cache", kinds=KINDS)
    await eventually(lambda: sorted(rows()[1:]) == [["pod/huge", "(gone)"], ["pod/next", "1"]])
    assert "Answered again." in watch.output()


@pytest.mark.parametrize(
    ("arguments", "code", "said", "unsaid"),
    [
        ("version", 0, f"schedbus {VERSION}", "Usage"),
        ("help", 0, "Commands:", "Error"),
        ("help workqueue retry", 0, "Usage: schedbus workqueue retry", "Commands:"),
        ("completion zsh", 0, "#compdef schedbus", "Error"),
        ("completion fish", 0, "complete --command schedbus", "Error"),
        ("pendng", 2, "Did you mean 'pending'?", "Traceback"),
        ("nodes --selecter a=b", 2, "--selector", "--scheduler-name"),
        ("nodes --kind pod", 2, "No such option", "--kinds"),
        ("--worker 3 nodes", 2, "No such option", "--workers"),
        ("estimate job.yaml", 2, "say -f job.yaml", "Traceback"),
    ],
)
def test_words(arguments, code, said, unsaid, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["schedbus", *arguments.split()])
    with pytest.raises(SystemExit) as ended:
        main()
    text = "".join(capsys.readouterr())
    assert (ended.value.code, said in text, unsaid in text) == (code, True, False), text


def test_bash_completes_commands_and_visible_flags():
    script = """
        source <(schedbus completion bash)
        COMP_WORDS=(schedbus res); COMP_CWORD=1; _schedbus_completion schedbus; echo ${COMPREPLY[*]}
        COMP_WORDS=(schedbus nodes --s); COMP_CWORD=2; _schedbus_completion schedbus
        echo ${COMPREPLY[*]}
    """
    said = subprocess.check_output(["bash", "-c", script], env=os.environ | INSTALLED, text=True)
    assert said.splitlines() == ["reserve reservations reset", "--selector --sort"]


def test_kubectl_finds_the_plugin():
    command = [find_program("kubectl"), "schedbus", "help", "why"]
    said = subprocess.check_output(command, env=os.environ | INSTALLED, text=True)
    assert said.startswith("Usage: kubectl schedbus why")

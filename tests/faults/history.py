"""Judges an answer by what was true between its `asOf` and its arrival.

Like the checker, this uses nothing from schedbus.
"""

import bisect
import re
from datetime import datetime
from fractions import Fraction
from typing import NamedTuple

_UNITS = {"": 1, "m": Fraction(1, 1000)}
_UNITS |= {unit: 1000**power for power, unit in enumerate("kMGT", 1)}
_UNITS |= {f"{unit}i": 1024**power for power, unit in enumerate("KMGT", 1)}


def amount(resource, text):
    digits, unit = re.fullmatch(r"([0-9]+)(.*)", text).groups()
    return int(int(digits) * _UNITS[unit] * (1000 if resource == "cpu" else 1))


def moment(text):
    return datetime.fromisoformat(text).timestamp()


class PodFact(NamedTuple):
    node: str
    name: str
    cpu: int
    memory: int
    counted: bool


class NodeFact(NamedTuple):
    name: str
    cpu: int


class NrtFact(NamedTuple):
    name: str


def pod_fact(pod):
    requests = pod["spec"]["containers"][0]["resources"]["requests"]
    return PodFact(
        pod["spec"].get("nodeName", ""),
        pod["metadata"]["name"],
        amount("cpu", requests["cpu"]),
        amount("memory", requests["memory"]),
        pod["status"]["phase"] not in ("Succeeded", "Failed"),
    )


def listed_pods(node):
    return {
        PodFact(node["name"], p["name"], p["request"]["cpu"], p["request"]["memory"], p["counted"])
        for p in node["pods"]
    }


def totals(pods):
    counted = [pod for pod in pods if pod.counted]
    cpu, memory = sum(pod.cpu for pod in counted), sum(pod.memory for pod in counted)
    return {"cpu": cpu, "memory": memory, "pods": len(counted)}


class History:
    def __init__(self):
        self._began, self._ended, self._states = [], [], []

    def record(self, began, ended, pods, nodes, nrts):
        """The cluster came to be like this at some time between `began` and `ended`."""
        self._began.append(began)
        self._ended.append(ended)
        self._states.append(
            {pod_fact(pod) for pod in pods}
            | {NrtFact(nrt["metadata"]["name"]) for nrt in nrts}
            | {
                NodeFact(n["metadata"]["name"], amount("cpu", n["status"]["allocatable"]["cpu"]))
                for n in nodes
            }
        )

    def objections(self, query, answer, arrived):
        """What is wrong with an answer to `nodes`, with its pods, or to `topology`."""
        if answer["stale"] or answer["asOf"] is None:
            return ["a stale answer was not refused"]
        first = max(bisect.bisect(self._ended, moment(answer["asOf"])) - 1, 0)
        states = self._states[first : bisect.bisect(self._began, arrived)]
        always, ever = set.intersection(*states), set.union(*states)

        def compare(said, kind, wanted=lambda fact: True):
            due = {fact for fact in always if isinstance(fact, kind) and wanted(fact)}
            ghosts, missing = said - ever, due - said
            return [f"ghost {fact}" for fact in ghosts] + [f"missing {fact}" for fact in missing]

        items = answer["items"]
        if query == "topology":
            return compare({NrtFact(item["name"]) for item in items}, NrtFact)
        found = compare({NodeFact(n["name"], n["allocatable"]["cpu"]) for n in items}, NodeFact)
        for node in items:

            def is_here(fact, name=node["name"]):
                return isinstance(fact, PodFact) and fact.node == name

            found += compare(listed_pods(node), PodFact, is_here)
            least, most = totals(filter(is_here, always)), totals(filter(is_here, ever))
            if not all(least[name] <= node["requested"][name] <= most[name] for name in least):
                found.append(f"{node['name']} has {node['requested']}, not {least} to {most}")
        return found

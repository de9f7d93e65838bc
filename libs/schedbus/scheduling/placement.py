"""The cluster as it would be with some new pods on it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from schedbus.model.labels import selects
from schedbus.model.node import Node
from schedbus.scheduling.affinity import affinity_rules
from schedbus.scheduling.alignment import Alignment
from schedbus.scheduling.fit import misfit
from schedbus.scheduling.layout import INT64_MAX, Ints
from schedbus.scheduling.ports import HostPort, clash, host_ports
from schedbus.scheduling.rooms import Reason, Rooms, shortage
from schedbus.scheduling.scene import Rule, Scene
from schedbus.scheduling.shape import Shape
from schedbus.scheduling.spread import spread_rules

NOT_SELECTED = "not selected"
ONE_PER_NODE = Reason("one pod a node", "one pod a node")
HOST_PORT = Reason("host port", "host port in use")


class Placement:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.rules: dict[Shape, list[Rule]] = {
            shape: []
            if shape.partial
            else affinity_rules(scene, shape) + spread_rules(scene, shape)
            for shape in scene.shapes
        }
        self.moves: dict[Shape, list[Rule]] = {shape: [] for shape in scene.shapes}
        """The rules, of any shape, that a new pod of this shape bears on."""
        for rules in self.rules.values():
            for rule in rules:
                for shape in rule.moved_by:
                    self.moves[shape].append(rule)
        table = scene.table
        self._free: dict[str, Ints] = {
            name: table.free[name].copy()
            for name in {name for shape in scene.shapes for name in shape.needs}
            if name in table.free
        }
        self._alignment = Alignment(scene)
        self._served: dict[Shape, set[int]] = {s: set() for s in scene.shapes if s.one_per_node}
        self._ports: defaultdict[int, list[HostPort]] = defaultdict(list)
        if any(shape.ports for shape in scene.shapes):
            for row, pod in scene.residents(2):
                if ports := host_ports(pod.spec):
                    self._ports[row] += ports

    def rooms(self, shape: Shape) -> Rooms:
        """Each node's room for a shape, by the rules that look at one node at a time."""
        self.scene.budget.spend((2 + len(shape.needs)) * (10 + len(self.scene.table.layout) // 200))
        rooms = self._open_nodes(shape)
        if shape.one_per_node:
            counts = np.ones_like(rooms.counts)
            counts[list(self._served[shape])] = 0
            rooms.limit(counts, ONE_PER_NODE)
        if shape.ports:
            counts = np.ones_like(rooms.counts)
            counts[[row for row in self._ports if self._clashes(shape, row)]] = 0
            rooms.limit(counts, HOST_PORT)
        for name, amount in shape.needs.items():
            known = name in self._free and amount <= INT64_MAX
            counts = self._free[name] // amount if known else np.zeros_like(rooms.counts)
            rooms.limit(counts, shortage(name))
        self._alignment.limit(shape, rooms)
        return rooms

    def room(self, shape: Shape, row: int, wanted: int) -> int:
        """What is left, up to `wanted`, on a row that had room in `rooms`."""
        self.scene.budget.spend(2 + len(shape.needs))
        if shape.one_per_node:
            wanted = 0 if row in self._served[shape] else min(wanted, 1)
        if shape.ports:
            wanted = 0 if self._clashes(shape, row) else min(wanted, 1)
        for name, amount in shape.needs.items():
            wanted = min(wanted, int(self._free[name][row]) // amount)
        return self._alignment.room(shape, row, wanted)

    def place(self, shape: Shape, row: int, count: int) -> None:
        self.scene.budget.spend(2 + len(shape.needs) + 2 * len(self.moves[shape]))
        for name, amount in shape.needs.items():
            self._free[name][row] -= amount * count
        if shape.one_per_node:
            self._served[shape].add(row)
        if shape.ports:
            self._ports[row] += shape.ports
        self._alignment.place(shape, row, count)
        for rule in self.moves[shape]:
            rule.add(row, count)

    def repeat(self, pods: Sequence[tuple[Shape, int, int]], most: int) -> int:
        """Place these (shape, row, count) again, as often as resources alone decide they fit."""
        taken: defaultdict[tuple[str, int], int] = defaultdict(int)
        for shape, row, count in pods:
            once = shape.ports or shape.one_per_node
            if once or self.moves[shape] or self._alignment.draws_on(shape, row):
                return 0
            for name, amount in shape.needs.items():
                taken[name, row] += amount * count
        self.scene.budget.spend(3 * len(taken))
        fits = (int(self._free[name][row]) // amount for (name, row), amount in taken.items())
        times = min(most, *fits)
        for (name, row), amount in taken.items():
            self._free[name][row] -= amount * times
        return times

    def _open_nodes(self, shape: Shape) -> Rooms:
        def refusal(node: Node) -> str | None:
            selected = selects(self.scene.selector, node.metadata.labels)
            return misfit(shape.spec, node) if selected else NOT_SELECTED

        groups, refusals = self.scene.judge_nodes(shape, refusal)
        rooms = Rooms(len(groups.of_rows))
        causes = {text: rooms.cause(Reason(text, text)) for text in set(refusals) if text}
        if causes:
            rooms.causes = np.array([causes.get(text or "", 0) for text in refusals])[
                groups.of_rows
            ]
            rooms.counts *= rooms.causes == 0
        return rooms

    def _clashes(self, shape: Shape, row: int) -> bool:
        taken = self._ports.get(row, ())
        self.scene.budget.spend(1 + len(taken) * len(shape.ports))
        return clash(shape.ports, taken)

"""The causes that come of looking at the nodes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from schedbus.model.waiting import Cause
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.solve.explain.moves import with_moves
from schedbus.scheduling.solve.explain.obstacles import (
    Obstacle,
    Rules,
    Survey,
    obstacle_together,
    survey,
)
from schedbus.scheduling.solve.explain.wording import causes_of

MOST_SHAPES = 16
"""Pods that each have a claim of their own are all unlike, and there may be thousands."""


@dataclass(frozen=True)
class NodeCauses:
    cycle: CycleState
    rules: Rules
    name_pods: bool
    """Whether remedies name the pods to move, which takes a look at some nodes' pods."""

    def of(self, pod_sets: Sequence[PodSet], needed: int) -> list[Cause]:
        """`needed` is how many of the pods must start at once."""
        return self.of_gang(pod_sets, needed) if needed > 1 else self.of_each(pod_sets)

    def of_gang(self, pod_sets: Sequence[PodSet], needed: int) -> list[Cause]:
        """None of these pods starts until so many of them have room."""
        self.cycle.consider(pod_sets)
        spare = sum(each.replicas for each in pod_sets) - needed
        found, interact = list[Cause](), len(pod_sets) > 1
        for each in [each for each in pod_sets if each.replicas > spare][:MOST_SHAPES]:
            alone = survey(self.cycle, self.rules, each, each.replicas - spare)
            found += self._worded(alone, each.replicas - spare, is_first=not found)
            interact |= alone.interact
        if found or not interact:
            return found
        obstacle = obstacle_together(self.cycle, self.rules, pod_sets, needed)
        return causes_of(obstacle, self.cycle.state, needed) if obstacle else []

    def of_each(self, pod_sets: Sequence[PodSet]) -> list[Cause]:
        """These pods start one by one: what stops the next, or else what will stop the last."""
        found: list[Cause] = []
        for each in pod_sets[:MOST_SHAPES]:
            self.cycle.consider([each])
            next_pod = survey(self.cycle, self.rules, each, 1)
            found += self._worded(next_pod, each.replicas, is_first=not found)
        if len(pod_sets) > MOST_SHAPES:
            self.cycle.doubts.add(f"only {MOST_SHAPES} of {len(pod_sets)} unlike pods were tried")
        pods = sum(each.replicas for each in pod_sets[:MOST_SHAPES])
        return found if found or pods < 2 else self.of_gang(pod_sets[:MOST_SHAPES], pods)

    def _worded(self, found: Survey, wanted: int, *, is_first: bool) -> Iterator[Cause]:
        for obstacle in found.obstacles:
            cause, *others = causes_of(obstacle, self.cycle.state, wanted)
            if self.name_pods and is_first and _is_all_about_room(found.obstacles):
                cause = with_moves(cause, obstacle, found.counts, self.cycle, self.rules)
            yield from (cause, *others)


def _is_all_about_room(obstacles: Sequence[Obstacle]) -> bool:
    """Otherwise it would be untrue to say that moving a pod makes room."""
    return [each.cause for each in obstacles] == ["resources"]

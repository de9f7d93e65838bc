"""The taints that keep requests off a device: its own, and those that rules put on it."""

from dataclasses import dataclass

from schedbus.kinds.devices import DEVICECLASS, DEVICETAINTRULE
from schedbus.model.devices import DeviceClass, TaintSelector
from schedbus.model.node import Taint
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.rules.devices.demand import expressions
from schedbus.scheduling.rules.devices.pools import PoolDevice
from schedbus.scheduling.rules.devices.selectors import NotModelledError, facts_of, verdict_of
from schedbus.scheduling.state.cluster import ClusterState

_EFFECTS = ("NoSchedule", "NoExecute")


@dataclass(frozen=True)
class TaintRules:
    rules: tuple[tuple[TaintSelector, tuple[str, ...], Taint], ...] = ()
    """With each, the expressions of its class and its own."""

    def taints_of(self, device: PoolDevice, budget: Budget) -> list[Taint]:
        taints = [each for each in device.spec.taints if each.effect in _EFFECTS]
        if self.rules:
            budget.spend(1 + len(self.rules) // 4)
            driver, pool = device.account.pool
            taints += (
                taint
                for chosen, texts, taint in self.rules
                if chosen.pool in ("", pool)
                and chosen.device in ("", device.spec.name)
                and chosen.driver in ("", driver)
                and verdict_of(texts, driver, device.spec, budget) is True
            )
        return taints


def taint_rules(state: ClusterState, budget: Budget, ignored: set[str]) -> TaintRules:
    """Adds to `ignored` those that cannot be applied."""
    found = []
    for rule in sorted(state.objects(DEVICETAINTRULE).values(), key=lambda each: each.key):
        chosen, taint = rule.spec.device_selector, rule.spec.taint
        if chosen is None or taint.effect not in _EFFECTS:
            continue
        name = chosen.device_class_name
        if (of_class := state.objects(DEVICECLASS).get(name) if name else DeviceClass()) is None:
            continue
        texts = expressions(of_class.spec.selectors + chosen.selectors)
        try:
            facts_of(texts, budget)
        except NotModelledError as error:
            ignored.add(f"DeviceTaintRule {rule.key}: {error}")
        else:
            found.append((chosen, texts, taint))
    return TaintRules(tuple(found))

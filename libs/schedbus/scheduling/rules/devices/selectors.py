"""A CEL selector, run once for all the devices that it cannot tell apart."""

from collections.abc import Hashable, Iterable
from typing import Any

from schedbus.model.devices import Device, DeviceAttribute, DeviceCapacity
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.rules.devices import cel_library
from schedbus.scheduling.rules.devices.cel_text import Fact, SelectorText

Facts = frozenset[Fact] | None
"""None stands for all that a device has."""
Verdict = bool | str
"""Whether a device matches, or the error that the selector ends in."""

MAX_STEPS = 200_000
"""For one device. The API server has a limit too, but a selector in a query has not met it."""
_MAX_SELECTORS = 256
_MAX_VERDICTS = 1024


class NotModelledError(Exception):
    """Says what a claim has that we cannot judge."""


class Selector:
    def __init__(self, expression: str) -> None:
        shown = " ".join(expression.split())[:80]
        if (environment := cel_library.environment()) is None:
            raise NotModelledError("CEL selectors, as cel-expr-python is not installed")
        try:
            environment.compile(expression, disable_check=True)
            text = SelectorText(expression)
            self._program = environment.compile(text.as_kubernetes_reads_it())
        except RuntimeError:
            raise NotModelledError(f"the selector `{shown}`, which does not compile here") from None
        self.facts, self._steps = text.facts(), text.steps()
        if self._steps > MAX_STEPS:
            raise NotModelledError(f"the selector `{shown}`, which may cost too much")
        self._verdicts: dict[Hashable, Verdict] = {}

    def verdict(self, driver: str, device: Device, budget: Budget) -> Verdict:
        seen = seen_of(driver, device, self.facts)
        if (verdict := self._verdicts.get(seen)) is None:
            budget.spend(self._steps)
            if len(self._verdicts) >= _MAX_VERDICTS:
                self._verdicts = {}
            verdict = self._verdicts[seen] = self._evaluate(driver, device)
        return verdict

    def _evaluate(self, driver: str, device: Device) -> Verdict:
        variable: dict[str, Any] = {"attributes": {}, "capacity": {}, "driver": driver}
        variable["allowMultipleAllocations"] = device.allow_multiple_allocations
        for fact in _all_facts(driver, device) if self.facts is None else self.facts:
            if (found := look_up(driver, device, fact)) is not None:
                if found == DeviceAttribute():
                    return f"the attribute {fact.name} has a type that is not modelled"
                variable[fact.group].setdefault(fact.domain, {})[fact.name] = _value(found)
        result = self._program.eval(data={"device": variable})
        if result.type().name() == "ERROR":
            return " ".join(str(result.value()).split())[:200]
        value = result.value()
        return value if isinstance(value, bool) else "the result is not true or false"


_compiled: dict[str, Selector | str] = {}
"""By expression, its selector or why it has none."""


def selector(expression: str, budget: Budget) -> Selector:
    """Raises NotModelledError."""
    if (found := _compiled.get(expression)) is None:
        budget.spend(300 + 10 * len(expression))
        try:
            found = Selector(expression)
        except NotModelledError as error:
            found = str(error)
        if len(_compiled) >= _MAX_SELECTORS:
            _compiled.clear()
        _compiled[expression] = found
    if isinstance(found, str):
        raise NotModelledError(found)
    return found


def verdict_of(expressions: Iterable[str], driver: str, device: Device, budget: Budget) -> Verdict:
    """The first selector that is not true decides."""
    for expression in expressions:
        if (verdict := selector(expression, budget).verdict(driver, device, budget)) is not True:
            return verdict
    return True


def facts_of(expressions: Iterable[str], budget: Budget) -> Facts:
    """Raises NotModelledError."""
    found = [selector(each, budget).facts for each in expressions]
    return None if None in found else frozenset(fact for each in found for fact in each or ())


def seen_of(driver: str, device: Device, facts: Iterable[Fact] | None) -> Hashable:
    """Equal for two devices that are equal in these facts."""
    if facts is None:
        values: Iterable[Hashable] = (*device.attributes.items(), None, *device.capacity.items())
    else:
        values = [look_up(driver, device, fact) for fact in facts]
    return driver, device.allow_multiple_allocations, *values


def look_up(driver: str, device: Device, fact: Fact) -> DeviceAttribute | DeviceCapacity | None:
    """A name without a domain is in the driver's."""
    group, domain, name = fact
    values = device.attributes if group == "attributes" else device.capacity
    return (values.get(name) if domain == driver else None) or values.get(f"{domain}/{name}")


def fact_named(group: str, name: str, driver: str = "") -> Fact:
    domain, _, name = name.rpartition("/")
    return Fact(group, domain or driver, name)


def _all_facts(driver: str, device: Device) -> list[Fact]:
    groups = {"attributes": device.attributes.keys(), "capacity": device.capacity.keys()}
    return [fact_named(group, name, driver) for group, names in groups.items() for name in names]


def _value(found: DeviceAttribute | DeviceCapacity) -> object:
    if isinstance(found, DeviceCapacity):
        return cel_library.quantity(found.value)
    if found.version is not None:
        return [b"v" + found.version.partition("+")[0].encode()]
    return next(each for each in (found.string, found.integer, found.flag) if each is not None)

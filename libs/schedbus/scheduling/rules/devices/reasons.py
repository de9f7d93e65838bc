"""Turns what the search found on each node into its room, its reason and the answer's doubts."""

from dataclasses import replace

from schedbus.model.devices import IMPLICIT
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.capacity import NodeCapacity, Reason
from schedbus.scheduling.rules.devices.claims import RULE
from schedbus.scheduling.rules.devices.filling import DEVICE_ORDER, Outcome
from schedbus.scheduling.rules.devices.table import ByRow

_MAX_DOUBTS = 5
_INCURABLE = ("no-matching-device", "too-many-devices", "device-taint")


def heed(outcomes: ByRow[Outcome], capacity: NodeCapacity, budget: Budget) -> set[str]:
    """Returns the doubts. Only a node that has passed the other rules has its devices searched."""
    doubts: set[str] = set()
    errors: set[str] = set()
    for number, outcome in enumerate(outcomes.values):
        if not outcome.doubts or (len(doubts) >= _MAX_DOUBTS and (errors or not outcome.error)):
            continue
        budget.spend(5 + len(capacity.counts) // 300)
        if room := capacity.counts[outcomes.numbers == number].max(initial=0):
            # In whatever order devices are tried, the first pod gets its own if it can.
            doubts |= outcome.doubts - {DEVICE_ORDER} if room == 1 else outcome.doubts
            errors |= {outcome.error} - {""}
    if errors:
        capacity.refuse(Reason(RULE, "scheduler-error", min(errors)))
    return doubts


def lower(capacity: NodeCapacity, outcomes: ByRow[Outcome]) -> None:
    free = outcomes.ints(lambda each: each.shortage.free if each.shortage else 0)
    blank = Reason(RULE, "", "", free=free)
    numbers: dict[Reason, int] = {}
    causes = outcomes.ints(lambda each: numbers.setdefault(_reason(each, blank), len(numbers)))
    capacity.limit_each(outcomes.ints(lambda each: each.pods), causes, list(numbers))


def _reason(outcome: Outcome, blank: Reason) -> Reason:
    if (shortage := outcome.shortage) is None:
        return blank
    return replace(
        blank,
        code=shortage.code,
        refusal=shortage.limit if outcome.pods else shortage.refusal,
        limit=shortage.limit,
        curable=shortage.code not in _INCURABLE and shortage.matching >= shortage.needed,
        resource=IMPLICIT + shortage.class_name,
        requested=shortage.needed,
    )

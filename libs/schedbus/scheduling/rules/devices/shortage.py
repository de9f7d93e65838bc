"""Says which request a node cannot meet, and why not."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from schedbus.model.devices import MAX_DEVICES
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.rules.devices.demand import Tie
from schedbus.scheduling.rules.devices.offers import Choice
from schedbus.scheduling.rules.devices.pools import Account, Amounts
from schedbus.scheduling.rules.devices.search import Request, Search, TooHardError


class Shortage(NamedTuple):
    code: str
    refusal: str
    limit: str
    class_name: str
    needed: int
    matching: int
    free: int
    """Before any new pod."""


def shortage_of(
    requests: Sequence[Request],
    before: Amounts,
    left: Amounts,
    kinds: Mapping[Account, Hashable],
    budget: Budget,
) -> Shortage:
    """`left` cannot meet these requests. Blames the first that fails beside those before it."""

    def fits(count: int, without: Tie | None = None) -> bool:
        try:
            return Search(requests[:count], dict(left), kinds, budget, without=without).run()
        except TooHardError:
            return False

    count = next((n for n in range(1, len(requests)) if not fits(n)), len(requests))
    request = requests[count - 1]
    choice = max(request, key=lambda each: (_free(each, left) >= each.needed, each.matching > 0))
    option, free = choice.option, _free(choice, before)
    name = option.name if option.claim == option.name else f"{option.claim}/{option.name}"
    limit = f"{option.class_name} devices"
    have = f"needs {choice.needed}, {choice.matching} match, {free} free"
    if not choice.matching:
        code, text = "no-matching-device", f"no {option.class_name} device matches"
    elif choice.needed > MAX_DEVICES:
        code, text = "too-many-devices", f"a claim gets at most {MAX_DEVICES} devices"
    elif _free(choice, left) < choice.needed:
        code, text = "insufficient-devices", f"insufficient {limit} ({have})"
        if choice.tainted and _free(choice, left) + len(choice.tainted) >= choice.needed:
            code, text = (
                "device-taint",
                f"untolerated device taint {choice.tainted[0].key} ({have})",
            )
    elif tie := next((each for each in option.ties if fits(count, each)), None):
        code, text, limit = "device-constraint", f"{tie} cannot be met ({have})", str(tie)
    else:
        code, text = "devices-together", f"the pod's devices cannot all be had at once ({have})"
    return Shortage(
        code, f"{name}: {text}", limit, option.class_name, choice.needed, choice.matching, free
    )


def _free(choice: Choice, left: Amounts) -> int:
    return sum(each.is_available(left) for each in choice.offers)

"""Finds devices for all the claims of one pod on one node.

It finds what the scheduler does: the first solution, depth first. But it tries combinations and not
permutations, compares totals first, and tries only one of several devices that are alike.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

from schedbus.model.devices import MAX_DEVICES
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.rules.devices.demand import Tie
from schedbus.scheduling.rules.devices.offers import Choice, Draws, Offer
from schedbus.scheduling.rules.devices.pools import Account, Amounts

Request = Sequence[Choice]
"""Its alternatives, the preferred one first."""

MAX_STEPS = 200_000
"""For one pod on one node."""


class TooHardError(Exception):
    """The search has neither found a solution nor ruled one out."""


class Search:
    """If it succeeds, what it chose stays taken from `left`. Otherwise `left` is as it was."""

    def __init__(
        self,
        requests: Sequence[Request],
        left: Amounts,
        kinds: Mapping[Account, Hashable],
        budget: Budget,
        *,
        without: Tie | None = None,
    ) -> None:
        """Devices of one kind can stand in for each other. `without` is a constraint to lift."""
        self.picks: list[tuple[Choice, Offer, Draws]] = []
        self.error = ""
        """What the scheduler would have given up on."""
        self._requests, self._left, self._kinds = requests, left, kinds
        self._budget, self._steps, self._without = budget, MAX_STEPS, without
        self._sizes: Counter[str] = Counter()
        self._held: set[tuple[str, Account]] = set()
        self._values: defaultdict[Tie, list[Hashable]] = defaultdict(list)

    def run(self) -> bool:
        """Raises TooHardError."""
        try:
            return all(any(map(self._has_enough, each)) for each in self._requests) and self._meet(
                0
            )
        except TooHardError:
            while self.picks:
                self._give_back()
            raise

    def _has_enough(self, choice: Choice) -> bool:
        self._spend(len(choice.offers))
        return sum(each.is_available(self._left) for each in choice.offers) >= choice.needed

    def _meet(self, request: int) -> bool:
        if request == len(self._requests):
            return True
        for choice in self._requests[request]:
            if self._sizes[choice.option.claim] + choice.needed > MAX_DEVICES:
                if len(self._requests[request]) == 1 and choice.option.count is None:
                    self.error = f"a claim would get more than {MAX_DEVICES} devices"
            elif self._pick(request, choice, choice.offers, choice.needed):
                return True
        return False

    def _pick(self, request: int, choice: Choice, offers: Sequence[Offer], needed: int) -> bool:
        if not needed:
            return self._meet(request + 1)
        self._spend(len(offers))
        free = [each for each in offers if self._is_free(choice, each)]
        usable = [each for each in free if self._keeps_ties(each)] if choice.option.ties else free
        if choice.option.count is None and len(usable) < needed <= len(free):
            self.error = "a request for all devices breaks a constraint"
        failed = set()
        for at, offer in enumerate(usable[: max(len(usable) - needed + 1, 0)]):
            if (kind := self._kinds[offer.device.account]) in failed:
                continue
            self._take(choice, offer)
            if self._pick(request, choice, usable[at + 1 :], needed - 1):
                return True
            self._give_back()
            failed.add(kind)
        return False

    def _is_free(self, choice: Choice, offer: Offer) -> bool:
        device = offer.device
        twice = (choice.option.claim, device.account) in self._held
        return (device.spec.allow_multiple_allocations or not twice) and offer.is_available(
            self._left
        )

    def _keeps_ties(self, offer: Offer) -> bool:
        for tie, value in offer.values:
            if tie is not self._without:
                seen = self._values[tie]
                if value is None or (seen and (value in seen) == tie.distinct):
                    return False
        return True

    def _take(self, choice: Choice, offer: Offer) -> None:
        draws = offer.all_draws(self._left)
        self.picks.append((choice, offer, draws))
        self._sizes[choice.option.claim] += 1
        self._held.add((choice.option.claim, offer.device.account))
        for account, amount in draws:
            self._left[account] -= amount
        for tie, value in offer.values:
            self._values[tie].append(value)

    def _give_back(self) -> None:
        choice, offer, draws = self.picks.pop()
        self._sizes[choice.option.claim] -= 1
        self._held.discard((choice.option.claim, offer.device.account))
        for account, amount in draws:
            self._left[account] += amount
        for tie, _ in offer.values:
            self._values[tie].pop()

    def _spend(self, offers: int) -> None:
        steps = 5 + 2 * offers
        self._budget.spend(steps)
        self._steps -= steps
        if self._steps < 0:
            raise TooHardError

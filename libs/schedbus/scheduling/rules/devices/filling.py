"""Gives the devices that one node sees to one pod after another."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from schedbus.model.estimates import MAX_REPLICAS
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.rules.devices.demand import Claim, options_of
from schedbus.scheduling.rules.devices.offers import Choice, choice_of
from schedbus.scheduling.rules.devices.order import order_matters
from schedbus.scheduling.rules.devices.pools import Account, Amounts, Pool, PoolDevice
from schedbus.scheduling.rules.devices.search import Request, Search, TooHardError
from schedbus.scheduling.rules.devices.shortage import Shortage, shortage_of
from schedbus.scheduling.rules.devices.taints import TaintRules

DEVICE_ORDER = "the count depends on the order in which the scheduler tries a node's devices"
TOO_HARD = "the search for a pod's devices was cut short, as the scheduler's may be"


class Stock(NamedTuple):
    """What a node sees of one pool."""

    pool: Pool
    devices: Sequence[PoolDevice]


@dataclass(frozen=True)
class Outcome:
    pods: int
    shortage: Shortage | None
    """Why no more."""
    doubts: frozenset[str]
    error: str
    """Set if the scheduler would give up on the first pod here, and so on every node."""
    matches: bool
    """Whether any device matches, free or not."""


class Filling:
    """The claims of one pod set, on one node."""

    def __init__(
        self, claims: Sequence[Claim], stocks: Sequence[Stock], rules: TaintRules, budget: Budget
    ) -> None:
        self._budget, self._stocks, self._rules = budget, stocks, rules
        self._claims = claims
        sound = [each for each in stocks if not each.pool.fault]
        # A pool that makes binding wait is tried last.
        sound.sort(key=lambda stock: any(each.spec.binding_conditions for each in stock.devices))
        devices = [device for stock in sound for device in stock.devices]
        budget.spend(30)
        self._requests = [
            (claim, [choice_of(option, devices, rules, budget) for option in request])
            for claim in claims
            for request in claim.requests
        ]
        self._choices = [choice for _, request in self._requests for choice in request]
        self._kinds = _kinds(self._choices)
        self._at_first = {account: n for each in sound for account, n in each.pool.left.items()}
        self.given: dict[str, list[PoolDevice]] = {}
        """The devices of each shared claim, as the last `fill` allocated them."""

    def left_after(self, changed: Mapping[Account, int]) -> Amounts:
        self._budget.spend(1 + len(self._at_first) // 5)
        return {account: changed.get(account, n) for account, n in self._at_first.items()}

    def fill(self, left: Amounts, wanted: int) -> int:
        """Take the devices of up to `wanted` pods from `left`. Returns how many got theirs."""
        return self._fill(left, wanted, set())[0]

    def outcome(self, changed: Mapping[Account, int]) -> Outcome:
        before = self.left_after(changed)
        left, doubts = dict(before), set(self._faults())
        pods, first = self._fill(left, MAX_REPLICAS, doubts)
        errors = list(self._errors(before, first if pods else None))
        doubts.update(f"the scheduler may give up on the pod: {text}" for text, _ in errors)
        if pods and order_matters(self._choices, before):
            doubts.add(DEVICE_ORDER)
        shortage = None
        if pods < MAX_REPLICAS:
            requests = self._asked(first=not pods)
            shortage = shortage_of(requests, before, left, self._kinds, self._budget)
        error = next((text for text, is_sure in errors if is_sure), first.error)
        matches = any(each.matching or each.failures for each in self._choices)
        return Outcome(pods, shortage, frozenset(doubts), error, matches)

    def _asked(self, *, first: bool) -> list[Request]:
        return [request for claim, request in self._requests if first or not claim.shared_as]

    def _fill(self, left: Amounts, wanted: int, doubts: set[str]) -> tuple[int, Search]:
        """Also returns the first pod's search."""
        pods, searches = 0, list[Search]()
        shared = {o.claim: c.shared_as for c in self._claims for o in options_of([c])}
        self.given = {each.shared_as: [] for each in self._claims if each.shared_as}
        while pods < wanted or not searches:
            search = Search(self._asked(first=not pods), left, self._kinds, self._budget)
            searches.append(search)
            if not _succeeds(search, doubts):
                break
            pods += 1
            for choice, offer, _ in search.picks:
                if key := shared[choice.option.claim]:
                    self.given[key].append(offer.device)
            if pods > 1 or not self.given:
                pods += _repeat(search, left, wanted - pods)
        return pods, searches[0]

    def _faults(self) -> Iterator[str]:
        """Kubernetes 1.34 allocates from such pools, and later versions do not."""
        for pool, devices in self._stocks:
            if pool.fault and any(
                choice_of(option, devices, self._rules, self._budget).matching
                for option in options_of(self._claims)
            ):
                yield f"{pool.fault}, so its devices are not counted"

    def _errors(self, left: Amounts, first: Search | None) -> Iterator[tuple[str, bool]]:
        """Each with whether the first pod's search would come to it."""
        reached: dict[Choice, int] = (
            {c: offer.position for c, offer, _ in first.picks} if first else {}
        )
        for _, request in self._requests:
            for choice in request:
                option, is_all = choice.option, choice.option.count is None
                if is_all and (
                    fault := max((each.pool.fault for each in self._stocks), default="")
                ):
                    yield f"a request is for all devices, and {fault}", True
                for position, device, text in choice.failures:
                    if is_all or option.admin or left[device.account] > 0:
                        is_first = not first and choice is self._choices[0]
                        is_sure = is_all or is_first or position < reached.get(choice, -1)
                        yield f"a selector of {option.claim}/{option.name} fails: {text}", is_sure
                        break


def _succeeds(search: Search, doubts: set[str]) -> bool:
    try:
        return search.run()
    except TooHardError:
        doubts.add(TOO_HARD)
        return False
    finally:
        if search.error:
            doubts.add(f"the scheduler may give up on the pod: {search.error}")


def _repeat(search: Search, left: Amounts, most: int) -> int:
    """While a solution fits again it stays the first, since all before it have only less room."""
    draws: Counter[Account] = Counter()
    for _, offer, _ in search.picks:
        draws.update(dict(offer.draws))
    times = min([most, *(left[account] // n for account, n in draws.items() if n)])
    for account, amount in draws.items():
        left[account] -= amount * times
    return times


def _kinds(choices: Sequence[Choice]) -> dict[Account, Hashable]:
    """Equal for devices that serve the same requests in the same way, and share nothing."""
    marks: defaultdict[Account, list[Hashable]] = defaultdict(list)
    for choice in choices:
        for offer in choice.offers:
            device = offer.device
            is_plain = offer.draws and not (
                device.counters or device.spec.allow_multiple_allocations
            )
            marks[device.account].append((choice, offer.values if is_plain else device.account))
    return {account: tuple(each) for account, each in marks.items()}

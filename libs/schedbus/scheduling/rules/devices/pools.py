"""A pool's devices as its newest slices list them, and what claims have left of them."""

from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import msgspec
import xxhash

from schedbus.model.devices import Device, PoolID, ResourceClaim, ResourceSlice
from schedbus.model.pod import NodeSelector
from schedbus.model.quantity import nanos
from schedbus.scheduling.budget import Budget

T = TypeVar("T")

UNSHARED = 2**62
"""The shares that are left of a device that allows many, while nobody has one."""


class Account(NamedTuple):
    """Something that allocations use up: a device, one of its capacities, or a counter."""

    pool: PoolID
    holder: str
    """A device or a counter set."""
    capacity: str = ""
    counter: str = ""


Amounts = dict[Account, int]


class PoolDevice(NamedTuple):
    account: Account
    spec: Device
    slice: ResourceSlice
    counters: tuple[tuple[Account, int], ...]
    """What it consumes while anyone has it."""

    @property
    def driver(self) -> str:
        return self.slice.spec.driver

    @property
    def node_name(self) -> str:
        return self.spec.node_name or self.slice.spec.node_name

    @property
    def node_selector(self) -> NodeSelector | None:
        return self.spec.node_selector or self.slice.spec.node_selector

    def is_untouched(self, left: Mapping[Account, int]) -> bool:
        return left[self.account] == (UNSHARED if self.spec.allow_multiple_allocations else 1)


@dataclass(frozen=True)
class Pool:
    """Never changes, so tables and threads may share one."""

    id: PoolID
    devices: tuple[PoolDevice, ...]
    left: Amounts
    node: str
    """The one node that has all of it. Empty if several may see it."""
    fault: str
    """Why nothing may be allocated from it."""
    digest: int
    """Differs whenever anything else here does."""
    slices: tuple[ResourceSlice, ...] = field(compare=False)
    claims: tuple[ResourceClaim, ...] = field(compare=False)
    _derived: dict[str, tuple[object, Any]] = field(default_factory=dict, compare=False)

    def derived(self, topic: str, question: object, answer: Callable[[], T]) -> T:
        """Remembers the answer to the last question on each topic."""
        known = self._derived.get(topic)
        if known is None or known[0] != question:
            known = self._derived[topic] = question, answer()
        found: T = known[1]
        return found

    def without(self, released: Container[str], budget: Budget) -> "Pool":
        """As it is once the claims with these keys have given their devices back."""
        kept = [each for each in self.claims if each.key not in released]

        def rebuild() -> Pool:
            budget.spend(30 + 15 * len(self.devices))
            return build_pool(self.id, self.slices, kept)

        return self.derived("released", kept, rebuild)


def build_pool(
    pool: PoolID, slices: Collection[ResourceSlice], claims: Collection[ResourceClaim]
) -> Pool:
    newest = max(each.spec.pool.generation for each in slices)
    current = sorted((each for each in slices if each.spec.pool.generation == newest), key=_order)
    left = {
        Account(pool, _set_name(piece, counters.name), counter=name): nanos(counter.value)
        for piece in current
        for counters in piece.spec.shared_counters
        for name, counter in counters.counters.items()
    }
    devices = [device for piece in current for device in _devices(piece)]
    fault = _fault(current, devices, left)
    for device in devices:
        left[device.account] = 1
        if device.spec.allow_multiple_allocations:
            left[device.account] = UNSHARED
            for name, capacity in device.spec.capacity.items():
                left[device.account._replace(capacity=name)] = nanos(capacity.value)
    _subtract(claims, devices, left)
    nodes = {each.node_name for each in devices} or {each.spec.node_name for each in current}
    digest = xxhash.xxh3_64_intdigest(
        msgspec.json.encode([[each.spec for each in current], repr(list(left.values()))])
    )
    node = nodes.pop() if len(nodes) == 1 else ""
    return Pool(pool, tuple(devices), left, node, fault, digest, tuple(current), tuple(claims))


def _order(piece: ResourceSlice) -> str:
    return piece.metadata.name


def _set_name(piece: ResourceSlice, name: str) -> str:
    """A counter set beside devices (1.34) serves its own slice, and any other the whole pool."""
    return f"{piece.metadata.name}/{name}" if piece.spec.devices else name


def _devices(piece: ResourceSlice) -> Iterator[PoolDevice]:
    own = {each.name for each in piece.spec.shared_counters}
    for device in piece.spec.devices:
        consumed = tuple(
            (Account(piece.pool, holder, counter=name), nanos(counter.value))
            for each in device.consumes_counters
            for holder in [
                _set_name(piece, each.counter_set) if each.counter_set in own else each.counter_set
            ]
            for name, counter in each.counters.items()
        )
        yield PoolDevice(Account(piece.pool, device.name), device, piece, consumed)


def _fault(
    slices: Sequence[ResourceSlice], devices: Sequence[PoolDevice], counters: Amounts
) -> str:
    name = "/".join(slices[0].pool)
    if len(slices) != (expected := slices[0].spec.pool.resource_slice_count):
        return f"the pool {name} has {len(slices)} of its {expected} slices"
    if len({each.account for each in devices}) < len(devices):
        return f"the pool {name} lists a device twice"
    if any(account not in counters for each in devices for account, _ in each.counters):
        return f"the pool {name} consumes a counter that it does not define"
    return ""


def _subtract(
    claims: Collection[ResourceClaim], devices: Sequence[PoolDevice], left: Amounts
) -> None:
    for claim in claims:
        for held in claim.held:
            account = Account((held.driver, held.pool), held.device)
            if account not in left:
                continue
            left[account] = max(left[account] - 1, 0) if held.share_id else 0
            for name, amount in held.consumed_capacity.items():
                if (capacity := account._replace(capacity=name)) in left:
                    left[capacity] -= nanos(amount)
    for device in devices:
        if not device.is_untouched(left):
            for account, amount in device.counters:
                left[account] = left.get(account, 0) - amount

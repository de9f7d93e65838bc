"""What a batch of events does to the stored state. No I/O."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

import msgspec

from schedbus.kinds import BUILTIN, POD
from schedbus.model.errors import UNREADABLE
from schedbus.model.events import Event
from schedbus.model.meta import Fields
from schedbus.model.node import Totals
from schedbus.model.pod import Pod
from schedbus.model.requests import effective_request
from schedbus.model.reservations import stand_in
from schedbus.model.tally import Tally, digest
from schedbus.store.layout import Record, index_entry, index_term
from schedbus.store.writer import RawRecord, Update


class _Binding(Fields):
    node_name: str = ""


class _Bound(Fields):
    spec: _Binding


_decode_event = msgspec.json.Decoder(Event[msgspec.Raw]).decode
_decode_place = msgspec.json.Decoder(_Bound).decode


class News(NamedTuple):
    key: str
    record: RawRecord | None
    """What to store, which is None for a delete."""
    is_first: bool = False
    """The watcher had published no object of that name."""
    node: str = ""
    """Whose totals are likely to change. Only the stored record can be relied on."""


def read_event(kind: str, data: bytes) -> News:
    """Raises on garbage."""
    event = _decode_event(data)
    key = event.key
    if event.gone:
        return News(key, None, node=_last_node(event.object) if kind == POD.name else "")
    record = Record(
        digest=digest(key, event.uid, event.resource_version),
        object=event.object,
        views=event.views,
    )
    if kind in BUILTIN:
        obj = BUILTIN[kind].decode(event.object)  # What is stored must be readable.
        record.terms = tuple(
            index_term(index.name, value)
            for index in BUILTIN[kind].indexes
            if index.stored and not (index.views and set(index.views).isdisjoint(event.views))
            for value in index.values(obj)
        )
        if kind == POD.name:
            _account(obj, record)
    return News(key, record, event.type == "added", record.node)


def _last_node(pod: msgspec.Raw) -> str:
    with suppress(*UNREADABLE):
        return _decode_place(pod).spec.node_name
    return ""


def _account(pod: Pod, record: RawRecord) -> None:
    if node := pod.spec.node_name:
        record.node, record.stand_in = node, stand_in(pod)
        if not pod.finished:
            record.request = effective_request(pod)
            record.repelling = bool(pod.spec.anti_affinity)


def nodes_of(records: Iterable[RawRecord | None]) -> set[str]:
    return {record.node for record in records if record and record.node}


def fold(
    news: Mapping[str, RawRecord | None],
    stored: Mapping[str, RawRecord],
    totals: Mapping[str, Totals],
    tally: Tally,
) -> Update:
    """Replace each stored record with its successor. `totals` and `tally` are changed in place.

    What is taken back is what was stored, so replays, gaps and new UIDs all come out right.
    """
    records: dict[str, RawRecord | None] = {}
    before: set[str] = set()
    after: set[str] = set()
    touched: set[str] = set()
    for key, new in news.items():
        old = stored.get(key)
        if old == new:
            continue
        records[key] = new
        for record, sign, entries in ((old, -1, before), (new, 1, after)):
            if record is not None:
                (tally.add if sign > 0 else tally.remove)(record.digest)
                entries.update([index_entry(term, key) for term in record.terms])
                if record.node:
                    touched.add(record.node)
                    _count(totals[record.node], record, sign)
    changed = {node: totals[node] or None for node in touched}
    return Update(records, after - before, before - after, changed)


def _count(totals: Totals, record: RawRecord, sign: int) -> None:
    """In Python, because Lua's numbers are doubles and bytes can pass 2^53."""
    # A cache of 0.1 drops these counts, so one may be missing.
    if record.stand_in and (count := totals.reserved.pop(record.stand_in, 0) + sign) > 0:
        totals.reserved[record.stand_in] = count
    if record.request is None:
        return
    totals.repelling += sign * record.repelling
    requested = totals.requested
    for name, amount in (*record.request.items(), ("pods", 1)):
        if total := requested.get(name, 0) + sign * amount:
            requested[name] = total
        else:
            requested.pop(name, None)

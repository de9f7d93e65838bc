"""What an applier knows of Redis from its own writes, which spares most batches a read. No I/O.

A write lands only on the checkpoint that it follows, so what was written is what is stored.
"""

from collections import OrderedDict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from schedbus.model.node import Totals
from schedbus.store.writer import RawRecord, Update
from schedbus_cache.fold import nodes_of

_RECORDS = 1000
"""An object that has just changed is the likeliest to change next."""


class Stored(NamedTuple):
    """What a batch replaces."""

    records: Mapping[str, RawRecord]
    totals: Mapping[str, Totals]
    presumed_absent: Collection[str] = ()
    """Keys that were not looked up. The write fails if one of them is there."""


class Recall:
    def __init__(self, *, from_empty: bool) -> None:
        self._records: OrderedDict[str, RawRecord] = OrderedDict()
        self._totals: dict[str, Totals] = {}
        self._knows_all_totals = from_empty

    def stored(
        self, news: Mapping[str, RawRecord | None], likely_new: Collection[str]
    ) -> Stored | None:
        """None if Redis has to be asked."""
        records = {key: self._records[key] for key in news if key in self._records}
        unknown = [key for key in news if key not in records]
        nodes = nodes_of([*records.values(), *news.values()])
        knows_totals = self._knows_all_totals or nodes <= self._totals.keys()
        if not (knows_totals and all(key in likely_new for key in unknown)):
            return None
        return Stored(records, {name: self._copy_of_totals(name) for name in nodes}, unknown)

    def written(self, update: Update) -> None:
        for key, record in update.records.items():
            self._records.pop(key, None)
            if record:
                self._records[key] = record
        while len(self._records) > _RECORDS:
            self._records.popitem(last=False)
        for name, totals in update.totals.items():
            if totals:
                self._totals[name] = totals
            else:
                self._totals.pop(name, None)

    def _copy_of_totals(self, node: str) -> Totals:
        """A fold changes them in place, and its write may yet fail."""
        totals = self._totals.get(node) or Totals()
        return Totals(dict(totals.requested), totals.repelling, dict(totals.reserved))

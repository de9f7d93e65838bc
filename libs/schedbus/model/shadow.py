"""What a dry run makes of the objects that another controller looks after. No I/O."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from schedbus.model.events import Action, Message

_WHOLE = {"create": "(missing)", "delete": "(surplus)"}
_MOST_FOR_A_KEY = 200
_FIRST_LOOK, _LONGEST_LOOK = 2.6, 60.0


class Difference(Message, kw_only=True):
    kind: str
    key: str
    field: str
    """A path, or `(missing)` or `(surplus)` for an object that we would create or delete."""
    theirs: Any
    ours: Any
    since: datetime
    seen: datetime
    """When it was last found to be so."""
    first_pass: bool
    """It was there when the dry run first looked."""


class Verdict(Message, kw_only=True):
    """On a key that does not agree, or could not be compared."""

    differences: list[Difference] = []
    error: str = ""


class Comparison(Message, kw_only=True):
    """One controller's dry run. Counts are of its keys: groups, nodes or jobs."""

    controller: str
    unfinished: str | None
    """Why the counts cannot be relied on yet."""
    compared: int
    agreeing: int
    differing: int
    settling: int
    """These differ, but not for so long that the other controller should have acted."""
    fields: dict[str, int]
    """How many objects differ in each."""
    differences: list[Difference]
    failing: dict[str, str]
    """The errors of the keys that could not be compared."""


def differences_in(
    writes: Iterable[Action], before: Sequence[Difference], now: datetime, *, first_pass: bool
) -> list[Difference]:
    """A field that differed before keeps its age, whatever its values are now."""
    known = {(each.kind, each.key, each.field): each for each in before}
    found = {}
    for write in writes:
        for field, theirs, ours in _fields(write):
            old = known.get(place := (write.kind, write.key, field))
            found[place] = Difference(
                kind=write.kind,
                key=write.key,
                field=field,
                theirs=theirs,
                ours=ours,
                since=old.since if old else now,
                seen=now,
                first_pass=old.first_pass if old else first_pass,
            )
    return sorted(found.values(), key=lambda each: each.since)[:_MOST_FOR_A_KEY]


def next_look(found: Sequence[Difference]) -> float | None:
    """Seconds until a key that differs runs again: what mends it need not be one of its triggers.

    The wait doubles, and the third look comes just after the default delay of 10 s.
    """
    if not found:
        return None
    age = min(each.seen - each.since for each in found).total_seconds()
    return min(max(age, _FIRST_LOOK), _LONGEST_LOOK)


def _fields(write: Action) -> Iterator[tuple[str, Any, Any]]:
    if write.kind == "Event":  # It tells of a write, and is none itself.
        return
    if write.verb in _WHOLE:
        yield _WHOLE[write.verb], None, None
    else:
        yield from ((path, *values) for path, values in write.diff.items())


def compare(
    controller: str,
    *,
    agreeing: int,
    verdicts: dict[str, Verdict],
    unfinished: str | None,
    delay: timedelta,
) -> Comparison:
    """A difference counts once it has been seen to outlast `delay`."""
    failing = {key: each.error for key, each in sorted(verdicts.items()) if each.error}
    found = [each.differences for each in verdicts.values() if not each.error]
    lasting = [old for some in found if (old := [e for e in some if e.seen - e.since >= delay])]
    counted = sorted(
        (each for some in lasting for each in some), key=lambda e: (e.kind, e.key, e.field)
    )
    if not (unfinished or counted) and any(each.first_pass for some in found for each in some):
        unfinished = "the first pass found differences that are too young to count"
    return Comparison(
        controller=controller,
        unfinished=unfinished,
        compared=agreeing + len(found),
        agreeing=agreeing,
        differing=len(lasting),
        settling=len(found) - len(lasting),
        fields=dict(Counter(f"{each.kind} {each.field}" for each in counted).most_common()),
        differences=counted,
        failing=failing,
    )

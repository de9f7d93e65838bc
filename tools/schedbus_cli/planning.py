"""What-ifs and reservations in words. No I/O."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from schedbus.model.reservations import LABEL, Reservation, Reserved
from schedbus.model.whatif import WhatIf
from schedbus_cli.output import listed, plain, span, table
from schedbus_cli.pages import Table
from schedbus_cli.verdict import some

ADVISORY = "No scheduler honours a reservation: only those who ask schedbus see it."


def outcome(answer: WhatIf) -> str:
    """The verdict first, then a table for each thing that it counts."""
    stranded = [
        (each.namespace, each.name, each.node, each.cause.code, each.cause.message)
        for each in answer.stranded
    ]
    lost = [(each.namespace, each.name, each.node) for each in answer.lost]
    budgets = [(e.namespace, e.name, e.pods, e.reason) for e in answer.blocked_by]
    gangs = [
        (each.namespace, each.name, each.minimum, each.left, "yes" if each.recovers else "no")
        for each in answer.broken_gangs
    ]
    work = [
        (e.namespace, f"{e.kind.lower()}/{e.name}", e.pods, e.waiting) for e in answer.unblocked
    ]
    tables = {
        ("NAMESPACE", "STRANDED", "NODE", "CAUSE", "WHY"): stranded,
        ("NAMESPACE", "LOST", "NODE"): lost,
        ("NAMESPACE", "BLOCKING BUDGET", "PODS", "WHY"): budgets,
        ("NAMESPACE", "BROKEN GANG", "MINIMUM", "LEFT", "RECOVERS"): gangs,
        ("NAMESPACE", "WOULD RUN", "PODS", "STILL WAITING"): work,
    }
    remarks = [f"Not exact: {text}." for text in answer.inexact]
    remarks += ["The lists are cut short, since NATS cannot carry them."] * answer.truncated
    paragraphs = [
        plain(headline(answer)),
        *(table(header, rows) for header, rows in tables.items() if rows),  # type: ignore[arg-type]
        "\n".join(map(plain, remarks)),
    ]
    return "\n\n".join(filter(None, paragraphs))


def headline(answer: WhatIf) -> str:
    changes = [f"draining {some(answer.drained, 'node')}"] * bool(answer.drained)
    changes += [f"adding {some(answer.added, 'node')}"] * bool(answer.added or not changes)
    caveats = [] if answer.exact else ["not exact"]
    caveats += [f"not modelled: {'; '.join(answer.ignored)}"] * bool(answer.ignored)
    text = f"{' and '.join(changes).capitalize()}: {', '.join(_findings(answer))}"
    return f"{text} ({'; '.join(caveats)})." if caveats else f"{text}."


def _findings(answer: WhatIf) -> Iterator[str]:
    at_least = "at least " * answer.truncated
    if answer.blocked_by:
        yield f"{some(len(answer.blocked_by), 'budget')} would block it"
    if stranded := answer.displaced - answer.placed:
        yield f"{stranded} of {some(answer.displaced, 'pod')} would be stranded"
    elif answer.displaced:
        yield f"{some(answer.displaced, 'pod')} would move, and none be stranded"
    elif answer.drained:
        yield "no pod would move"
    if answer.lost:
        yield f"{at_least}{some(len(answer.lost), 'pod')} with no controller would be lost"
    if answer.broken_gangs:
        yield f"{at_least}{some(len(answer.broken_gangs), 'gang')} would break"
    if answer.unblocked:
        yield f"{at_least}{some(sum(e.pods for e in answer.unblocked), 'waiting pod')} would run"
    elif answer.added or not answer.drained:
        yield "no waiting work would run"


def reserved(answer: Reserved) -> str:
    name = f"{answer.id} in namespace {answer.namespace}"
    if not (answer.held and answer.expires):
        return plain(f"No room is held for {name}: {answer.reason}.")
    found = answer.estimate
    unseen = f" (not modelled: {'; '.join(found.ignored)})" if found and found.ignored else ""
    lines = [
        f"Room is held for {name}, for {_left(answer.expires)}{unseen}.",
        f"Label its pods {LABEL}={answer.id}, so that they take its place.",
        ADVISORY,
    ]
    return "\n".join(map(plain, lines))


def reservations_table(items: Sequence[Reservation]) -> Table:
    rows = [
        (
            each.namespace,
            each.id,
            each.state,
            f"{each.bound}/{each.pods}",
            each.short,
            listed(each.request),
            _left(each.expires),
        )
        for each in items
    ]
    return Table(("NAMESPACE", "ID", "STATE", "BOUND", "SHORT", "HOLDS", "LEFT"), rows, keys=2)


def _left(expires: datetime) -> str:
    return span(max(round((expires - datetime.now(UTC)).total_seconds()), 0))

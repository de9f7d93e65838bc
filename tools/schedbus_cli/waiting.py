"""Waiting work in words and rows, for `why`, `pending` and `top`. No I/O."""

from collections.abc import Iterator, Sequence

from schedbus.model.qos import is_gpu
from schedbus.model.waiting import Explanation, WaitingItem
from schedbus_cli.output import ago, amount, listed, plain
from schedbus_cli.pages import Table


def title(item: WaitingItem) -> str:
    return f"{item.kind.lower()}/{item.name}"


def explanation(answer: Explanation, *, timeless: bool = False) -> list[str]:
    """The main cause is the first line."""
    return [plain(line) for line in _explanation(answer, timeless)]


def _explanation(answer: Explanation, timeless: bool) -> Iterator[str]:
    cause = answer.cause
    unsure = answer.ignored and cause.code != "none"
    yield cause.message + (
        f" (Not modelled or not sure: {'; '.join(answer.ignored)}.)" * bool(unsure)
    )
    if cause.remedy:
        yield cause.remedy
    if not answer.pods:
        return
    facts = [f"{answer.pods} {'pod waits' if answer.pods == 1 else 'pods wait'}"]
    facts += [f"it starts with {answer.minimum}"] if answer.minimum > 1 else []
    facts += [f"queue {answer.queue}"] if answer.queue else []
    facts += [f"since {ago(answer.since)}"] if answer.since and not timeless else []
    yield ""
    yield f"{title(answer)} in {answer.namespace} ({cause.code}): {', '.join(facts)}."
    for other in answer.others:
        yield f"Also ({other.code}): {other.message}"
    if answer.scheduler_says:
        yield f"The scheduler last said: {answer.scheduler_says}"


def pending_table(items: Sequence[WaitingItem], *, wide: bool = False) -> Table:
    rows = [
        (
            each.namespace,
            title(each),
            each.pods,
            listed(each.request) if wide else _size(each),
            each.queue or "-",
            ago(each.since).removesuffix(" ago") if each.since else "-",
            each.cause.code,
            each.cause.message,
        )
        for each in items
    ]
    header = ("NAMESPACE", "NAME", "PODS", "ASKS", "QUEUE", "AGE", "CAUSE", "WHY")
    return Table(header, rows, keys=2)


def pending_sheet(items: Sequence[WaitingItem]) -> Table:
    resources = sorted({name for each in items for name in each.request})
    rows = [
        (
            each.namespace,
            title(each),
            each.pods,
            *map(each.request.get, resources),
            each.queue,
            each.since,
            each.cause.code,
            each.cause.message,
        )
        for each in items
    ]
    return Table(("NAMESPACE", "NAME", "PODS", *resources, "QUEUE", "SINCE", "CAUSE", "WHY"), rows)


def _size(item: WaitingItem) -> str:
    """Its GPUs if it asks for any, else its cpu. One word, for the sake of `awk`."""
    if gpus := sum(count for name, count in item.request.items() if is_gpu(name)):
        return f"gpu={gpus}"
    return f"cpu={amount('cpu', item.request['cpu'])}" if "cpu" in item.request else "-"

"""What `up` tells about the cluster's state, at first and as it changes. No I/O."""

from collections.abc import Mapping

from schedbus.model.status import Status
from schedbus.runtime.settings import Settings
from schedbus_cli.output import plain, table

_Who = tuple[str, str]
"""A service and its task, or `queue` and a controller."""

_NOTES = {
    "absent": "no such resource is installed",
    "forbidden": "this user may not list it in all namespaces",
}


def mandate(settings: Settings) -> str:
    names = plain(", ".join(settings.controllers))
    if not names:
        return "Read-only: no controller runs, and nothing is written to the cluster."
    if settings.dry_run:
        return f"Dry run of {names}: nothing is written to the cluster."
    return f"These controllers WILL WRITE to the cluster: {names}."


def is_syncing(status: Status) -> bool:
    """A controller goes on saying that it waits for a kind for a moment after the kind's sync."""
    waits = (text.endswith("is syncing") for text in _troubles(status).values())
    return any(each.state == "syncing" for each in status.kinds) or any(waits)


def overview(status: Status) -> str:
    rows = [
        (each.kind, each.state, each.objects, _NOTES.get(each.state, "")) for each in status.kinds
    ]
    parts = [table(("KIND", "STATE", "OBJECTS", ""), rows)]
    if any(each.state in _NOTES for each in status.kinds):
        parts.append("A kind that is absent or forbidden is picked up once it can be read.")
    if not status.ready:
        parts.append("NOT READY: queries fail until pods and nodes are synced.")
    parts += map(plain, _merged(_troubles(status)))
    return "\n".join(parts)


def changes(before: Status, after: Status) -> list[str]:
    """A trouble is told when it begins and when it ends, however its wording drifts between."""
    states = {each.kind: each.state for each in before.kinds}
    old, new = _troubles(before), _troubles(after)
    lines = [f"{k.kind} is {k.state}" for k in after.kinds if states.get(k.kind) != k.state]
    lines += _merged({who: text for who, text in new.items() if who not in old})
    lines += _merged({who: "recovered" for who in old if who not in new})
    return [plain(line) for line in lines]


def _troubles(status: Status) -> dict[_Who, str]:
    # A kind's state tells of a refusal, and sooner than its watcher does.
    settled = {("watcher", k.kind) for k in status.kinds if k.state in ("forbidden", "synced")}
    tasks = {
        (replica.service, task): problem
        for replica in status.replicas
        for task, problem in replica.problems.items()
        if not ((replica.service, task) in settled and ": 403 " in problem)
    }
    return tasks | {
        ("queue", queue.controller): f"{queue.failing[0].key}: {queue.failing[0].error}"
        for queue in status.queues
        if queue.failing
    }


def _merged(troubles: Mapping[_Who, str]) -> list[str]:
    """One line for all the tasks of a service that say the same."""
    tasks: dict[tuple[str, str], list[str]] = {}
    for (service, task), text in troubles.items():
        tasks.setdefault((service, text), []).append(task)
    return [f"{service} {', '.join(names)}: {text}" for (service, text), names in tasks.items()]

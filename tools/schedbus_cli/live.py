"""Messages from the live subjects: reading, choosing and showing them. No I/O."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import get_args

import msgspec

from schedbus.bus.subjects import ALL_LIVE, WAITING_WORK, token
from schedbus.kinds import BUILTIN, NODE, NODEMETRIC, NRT, POD, check_kind_name
from schedbus.kinds.pods import VIEWS
from schedbus.model.errors import UNREADABLE, InputError
from schedbus.model.events import Action, Capacity, Event, EventType, Outcome, Result
from schedbus.model.koordinator import BATCH_CONTROLLER
from schedbus.model.labels import selects
from schedbus.model.meta import LabelSelector, Object, split_key
from schedbus.model.pod import Pod
from schedbus.model.waiting import CAUSE_CODES, ENDED, CauseChange
from schedbus_cli.output import amount, plain, span

Live = Event[Object] | Event[Pod] | Capacity | Outcome | CauseChange

_DECODERS = {
    POD.name: msgspec.json.Decoder(Event[Pod]),
    "capacity": msgspec.json.Decoder(Capacity),
    WAITING_WORK: msgspec.json.Decoder(CauseChange),
    "reconcile": msgspec.json.Decoder(Outcome),
}
_ANY_EVENT = msgspec.json.Decoder(Event[Object])
_NAMED_AFTER_NODES = (NODE.name, NRT.name, NODEMETRIC.name)
_TYPES = (*get_args(EventType), *get_args(Result), *CAUSE_CODES, ENDED)


def known_kind(word: str) -> str | None:
    """One of ours, by its own name or as kubectl would take it. None may be a user's own kind."""
    word = word.lower()
    for name, kind in BUILTIN.items():
        if word in (name, f"{name}s", kind.resource.plural, kind.resource.kind.lower()):
            return name
    return word if word in _DECODERS else None


def decode(subject: str, data: bytes) -> Live | None:
    """None for a query, and for anything else that is not ours."""
    try:
        message: Live = _DECODERS.get(subject.split(".")[2], _ANY_EVENT).decode(data)  # type: ignore[attr-defined]
    except UNREADABLE:
        return None
    return message


@dataclass(frozen=True)
class Sieve:
    """Whatever is empty lets everything through."""

    kind: str
    node: str
    types: frozenset[str]
    view: str
    namespace: str
    selector: LabelSelector

    def __post_init__(self) -> None:
        if self.kind and self.kind not in _DECODERS:
            check_kind_name(self.kind)
        if unknown := sorted(self.types.difference(_TYPES)):
            raise InputError(f"--type: {unknown[0][:40]!r} is not one of {', '.join(_TYPES)}")
        if self.view and self.view not in VIEWS and self.kind in ("", POD.name):
            raise InputError(f"--view: {self.view[:40]!r} is not one of {', '.join(VIEWS)}")

    @property
    def subjects(self) -> list[str]:
        """After the cluster's name. They leave to the server what the server can filter."""
        if self.kind == POD.name and self.node:
            return [f"pod.*.{token(self.node)}.>"]
        return [f"{self.kind}.>"] if self.kind else list(ALL_LIVE)

    def hears(self, subject: str) -> bool:
        return self.kind in ("", subject.split(".", 3)[2])

    def passes(self, message: Live) -> bool:
        views: tuple[str, ...] = ()
        labels = None
        if isinstance(message, Capacity):
            node, how, namespace = message.name, "", ""
        elif isinstance(message, CauseChange):
            node, how, namespace = "", message.code, message.namespace
        elif isinstance(message, Outcome):
            node = message.key if message.controller == BATCH_CONTROLLER else ""
            how, namespace = message.result, split_key(message.key)[0]
        else:
            node, how, namespace = _node_of(message), message.type, message.namespace
            views, labels = message.views + message.left, message.object.metadata.labels
        return (
            self.node in ("", node)
            and self.namespace in ("", namespace)
            and (not self.types or how in self.types)
            and (not self.view or self.view in views)
            and (
                not self.selector.match_expressions
                or (labels is not None and selects(self.selector, labels))
            )
        )


def line(message: Live) -> str:
    if isinstance(message, Capacity):
        words = ["capacity", "", message.name, _usage(message)]
    elif isinstance(message, CauseChange):
        key = f"{message.namespace}/{message.name}"
        words = [WAITING_WORK, message.code, key, message.cause.message if message.cause else ""]
    elif isinstance(message, Outcome):
        words = [message.controller, message.result, message.key, _ending(message)]
    else:
        words = [message.kind, message.type, message.key, _news(message)]
    what, how, key, details = map(plain, words)
    time = message.time.astimezone()
    day = f"{time:%Y-%m-%d} " * (datetime.now(UTC) - time > timedelta(hours=12))
    return f"{day}{time:%H:%M:%S}  {what:<13} {how:<8} {key}  {details}".rstrip()


def gap_line(cause: str) -> str:
    return f"Events may have been lost here: {cause}."


def _node_of(event: Event[Object] | Event[Pod]) -> str:
    if isinstance(event.object, Pod):
        return event.object.spec.node_name
    return event.name if event.kind in _NAMED_AFTER_NODES else ""


def _news(event: Event[Object] | Event[Pod]) -> str:
    words = []
    if isinstance(pod := event.object, Pod):
        terminating = pod.metadata.deletion_timestamp and not pod.finished
        phase = "Terminating" if terminating else pod.status.phase
        words += [phase, pod.spec.node_name and f"on {pod.spec.node_name}"]
    words += [f"+{view}" for view in event.entered] + [f"-{view}" for view in event.left]
    words += ["(found by a relist)" * event.missed, event.stub and f"(stub: {event.stub})"]
    return " ".join(filter(None, words))


def _usage(capacity: Capacity) -> str:
    resources = (
        f"{name} {amount(name, value)}/{amount(name, capacity.allocatable.get(name, 0))}"
        for name, value in capacity.requested.items()
    )
    devices = (
        f"{name} {count.used}/{count.total} ({count.free} free)"
        for name, count in (capacity.devices or {}).items()
    )
    return "  ".join([*resources, *devices])


def _ending(outcome: Outcome) -> str:
    words = [_action(action, outcome.dry_run) for action in outcome.actions]
    if outcome.error:
        words.append(f"attempt {outcome.attempt}: {outcome.error}")
    if outcome.delay is not None:
        words.append(f"again in {span(outcome.delay)}")
    return "; ".join(words)


def _action(action: Action, dry_run: bool) -> str:
    """A dry run is there to be compared, so it shows its diff."""
    done = f"{action.verb} {action.kind} {action.key}"
    if not dry_run:
        return done
    changes = [
        f"{path}: {json_value(before)} -> {json_value(after)}"
        for path, (before, after) in action.diff.items()
    ]
    return f"would {done} ({', '.join(changes)})" if changes else f"would {done}"


def json_value(value: object) -> str:
    return "none" if value is None else msgspec.json.encode(value).decode()

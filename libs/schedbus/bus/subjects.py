"""Every subject and stream name."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from schedbus.kinds import PENDINGPOD, check_name
from schedbus.model.events import Event
from schedbus.model.pod import Pod

NO_NODE = "_"
WAITING_WORK = "waiting-work"
"""No kind's name has a dash, so this cannot be a user's own."""
ALL_LIVE = ("*.*.>", "capacity.*")
"""Not `>`, which would take in queries, and keep an asker from learning that no cache runs."""
INBOX = "_INBOX"
SERVICE_INBOX = "_INBOX.schedbus"
"""Apart from other clients' replies, so that permissions can keep observers out."""

# A leading dot is escaped, so that no name can become `_sync`.
_ODD = re.compile(r"[^A-Za-z0-9.-]|^\.")
# NATS hangs up on a line that is too long or has a word too many.
_PLAIN_SUBJECT = re.compile(r"[^\s\x00-\x1f]{1,1024}")


@lru_cache(maxsize=8192)
def token(name: str) -> str:
    """A name as one token: a dot becomes `_`, and what no DNS name has becomes `%XX`."""
    if _ODD.search(name):
        name = _ODD.sub(lambda odd: "".join(f"%{byte:02X}" for byte in odd[0].encode()), name)
    return name.replace(".", "_")


def may_reply_to(subject: str) -> bool:
    """The asker names the reply's subject, and could so publish with our permissions."""
    ours = ("schedbus.", "schedbus-state.", "schedbus-control.", f"{SERVICE_INBOX}.", "$")
    return bool(_PLAIN_SUBJECT.fullmatch(subject)) and not subject.startswith(ours)


@dataclass(frozen=True)
class Subjects:
    cluster: str

    def __post_init__(self) -> None:
        if self.cluster != "*":
            check_name("--cluster-name", self.cluster)

    def live(self, rest: str) -> str:
        return f"schedbus.{self.cluster}.{rest}"

    def event(self, event: Event[Any]) -> str:
        place = _place(event.namespace, event.name)
        if isinstance(event.object, Pod) and event.kind != PENDINGPOD.name:
            place = f"{token(event.object.spec.node_name) or NO_NODE}.{place}"
        return self.live(f"{event.kind}.{event.type}.{place}")

    def capacity(self, node: str) -> str:
        return self.live(f"capacity.{token(node)}")

    def waiting(self, code: str, namespace: str, name: str) -> str:
        return self.live(f"{WAITING_WORK}.{code}.{_place(namespace, name[:253])}")

    def outcome(self, controller: str, result: str) -> str:
        return self.live(f"reconcile.{controller}.{result}")

    def query(self, name: str) -> str:
        return self.live(f"query.{name}")

    def stream(self, kind: str) -> str:
        return f"schedbus-v1-{self.cluster}-{kind}"

    @property
    def history(self) -> str:
        return f"schedbus-history-v1-{self.cluster}"

    def state(self, kind: str, namespace: str, name: str) -> str:
        return self.within(f"{kind}.{_place(namespace, name)}")

    def marker(self, kind: str) -> str:
        return self.within(f"{kind}._sync")

    def within(self, rest: str) -> str:
        """A subject of the state streams."""
        return f"schedbus-state.v1.{self.cluster}.{rest}"

    def control(self, rest: str) -> str:
        """What replicas say to each other. It is kept apart so that observers are spared it."""
        return f"schedbus-control.v1.{self.cluster}.{rest}"


def _place(namespace: str, name: str) -> str:
    return f"{token(namespace)}.{token(name)}" if namespace else token(name)

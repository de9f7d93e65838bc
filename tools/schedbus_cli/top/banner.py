"""Whether the screen can be believed, said in words so that it needs no colour."""

from dataclasses import dataclass

from rich.text import Text

from schedbus.kinds import NODE, POD
from schedbus.model.status import KindState, Status
from schedbus_cli.output import ago, plain, span
from schedbus_cli.top.text import fit, wrapped

_WORST_FIRST: tuple[KindState, ...] = ("forbidden", "absent", "syncing", "stale", "synced")
_MOST_LINES = 3


@dataclass(frozen=True)
class Link:
    connected: bool
    problem: str
    """Why the last question to the cache failed."""
    status: Status | None
    listed: bool
    """Whether the nodes have been listed since the last time that messages could be lost."""
    age: float | None
    """Seconds since the figures were last live."""


@dataclass(frozen=True)
class Verdict:
    word: str
    reason: str = ""

    @property
    def live(self) -> bool:
        return self.word == "LIVE"


def node_state(status: Status) -> KindState:
    """The worse of the two kinds that the figures come from."""
    states = [each.state for each in status.kinds if each.kind in (POD.name, NODE.name)]
    return min(states, key=_WORST_FIRST.index, default="syncing")


def judge(link: Link) -> Verdict:
    status = link.status
    if not link.connected and (link.problem or status):
        return Verdict("DISCONNECTED", link.problem or "the connection to NATS was lost")
    if link.problem:
        return Verdict("NO ANSWER", link.problem)
    if status is None:
        return Verdict("CONNECTING")
    unwell = [
        f"{each.kind} is {each.state}"
        + (f" (confirmed {ago(each.confirmed_at)})" if each.state == "stale" else "")
        for each in status.kinds
        if each.state in ("syncing", "stale")
        or (each.state != "synced" and each.kind in (POD.name, NODE.name))
    ]
    reason = "; ".join([*status.problems[:2], *unwell])
    state = node_state(status)
    if state != "synced":
        return Verdict(state.upper(), reason)
    return Verdict("LIVE" if link.listed else "LOADING", reason)


def banner(cluster: str, link: Link, width: int) -> list[Text]:
    verdict = judge(link)
    title = f"schedbus top  {plain(cluster)}"
    if verdict.live and link.status:
        failing = sum(queue.failing_count for queue in link.status.queues)
        head = Text.assemble((title, "bold"), "  ", ("LIVE", "bold green"))
        head.append(f"  confirmed {ago(link.status.as_of)}")
        head.append(f"  {failing} failing" if failing else "", "bold red")
        style = "yellow"
    else:
        style = "bold reverse red"
        since = "" if link.age is None else f"  last live {span(round(link.age))} ago"
        head = Text(fit(f"!! {verdict.word} !!{since}  {title}", width), style)
    lines = wrapped(verdict.reason, width)[: _MOST_LINES - 1] if verdict.reason else []
    return [head, *(Text(fit(line, width), style) for line in lines)]

"""What the lower pane of `top` shows. No I/O."""

from collections.abc import Iterable

from rich.text import Text

from schedbus.bus.subjects import token
from schedbus.model.events import Outcome
from schedbus.model.usage import UsageReport
from schedbus.model.waiting import Explanation, Pending
from schedbus_cli import live, shares, waiting
from schedbus_cli.output import plain
from schedbus_cli.pages import as_text
from schedbus_cli.top.feed import GAP
from schedbus_cli.top.text import wrapped
from schedbus_cli.top.work import WorkFeed

HELP = """\
↑ ↓ j k  move           enter  open a node or a group; explain waiting work
/        filter nodes   esc    go back, or clear a filter
g        group nodes    s, r   sort by the next resource; reverse
p        waiting work   u      usage, and free GPUs
e        events         m      with NodeMetrics' events too
w        work queues    n      one namespace's waiting work, usage and events
tab      other pane     q      quit"""


def work_page(feed: WorkFeed, width: int) -> list[Text]:
    """For a list of waiting work, the first line is its heading."""
    answer = feed.answer
    if isinstance(answer, Explanation):
        return [Text(part) for line in waiting.explanation(answer) for part in wrapped(line, width)]
    if answer is None:
        return [Text(plain(f"!! {feed.problem}"), "bold red") if feed.problem else Text("Loading…")]
    if isinstance(answer, UsageReport):
        text = as_text(shares.report(answer, "namespace"), headers=True)
    else:
        text = str(waiting.pending_table(answer.items)) if answer.items else "Nothing waits."
    return [Text(line) for line in text.split("\n")] + _gaps(answer)


def _gaps(answer: Pending | UsageReport) -> list[Text]:
    return [Text(plain(f"May lack: {each}"), "yellow") for each in answer.ignored]


def shown_events(events: Iterable[tuple[str, bytes]], namespace: str) -> list[tuple[str, bytes]]:
    return [each for each in events if not namespace or _is_of(namespace, *each)]


def _is_of(namespace: str, subject: str, data: bytes) -> bool:
    if subject == GAP or subject.split(".")[-2] == token(namespace):
        return True
    message = live.decode(subject, data) if ".reconcile." in subject else None
    return isinstance(message, Outcome) and message.key.startswith(f"{namespace}/")


def event_line(subject: str, data: bytes) -> Text:
    if subject == GAP:
        return Text(live.gap_line(data.decode()), "yellow")
    message = live.decode(subject, data)
    return Text(live.line(message) if message else plain(f"unreadable: {subject}"))

"""The text of a node's page and of the queues pane. No I/O."""

from rich.text import Text

from schedbus.model.answers import NodeSummary
from schedbus.model.devices import IMPLICIT
from schedbus.model.qos import is_gpu
from schedbus.model.status import Status
from schedbus_cli import usage
from schedbus_cli.commands import topology
from schedbus_cli.output import amount, plain, table
from schedbus_cli.pages import as_text
from schedbus_cli.queues import queue_name, queue_table, retry_in
from schedbus_cli.top.feed import Detail
from schedbus_cli.top.table import gauge
from schedbus_cli.top.text import fit, wrapped

_PHASE_AND_GAPS = 14


def node_page(detail: Detail, width: int) -> list[Text]:
    lines = _lines(f"!! {plain(detail.problem)}", width, "bold red") if detail.problem else []
    if (node := detail.node) is None:
        return lines or [Text("Loading…")]
    lines += _lines(f"Status: {usage.condition(node)}", width)
    lines += _lines(f"Taints: {plain(usage.taints(node))}", width) if node.taints else []
    resources = usage.columns(usage.add_up("", [node]))
    titles = {name: name.removeprefix(IMPLICIT) for name in resources}
    names = min(max(map(len, titles.values())), width // 2) + 2
    for name, title in titles.items():
        lines.append(Text.assemble(fit(title, names), gauge(node, name, min(width - names, 50))))
    if isinstance(detail.topology, str):
        zones = plain(f"None: {detail.topology}")
    else:
        zones = as_text(topology.detail(detail.topology), headers=True).partition("\n")[2]
    labels = "\n".join(plain(f"{key}={value}") for key, value in sorted(node.labels.items()))
    for title, text in (
        (f"Pods ({len(node.pods or ())})", _pods(node, width)),
        ("NUMA zones", zones),
        ("Labels", labels or "None."),
    ):
        lines += [Text(), Text(title, "bold underline"), *_lines(text, width)]
    return lines


def queue_page(status: Status | None, width: int) -> list[Text]:
    if status is None or not status.queues:
        return [Text("No controller has run." if status else "Waiting for the cache.", "dim")]
    lines = _lines(str(queue_table(status.queues)), width)
    for queue in status.queues:
        for each in queue.failing:
            retry = f", retry {retry_in(each)}" if each.retry_at else ""
            about = f"! {queue_name(queue)} {each.key}: attempt {each.attempts}{retry}"
            lines += _lines(plain(about), width, "red") + _lines(plain(f"    {each.error}"), width)
        if (more := queue.failing_count - len(queue.failing)) > 0:
            lines += _lines(
                plain(f"! {queue_name(queue)}: {more} more in `schedbus workqueue`"), width
            )
    return lines


def _pods(node: NodeSummary, width: int) -> str:
    if not node.pods:
        return "None."
    gpus = sorted({name for pod in node.pods for name in pod.request if is_gpu(name)})
    columns = ["cpu", "memory", *gpus]
    titles = ["CPU", "MEMORY", *map(plain, gpus if len(gpus) > 1 else ["GPU"] * len(gpus))]
    room = max(width - _PHASE_AND_GAPS - sum(max(len(each), 7) + 2 for each in titles), 12)
    rows = [
        (
            fit(f"{pod.namespace}/{pod.name}", room).rstrip(),
            pod.phase,
            *(
                amount(name, pod.request[name]) if pod.counted and name in pod.request else "-"
                for name in columns
            ),
        )
        for pod in node.pods
    ]
    return table(("POD", "PHASE", *titles), rows)


def _lines(text: str, width: int, style: str = "") -> list[Text]:
    """Line breaks in `text` are ours: a user's have been spelled out already."""
    return [Text(part, style) for line in text.split("\n") for part in wrapped(line, width)]

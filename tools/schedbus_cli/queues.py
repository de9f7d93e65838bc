"""Work queues as tables."""

from collections.abc import Sequence
from datetime import UTC, datetime

from schedbus.model.status import FailingKey, QueueStatus
from schedbus_cli.output import span
from schedbus_cli.pages import Table


def queue_name(queue: QueueStatus) -> str:
    return queue.controller + (" (dry run)" if queue.dry_run else "")


def queue_table(queues: Sequence[QueueStatus]) -> Table:
    rows = [(queue_name(q), q.ready, q.running, q.delayed, q.failing_count) for q in queues]
    return Table(("CONTROLLER", "READY", "RUNNING", "DELAYED", "FAILING"), rows)


def failing_table(queues: Sequence[QueueStatus]) -> Table:
    rows = [
        (queue_name(queue), each.key, each.attempts, retry_in(each), each.error)
        for queue in queues
        for each in queue.failing
    ]
    return Table(("CONTROLLER", "KEY", "ATTEMPTS", "RETRY", "ERROR"), rows, keys=2)


def retry_in(failing: FailingKey) -> str:
    if failing.retry_at is None:
        return "-"
    return f"in {span(max((failing.retry_at - datetime.now(UTC)).total_seconds(), 0))}"

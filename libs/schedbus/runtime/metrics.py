"""Every metric. No label takes values that grow with the cluster."""

from prometheus_client import Counter, Gauge, Histogram

_KIND = ("cluster", "kind")
_QUEUE = ("name", "controller")
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 100, 1000)

events_seen = Counter("schedbus_events_seen", "Objects that lists and watches delivered.", _KIND)
events_dropped = Counter(
    "schedbus_events_dropped", "Of those, the ones in no view or with no change.", _KIND
)
events_published = Counter("schedbus_events_published", "Events that a stream accepted.", _KIND)
relists = Counter("schedbus_relists", "Full lists of a kind.", _KIND)

events_applied = Counter("schedbus_events_applied", "Events that the cache stored.", _KIND)
events_unreadable = Counter(
    "schedbus_events_unreadable", "Messages on a state stream that the cache skipped.", _KIND
)
rebuilds = Counter("schedbus_rebuilds", "Times that the cache started a kind afresh.", _KIND)
query_seconds = Histogram(
    "schedbus_query_duration_seconds",
    "Time to answer a query.",
    ("cluster", "query", "code"),
    buckets=_SECONDS,
)

queue_depth = Gauge(
    "workqueue_depth", "Keys that wait for a worker, on any replica.", (*_QUEUE, "priority")
)
queue_failing = Gauge("schedbus_failing_keys", "Keys whose last reconcile failed.", ("controller",))
queue_adds = Counter("workqueue_adds", "Keys that this replica's triggers woke.", _QUEUE)
queue_retries = Counter("workqueue_retries", "Keys that were requeued with backoff.", _QUEUE)
queue_seconds = Histogram(
    "workqueue_queue_duration_seconds", "Time that a key waited.", _QUEUE, buckets=_SECONDS
)
work_seconds = Histogram(
    "workqueue_work_duration_seconds", "Time that a key was held.", _QUEUE, buckets=_SECONDS
)
unfinished_seconds = Gauge(
    "workqueue_unfinished_work_seconds", "Time spent so far on the keys being held.", _QUEUE
)
longest_seconds = Gauge(
    "workqueue_longest_running_processor_seconds", "Time on the key held longest.", _QUEUE
)
reconciles = Counter("controller_runtime_reconcile", "Reconciles.", ("controller", "result"))
reconcile_errors = Counter(
    "controller_runtime_reconcile_errors", "Reconciles that failed.", ("controller",)
)
terminal_errors = Counter(
    "controller_runtime_terminal_reconcile_errors", "Failures with no retry.", ("controller",)
)
reconcile_seconds = Histogram(
    "controller_runtime_reconcile_time_seconds",
    "Time in the controller's own code.",
    ("controller",),
    buckets=_SECONDS,
)

"""Every metric. No label takes values that grow with the cluster."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

Readings = Mapping[tuple[str, ...], float]
"""Values by their labels."""


class LiveGauge(Collector):
    """A gauge that is read at each scrape, so that no series outlives what it describes."""

    def __init__(self, name: str, about: str, labels: Sequence[str]) -> None:
        self._name, self._about, self._labels = name, about, labels
        self._sources: list[Callable[[], Readings]] = []
        REGISTRY.register(self)

    @contextmanager
    def read_from(self, source: Callable[[], Readings]) -> Iterator[None]:
        self._sources.append(source)
        try:
            yield
        finally:
            self._sources.remove(source)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        family = GaugeMetricFamily(self._name, self._about, labels=self._labels)
        merged = {labels: value for read in self._sources for labels, value in read().items()}
        for labels, value in merged.items():
            family.add_metric(labels, float(value))
        yield family


disable_created_metrics()  # type: ignore[no-untyped-call]

_KIND = ("cluster", "kind")
_QUEUE = ("name", "controller")
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 100, 1000)

build = LiveGauge("schedbus_build_info", "Always 1.", ("component", "version"))
task_failing = LiveGauge(
    "schedbus_task_failing", "1 while a task fails or waits, else 0.", ("cluster", "task")
)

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
kind_state = LiveGauge("schedbus_kind_state", "1 for the state of a kind.", (*_KIND, "state"))
kind_objects = LiveGauge("schedbus_kind_objects", "Objects in the cache.", _KIND)
kind_lag = LiveGauge("schedbus_kind_lag", "Stream positions that the cache is behind.", _KIND)
kind_unconfirmed = LiveGauge(
    "schedbus_kind_unconfirmed_seconds", "Time since the cache was known to be current.", _KIND
)
fingerprints = LiveGauge(
    "schedbus_fingerprints", "NRTs by the state of their pod fingerprint.", ("cluster", "state")
)
gpus = LiveGauge("schedbus_gpus", "GPUs by their state.", ("cluster", "resource", "state"))
_CAUSE = ("cluster", "cause", "queue")
waiting_work = LiveGauge(
    "schedbus_waiting_work", "Gangs, workloads and bare pods that wait.", _CAUSE
)
waiting_pods = LiveGauge("schedbus_waiting_pods", "Their pods that have no node.", _CAUSE)
waiting_oldest = LiveGauge("schedbus_waiting_oldest_seconds", "The longest of their waits.", _CAUSE)
query_seconds = Histogram(
    "schedbus_query_duration_seconds",
    "Time to answer a query.",
    ("cluster", "query", "code"),
    buckets=_SECONDS,
)
# The names, labels and buckets of Karmada's own estimator, so that its dashboards carry over.
karmada_requests = Counter(
    "karmada_scheduler_estimator_estimating_request", "Calls from Karmada.", ("result", "type")
)
karmada_seconds = Histogram(
    "karmada_scheduler_estimator_estimating_algorithm_duration_seconds",
    "Time to answer Karmada.",
    ("result", "type", "step"),
    buckets=[0.001 * 2**power for power in range(10)],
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


def start_at_zero(controller: str) -> None:
    """Prometheus cannot see the rise that brings a series into being."""
    for result in ("success", "error", "requeue", "requeue_after"):
        reconciles.labels(controller, result)
    for own in (reconcile_errors, terminal_errors, reconcile_seconds):
        own.labels(controller)
    for of_queue in (queue_adds, queue_retries, queue_seconds, work_seconds):
        of_queue.labels(controller, controller)

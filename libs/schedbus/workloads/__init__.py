"""From manifests as people have them to the pod sets of an estimate. Touches no server."""

from schedbus.workloads.files import Source
from schedbus.workloads.reading import read_workload
from schedbus.workloads.shorthand import read_requests, tolerating
from schedbus.workloads.workload import Part, Workload

__all__ = ["Part", "Source", "Workload", "read_requests", "read_workload", "tolerating"]

"""ResourceQuota, by the rules of the API server's admission."""

from schedbus.model.pod import PodSpec
from schedbus.model.quantity import NANO
from schedbus.scheduling.qos import is_native
from schedbus.scheduling.requests import Nanos, exact_limits, exact_requests

_COMPUTE = ("cpu", "memory", "ephemeral-storage")


def quota_usage(spec: PodSpec) -> Nanos:
    """What one unfinished pod is charged, under every name that a quota may use for it."""
    usage = {"pods": NANO, "count/pods": NANO}
    for name, value in exact_requests(spec).items():
        if name in _COMPUTE or name.startswith("hugepages-"):
            usage[name] = usage[f"requests.{name}"] = value
        elif not is_native(name):
            usage[f"requests.{name}"] = value
    limits = exact_limits(spec)
    return usage | {f"limits.{name}": limits[name] for name in _COMPUTE if name in limits}

"""How a pod's life goes on, where no container really runs."""

from schedbus.kube import Json

OUTCOME = "sandbox.schedbus/outcome"
"""A pod annotation: `pending` never starts, `hold` keeps running, `succeed` and `fail` end so.

Without it, a pod that always restarts holds, and any other succeeds. As with a kubelet, only a pod
that never restarts can reach `Failed`.
"""


def next_status(pod: Json, now: str) -> Json | None:
    """The next change to a bound pod's status, as a strategic merge patch, if one is due."""
    policy = pod["spec"]["restartPolicy"]
    default = "hold" if policy == "Always" else "succeed"
    outcome = pod["metadata"].get("annotations", {}).get(OUTCOME, default)
    phase = pod["status"].get("phase")
    if phase == "Pending" and outcome != "pending":
        running = {"running": {"startedAt": now}}
        return _status(pod, "Running", running, now) | {"startTime": now}
    if phase != "Running":
        return None
    if outcome == "succeed":
        return _status(pod, "Succeeded", _ended(0, "Completed", now), now)
    if outcome == "fail" and policy == "Never":
        return _status(pod, "Failed", _ended(1, "Error", now), now)
    if outcome == "fail" and not _restarts(pod):
        # Its containers restart in place, so the pod itself never fails.
        return _status(pod, "Running", {"waiting": {"reason": "CrashLoopBackOff"}}, now, restarts=1)
    return None


def _ended(code: int, reason: str, now: str) -> Json:
    return {"terminated": {"exitCode": code, "reason": reason, "finishedAt": now}}


def _restarts(pod: Json) -> int:
    return max(
        (each["restartCount"] for each in pod["status"].get("containerStatuses", ())), default=0
    )


def _status(pod: Json, phase: str, state: Json, now: str, restarts: int = 0) -> Json:
    ready = "running" in state
    conditions = {"Initialized": True, "ContainersReady": ready, "Ready": ready}
    return {
        "phase": phase,
        "conditions": [
            {"type": name, "status": str(holds), "lastTransitionTime": now}
            for name, holds in conditions.items()
        ],
        "containerStatuses": [
            {
                "name": container["name"],
                "image": container["image"],
                "ready": ready,
                "restartCount": restarts or _restarts(pod),
                "state": state,
            }
            for container in pod["spec"]["containers"]
        ],
    }

"""What a pod needs its node to declare, from parts of the template that a query does not carry."""

from collections.abc import Iterator

from schedbus.workloads.fields import Field


def needed_features(spec: Field) -> Iterator[str]:
    containers = [*spec["containers"].elements(), *spec["initContainers"].elements()]
    rules = (rule for each in containers for rule in each["restartPolicyRules"].elements())
    if any(rule.peek("action") == "RestartAllContainers" for rule in rules):
        yield "RestartAllContainersOnContainerExits"
    if spec.peek("hostNetwork") is True and spec.peek("hostUsers") is False:
        yield "UserNamespacesHostNetworkSupport"
    mounts = (mount for each in containers for mount in each["volumeMounts"].elements())
    if any(mount.peek("bindMountOptions") for mount in mounts):
        yield "VolumeBindMountOptions"

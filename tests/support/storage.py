"""Builders of what CSI drivers publish, beside the sandbox's claims, volumes and classes."""

from schedbus_sandbox.storage import (
    DRIVER,
    STORAGE,
    bound,
    claim,
    claim_spec,
    mounting,
    storage_class,
    volume,
)
from tests.support.objects import manifest, statefulset

__all__ = ["DRIVER", "bound", "claim", "claim_spec", "mounting", "storage_class", "volume"]

STATIC = "kubernetes.io/no-provisioner"


def ephemeral(name, *args, **spec):
    template = {"spec": claim_spec(*args, **spec)}
    return {"name": name, "ephemeral": {"volumeClaimTemplate": template}}


def with_claims(name, templates, **options):
    """A StatefulSet. `templates` has each one's spec by name."""
    built = statefulset(name, **options)
    built["spec"]["volumeClaimTemplates"] = [
        {"metadata": {"name": key}, "spec": spec} for key, spec in templates.items()
    ]
    return built


def csi_driver(name=DRIVER, **spec):
    return manifest(STORAGE, "CSIDriver", name, spec=spec)


def node_driver(name=DRIVER, limit=None, keys=()):
    allocatable = {} if limit is None else {"allocatable": {"count": limit}}
    return {"name": name, "nodeID": "id", "topologyKeys": list(keys), **allocatable}


def csi_node(name, *drivers):
    return manifest(STORAGE, "CSINode", name, spec={"drivers": list(drivers)})


def storage_capacity(name, of, labels, **fields):
    topology = {} if labels is None else {"nodeTopology": {"matchLabels": labels}}
    fields |= topology | {"storageClassName": of}
    return manifest(STORAGE, "CSIStorageCapacity", name, "kube-system", **fields)


def attachment(volume_name, node, driver=DRIVER):
    spec = {"attacher": driver, "nodeName": node, "source": {"persistentVolumeName": volume_name}}
    return manifest(STORAGE, "VolumeAttachment", f"{volume_name}-to-{node}", spec=spec)


def only_in(key, *values):
    """A class's `allowedTopologies`."""
    return [{"matchLabelExpressions": [{"key": key, "values": list(values)}]}]

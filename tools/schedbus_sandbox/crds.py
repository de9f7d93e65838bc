"""Minimal definitions of the custom resources that schedbus reads and writes.

They have the real names, versions and subresources, and accept any content.
"""

from collections.abc import Sequence
from pathlib import Path

import yaml

from schedbus_sandbox.errors import SandboxError
from schedbus_sandbox.manifests import Manifest


def minimal_crds() -> list[Manifest]:
    return [
        minimal_crd("PodGroup", "podgroups.scheduling.volcano.sh", ["v1beta1"], short="pg"),
        minimal_crd(
            "NodeResourceTopology",
            "noderesourcetopologies.topology.node.k8s.io",
            ["v1alpha1", "v1alpha2"],
            scope="Cluster",
            short="node-res-topo",
        ),
        minimal_crd(
            "NodeMetric",
            "nodemetrics.slo.koordinator.sh",
            ["v1alpha1"],
            scope="Cluster",
            status=True,
        ),
        minimal_crd(
            "BroadcastJob",
            "broadcastjobs.apps.kruise.io",
            ["v1alpha1", "v1beta1"],
            short="bcj",
            status=True,
        ),
    ]


def read_crds(folder: Path) -> list[Manifest]:
    """Every definition in a folder's YAML files."""
    crds = [
        document
        for file in sorted(folder.glob("*.y*ml"))
        for document in yaml.load_all(file.read_bytes(), yaml.CSafeLoader)
        if document
    ]
    if not crds:
        raise SandboxError(f"{folder} holds no YAML file with a CustomResourceDefinition")
    return crds


def minimal_crd(
    kind: str,
    name: str,
    versions: Sequence[str],
    *,
    scope: str = "Namespaced",
    short: str | None = None,
    status: bool = False,
) -> Manifest:
    plural, group = name.split(".", 1)
    # The API server wants a word on approval for any group under k8s.io.
    approval = {"api-approved.kubernetes.io": "unapproved, a stand-in for a sandbox"}
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name, "annotations": approval if group.endswith(".k8s.io") else {}},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural, "shortNames": [short] if short else []},
            "versions": [
                {
                    "name": version,
                    "served": True,
                    "storage": version == versions[-1],
                    "schema": {"openAPIV3Schema": anything},
                    "subresources": {"status": {}} if status else {},
                }
                for version in versions
            ],
        },
    }

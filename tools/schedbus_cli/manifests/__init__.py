"""From manifests as people have them to the components of an estimate. No I/O."""

from schedbus_cli.manifests.documents import MAX_BYTES
from schedbus_cli.manifests.flags import read_requests, tolerating
from schedbus_cli.manifests.workloads import Subject, read_manifests

__all__ = ["MAX_BYTES", "Subject", "read_manifests", "read_requests", "tolerating"]

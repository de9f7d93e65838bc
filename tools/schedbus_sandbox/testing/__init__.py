"""What tests of code that is built on the bus need, besides the fixtures of `pytest_plugin`."""

from schedbus_sandbox.manifests import manifest, node, pod
from schedbus_sandbox.seeding import create
from schedbus_sandbox.testing.pipeline import Pipeline, Running
from schedbus_sandbox.testing.waiting import eventually

__all__ = ["Pipeline", "Running", "create", "eventually", "manifest", "node", "pod"]

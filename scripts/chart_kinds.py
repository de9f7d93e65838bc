"""What the chart has to know of each kind, written from the declarations."""

from pathlib import Path

import yaml

from schedbus.kinds import BUILTIN
from schedbus.scheduling import registry

FILE = Path(__file__).parents[1] / "deploy/schedbus/files/kinds.yaml"

_HEAD = "# Written by `python -m tests.snapshots.refresh`, from the kinds and the rules.\n"


def text() -> str:
    rules = {}
    for name, kind in BUILTIN.items():
        group = kind.resource.group
        rules[name] = {"apiGroups": [group], "resources": [kind.resource.plural]}
        if kind.namespace:
            only = kind.field_selector.removeprefix("metadata.name=")
            rules[name] |= {"namespace": kind.namespace, "resourceNames": [only]}
    # A Role needs its namespace to exist, so a kind that has one must be asked for by name.
    estimates = [kind.name for kind in registry.DEFAULT.kinds if not kind.namespace]
    content = {"kinds": rules, "estimates": estimates}
    return _HEAD + yaml.safe_dump(content, sort_keys=False, default_flow_style=None, width=100)

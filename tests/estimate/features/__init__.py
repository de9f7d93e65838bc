"""What a seeded case can have beyond nodes and pods. Each module here is one feature.

extend(rng, case)      adds it to a case
SEEN                   what some exact answer must show, as `seen_in` puts it
CONTROLLERS            optional: what kube-controller-manager must run for it
settled(api, case)     optional: passes once the controllers have done their part
agent(api, cases)      optional: plays a kubelet or a driver while pods are placed
is_transient(pod)      optional: whether an unschedulable pod may yet be bound
"""

import pkgutil
from importlib import import_module

FEATURES = {
    each.name: import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)
}


def seen_in(answer):
    """The codes of its reasons, and which other parts of an answer it has."""
    parts = {
        "refusal": answer.refusal,
        "quota": answer.quota and answer.quota.replicas < answer.fit_on_nodes,
        "preemption": answer.with_preemption > answer.replicas,
    }
    return {each.code for each in answer.reasons} | {name for name in parts if parts[name]}

"""The demo's steps. Each acts on a real cluster, and tells only what it then observed."""

from schedbus_cli.demo import controllers, observing, waiting
from schedbus_cli.demo.tour import Step, take_tour

STEPS: dict[str, Step] = {
    "Events flow onto the bus": observing.events,
    "The cache keeps each node's totals": observing.totals,
    "Volcano's pods get a PodGroup": controllers.podgroup,
    "A refused write is retried with backoff": controllers.refusal,
    "Spare capacity is written to each NUMA zone": controllers.zones,
    "Deleting an NRT clears its sync context": controllers.cleanup,
    "A BroadcastJob follows the nodes": controllers.broadcast,
    "A gang waits, and is told why": waiting.gang,
    "A node is drained, on paper": waiting.drain,
    "An estimate counts devices and volumes": observing.claims,
    "An estimate, with its reasons": observing.estimate,
}

__all__ = ["STEPS", "take_tour"]

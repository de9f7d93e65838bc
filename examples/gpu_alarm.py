"""Warn when the cluster's free GPUs run low: python examples/gpu_alarm.py --below 4"""

import argparse
import asyncio
from collections.abc import Callable
from typing import TypeVar

import schedbus
from schedbus import Added, Deleted, Reset, Stale, Synced, Updated

GPU = "nvidia.com/gpu"
T = TypeVar("T", bound=schedbus.Object)


def offered(node: schedbus.Node) -> int:
    return schedbus.amounts(node.status.allocatable).get(GPU, 0)


def taken(pod: schedbus.Pod) -> int:
    running = pod.spec.node_name and not pod.finished
    return schedbus.effective_request(pod).get(GPU, 0) if running else 0


class Alarm:
    def __init__(self, below: int) -> None:
        self.below = below
        self.sums = {"node": 0, "pod": 0}
        self.synced: set[str] = set()
        self.low: bool | None = None

    async def count(self, kind: schedbus.Kind[T], gpus: Callable[[T], int]) -> None:
        async for notice in schedbus.follow(kind, where=gpus):
            match notice:
                case Added(obj):
                    self.sums[kind.name] += gpus(obj)
                case Updated(obj, old):
                    self.sums[kind.name] += gpus(obj) - gpus(old)
                case Deleted(obj):
                    self.sums[kind.name] -= gpus(obj)
                case Synced():
                    self.synced.add(kind.name)
                case Stale(reason):
                    self.synced.discard(kind.name)
                    self.low = None
                    print(f"UNKNOWN: {reason}", flush=True)
                case Reset():
                    self.synced.discard(kind.name)
                    self.sums[kind.name] = 0
            if len(self.synced) == len(self.sums):
                self.report()

    def report(self) -> None:
        free = self.sums["node"] - self.sums["pod"]
        if self.low != (free < self.below):
            self.low = free < self.below
            print(
                f"{'LOW' if self.low else 'OK'}: {free} of {self.sums['node']} GPUs free",
                flush=True,
            )


async def main(below: int) -> None:
    alarm = Alarm(below)
    await asyncio.gather(alarm.count(schedbus.NODE, offered), alarm.count(schedbus.POD, taken))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--below", type=int, default=4, help="warn below this many free GPUs")
    try:
        asyncio.run(main(parser.parse_args().below))
    except schedbus.SchedbusError as error:
        parser.exit(1, f"{error}\n")
    except KeyboardInterrupt:
        pass

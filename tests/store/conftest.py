from dataclasses import dataclass

import pytest

from schedbus.store.queue import Queue


@dataclass
class Clock:
    now: float = 1_800_000_000.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def queue(store, clock):
    return Queue(store, "test", clock=clock)

"""Keeps the whole suite short."""

import gc

# Workers take files in this order. The longest go first, and the unit tests fill the gaps at the
# end. `pytest --durations=0` shows whether a file belongs here.
_LONGEST = (
    "tests/faults/test_single_servers.py",
    "tests/deploy/",
    "tests/waiting/test_causes.py",
    "tests/whatif/",
    "tests/demo/",
    "tests/faults/",
    "tests/broadcastjob/",
    "tests/scaleout/",
    "tests/examples/",
    "tests/estimate/",
    "tests/watcher/",
)


def pytest_collection_modifyitems(config, items):
    def rank(item):
        places = (at for at, start in enumerate(_LONGEST) if item.nodeid.startswith(start))
        return item.nodeid.startswith("tests/unit/"), next(places, len(_LONGEST))

    if hasattr(config, "workerinput"):
        items.sort(key=rank)


def pytest_collection_finish():
    # As the services do. Otherwise the collector keeps walking thousands of collected tests.
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)

pytest_plugins = [
    "tests.support.servers",
    "tests.support.pipeline",
    "tests.support.brokers",
    "tests.support.pacing",
]

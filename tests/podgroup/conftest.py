import pytest

from tests.podgroup.cluster import Groups


@pytest.fixture
def groups(plane, api, proxy, pipeline):
    return Groups("podgroup", plane, api, proxy, pipeline)

import pytest

from tests.batchresource.cluster import Lender


@pytest.fixture
def lender(plane, api, proxy, pipeline):
    return Lender("batchresource", plane, api, proxy, pipeline)

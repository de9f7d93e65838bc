import pytest

from tests.broadcastjob.site import Site


@pytest.fixture
def site(api, pipeline):
    return Site(api, pipeline)

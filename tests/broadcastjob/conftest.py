import pytest

from tests.broadcastjob.site import NAME, Site
from tests.support.controlled import Controlled


@pytest.fixture
def site(plane, api, proxy, pipeline):
    """Its reconciler goes through `proxy`, with the permissions that the docs list."""
    return Site(api, pipeline, Controlled(NAME, plane, api, proxy, pipeline).kubeconfig)

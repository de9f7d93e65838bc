"""Our tests wait as our users' do."""

from schedbus_sandbox.testing import eventually

__all__ = ["eventually"]

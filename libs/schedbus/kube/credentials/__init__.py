"""Finds the API server and its credentials, as kubectl does.

The `kubernetes` package's loader is not used: it drops `as`, `provideClusterInfo` and a plugin's
stderr, and would wait for a plugin for ever.
"""

from schedbus.kube.credentials.loader import Credentials, load_credentials
from schedbus.kube.credentials.renewal import Renewer

__all__ = ["Credentials", "Renewer", "load_credentials"]

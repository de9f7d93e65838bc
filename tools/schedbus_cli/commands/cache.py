"""`schedbus cache`."""

from schedbus.runtime.service import serve
from schedbus.runtime.settings import Settings
from schedbus_cache.service import run
from schedbus_cli.options import new_app, with_settings

app = new_app()


@app.command()
@with_settings("bus", "store", "service", "karmada", "kube")
def cache(settings: Settings) -> None:
    """Keep the cluster's state in Redis, and answer queries.

    Replicas share out the kinds, and all answer. --cluster-name may list several clusters.
    Only --grpc has a use for a kubeconfig.
    """
    serve("cache", run, settings)

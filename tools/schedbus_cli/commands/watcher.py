"""`schedbus watcher`."""

from schedbus.runtime.service import serve
from schedbus.runtime.settings import Settings
from schedbus_cli.options import new_app, with_settings
from schedbus_watcher.service import run

app = new_app()


@app.command()
@with_settings("bus", "kube", "service", "filter", "watcher")
def watcher(settings: Settings) -> None:
    """Publish filtered events from the API server to NATS. Replicas share out the kinds."""
    serve("watcher", run, settings)

"""`schedbus reconciler`."""

from schedbus.runtime.service import serve
from schedbus.runtime.settings import Settings
from schedbus_cli.options import new_app, with_settings
from schedbus_reconciler.service import run

app = new_app()


@app.command()
@with_settings("bus", "store", "kube", "service", "reconciler", "colocation_config")
def reconciler(settings: Settings) -> None:
    """Run the controllers. Every replica works, from queues that they share."""
    serve("reconciler", run, settings)

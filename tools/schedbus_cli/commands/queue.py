"""`schedbus queue`: another name for `workqueue`, which the help leaves out."""

from schedbus_cli.commands.workqueue import app

__all__ = ["app"]

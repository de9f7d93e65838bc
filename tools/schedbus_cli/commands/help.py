"""`schedbus help`."""

from typing import Annotated

import typer

from schedbus_cli.options import new_app

app = new_app()


@app.command()
def show_help(
    context: typer.Context,
    words: Annotated[list[str] | None, typer.Argument(metavar="[COMMAND]...")] = None,
) -> None:
    """Show a command's help, or else the list of commands."""
    root = context.find_root()
    root.command.main([*(words or ()), "--help"], prog_name=root.info_name)

"""`schedbus completion`."""

from typing import Annotated, Literal

import typer
from typer._completion_shared import get_completion_script

from schedbus_cli.options import new_app

app = new_app()


@app.command()
def completion(shell: Annotated[Literal["bash", "zsh", "fish"], typer.Argument()]) -> None:
    """Print a script that makes a shell complete commands and flags.

    \b
      source <(schedbus completion bash)
      source <(schedbus completion zsh)
      schedbus completion fish | source
    """
    print(
        get_completion_script(prog_name="schedbus", complete_var="_SCHEDBUS_COMPLETE", shell=shell)
    )

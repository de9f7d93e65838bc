"""`schedbus version`."""

from schedbus.runtime.version import VERSION
from schedbus_cli.options import Output, new_app
from schedbus_cli.output import DATA_FORMS, print_data

app = new_app()


@app.command()
def version(output: Output = "table") -> None:
    """Show this command's version. `schedbus status` has each replica's."""
    if output in DATA_FORMS:
        print_data({"version": VERSION}, output)
    else:
        print(f"schedbus {VERSION}")

"""The one error that the sandbox raises."""

from schedbus.model.errors import SchedbusError


class SandboxError(SchedbusError):
    """A program is missing or a server did not start. The message is one line, for the user."""

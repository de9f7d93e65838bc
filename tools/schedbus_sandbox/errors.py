"""The one error that the sandbox raises."""


class SandboxError(Exception):
    """A program is missing or a server did not start. The message is one line, for the user."""

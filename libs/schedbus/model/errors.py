"""The failures that schedbus expects. Each reads as one line that names its cause."""


class SchedbusError(Exception):
    """Something failed in a way that we foresaw, so a traceback would add nothing."""


class InputError(SchedbusError):
    """A setting, file or query is wrong. Trying again cannot help."""


class UnavailableError(SchedbusError):
    """A server is away or refused us. Trying again may help."""


class NotReadyError(SchedbusError):
    """The cache cannot vouch for an answer: it is syncing, or a kind is stale."""


UNREADABLE = (ValueError, RecursionError)
"""What decoding raises for bytes that are not the JSON we expect."""


def describe(error: BaseException) -> str:
    """One line for a log, a status or a screen."""
    text = " ".join(str(error).split())
    if isinstance(error, SchedbusError):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__

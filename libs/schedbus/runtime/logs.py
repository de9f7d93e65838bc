"""Logs go to stderr: for people on a terminal, and as JSON lines anywhere else."""

import logging
import sys
from typing import TextIO

import structlog


def configure(level: str, output: TextIO | None = None) -> None:
    output = output or sys.stderr
    renderers: list[structlog.typing.Processor]
    if output.isatty():
        # The plain traceback, because the fancy one prints local variables.
        plain = structlog.dev.plain_traceback
        renderers = [structlog.dev.ConsoleRenderer(exception_formatter=plain, repr_native_str=True)]
    else:
        renderers = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            *renderers,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(
            logging.getLevelNamesMapping()[level.upper()]
        ),
        logger_factory=structlog.WriteLoggerFactory(output),
    )

"""Fitting text to a terminal. Whatever goes in comes out as plain, printable text."""

import textwrap

from rich.cells import cell_len, set_cell_size

from schedbus_cli.output import plain


def fit(text: str, width: int) -> str:
    """Exactly this wide. Generated names differ at their ends, so it is the middle that goes."""
    text = plain(text)
    if cell_len(text) > width > 2:
        tail = set_cell_size(text[::-1], (width - 1) // 2)[::-1]
        text = f"{set_cell_size(text, width // 2)}…{tail}"
    return set_cell_size(text, max(width, 0))


def wrapped(line: str, width: int) -> list[str]:
    line = plain(line)
    if cell_len(line) <= width:
        return [line]
    # textwrap counts characters, and some take two cells.
    room = width if cell_len(line) == len(line) else width // 2
    return textwrap.wrap(line, max(room, 8), subsequent_indent="    ", break_on_hyphens=False)

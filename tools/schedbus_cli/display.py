"""`-o`, `--no-headers` and `-w`, for the commands that list things."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import typer

from schedbus.model.errors import InputError, SchedbusError, describe
from schedbus_cli.output import DATA_FORMS, name_cluster, print_data, warn
from schedbus_cli.pages import Page, Table, as_csv, as_text, news

_WATCH_SECONDS = 2.0

Watch = Annotated[bool, typer.Option("-w", "--watch", help="Go on, and print what changes.")]


@dataclass
class Display:
    output: Annotated[
        Literal["table", "wide", "json", "yaml", "csv"],
        typer.Option("-o", "--output", help="How to print."),
    ] = "table"
    no_headers: Annotated[bool, typer.Option("--no-headers", help="Print rows alone.")] = False
    watch: Watch = False

    @property
    def wide(self) -> bool:
        return self.output == "wide"

    async def show(self, ask: Callable[[], Awaitable[Page]]) -> None:
        """With `watch` it never returns, and outlasts a cache that is away."""
        self._print(page := await ask())
        unanswered = False
        while self.watch:
            await asyncio.sleep(_WATCH_SECONDS)
            try:
                before, page = page, await ask()
            except InputError:
                raise
            except SchedbusError as error:
                if not unanswered:
                    warn(f"No answer, so the above may be out of date: {describe(error)}")
                unanswered = True
                continue
            if unanswered:
                warn("Answered again.")
                unanswered = False
            self._print_news(before, page)

    def _print(self, page: Page) -> None:
        if self.output in DATA_FORMS:
            print_data(page.data, self.output)
            return
        warn(*page.warnings)
        if self.output == "csv" and page.sheet:
            text = as_csv(page.sheet.in_cluster(page.cluster), headers=not self.no_headers)
        else:
            if not self.no_headers and any(isinstance(each, Table) for each in page.parts):
                name_cluster(page.cluster)
            text = as_text(self._parts(page), headers=not self.no_headers)
        if text:
            print(text, flush=True)

    def _print_news(self, before: Page, page: Page) -> None:
        if page.warnings and not before.warnings:
            warn(*page.warnings)
        if not (lines := news(self._parts(before), self._parts(page))):
            return
        if self.output in ("table", "wide"):
            print(*lines, sep="\n", flush=True)
        else:
            print(end="---\n" * (self.output == "yaml"))
            self._print(page)

    def _parts(self, page: Page) -> list[Table | str]:
        return [
            each.in_cluster(page.cluster) if self.wide and isinstance(each, Table) else each
            for each in page.parts
        ]

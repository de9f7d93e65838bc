"""A scrolling list that draws only what is in sight, so that its length costs nothing."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip


class Lines(ScrollView, can_focus=True):
    """The first column holds the cursor, if there is one, so that it shows without colour."""

    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)"),
        Binding("down,j", "move(1)"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown,space", "page(1)"),
        Binding("home", "end(-1)"),
        Binding("end,G", "end(1)"),
    ]

    def __init__(self, name: str, *, has_cursor: bool = False) -> None:
        super().__init__(id=name)
        self.cursor = 0
        self.count = 0
        self.faded = False
        self._has_cursor = has_cursor
        self._line: Callable[[int], Text] = lambda _: Text()

    def show(self, count: int, line: Callable[[int], Text]) -> None:
        self.count, self._line = count, line
        self.cursor = max(min(self.cursor, count - 1), 0)
        self.virtual_size = Size(0, count)
        self.refresh()

    def show_all(self, lines: Sequence[Text]) -> None:
        self.show(len(lines), lines.__getitem__)

    def render_line(self, y: int) -> Strip:
        index, width, style = self.scroll_offset.y + y, self.size.width, self.rich_style
        if index >= self.count:
            return Strip.blank(width, style)
        chosen = self._has_cursor and index == self.cursor
        text = Text.assemble(">" if chosen else " ", self._line(index), end="")
        if chosen:
            text.stylize("bold reverse" if self.has_focus else "bold", 0, text.plain.find(" ", 3))
        segments = Segment.apply_style(
            text.render(self.app.console), style + Style(dim=self.faded or None)
        )
        return Strip(segments).adjust_cell_length(width, style)

    def action_move(self, by: int) -> None:
        if not self._has_cursor:
            self.scroll_to(y=self.scroll_offset.y + by, animate=False, immediate=True)
            return
        self.cursor = max(min(self.cursor + by, self.count - 1), 0)
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, immediate=True)
        self.refresh()

    def action_page(self, sign: int) -> None:
        self.action_move(sign * max(self.size.height - 1, 1))

    def action_end(self, sign: int) -> None:
        self.action_move(sign * self.count)

    def on_click(self, event: events.Click) -> None:
        if self._has_cursor and (offset := event.get_content_offset(self)):
            self.action_move(self.scroll_offset.y + offset.y - self.cursor)

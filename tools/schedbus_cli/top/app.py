"""The screen of `top`, and its keys."""

from dataclasses import replace
from typing import ClassVar, Literal

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.suggester import SuggestFromList
from textual.widgets import Input

from schedbus.model.answers import NodeSummary
from schedbus.model.errors import InputError
from schedbus.model.waiting import Pending, WaitingItem
from schedbus_cli import usage
from schedbus_cli.output import plain
from schedbus_cli.top.banner import banner, judge
from schedbus_cli.top.feed import Feed
from schedbus_cli.top.fleet import Choice, Row, arrange, matcher
from schedbus_cli.top.lines import Lines
from schedbus_cli.top.lower import HELP, event_line, shown_events, work_page
from schedbus_cli.top.panes import node_page, queue_page
from schedbus_cli.top.table import Table
from schedbus_cli.top.text import fit
from schedbus_cli.top.work import Question

Pane = Literal["events", "queues", "waiting", "usage", "help"]
Prompt = Literal["search", "group_by", "namespace"]

_REDRAW_SECONDS = 0.5
_KEYS = "enter open  / filter  s sort  p pending  u usage  e events  ? help  q quit"
_NODE_KEYS = "esc back  ↑↓ scroll  p pending  u usage  e events  ? help  q quit"
_HINTS = {
    "search": "Filter by name, status or label=value. enter keep  esc clear",
    "group_by": "Group by a label. → complete  enter keep  esc clear",
    "namespace": "Only this namespace's waiting work, usage and events. enter keep  esc clear",
}


class Top(App[None]):
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "#nodes"
    CSS = """
    Screen { overflow: hidden; }
    Lines { overflow: hidden; height: 1; background: ansi_default; }
    #nodes, #node, #pane, #waiting {
        height: 2fr; overflow-y: scroll; scrollbar-size-vertical: 0;
    }
    #pane, #waiting { height: 1fr; }
    Input { padding: 0 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open"),
        Binding("escape", "leave"),
        # With priority, or what is typed right after them would arrive before the prompt does.
        Binding("slash", "ask('search')", priority=True),
        Binding("g", "ask('group_by')", priority=True),
        Binding("n", "ask('namespace')", priority=True),
        Binding("p", "pane('waiting')"),
        Binding("u", "pane('usage')"),
        Binding("question_mark", "pane('help')"),
        Binding("m", "nodemetrics"),
        Binding("s", "sort"),
        Binding("r", "reverse"),
        Binding("e", "pane('events')"),
        Binding("w", "pane('queues')"),
        Binding("q", "quit"),
        Binding("ctrl+c", "quit", priority=True),
    ]

    def __init__(self, feed: Feed, choice: Choice) -> None:
        # The terminal's own colours. Said here too, or NO_COLOR turns them black on black.
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"
        self.feed = feed
        self.choice = choice
        self._pane: Pane | None = "events"
        self._explaining: WaitingItem | None = None
        self._question: Prompt | None = None
        self._complaint = ""
        self._table = Table.lay_out(arrange((), choice), choice, 80)
        self._drawn: object = None
        self._parts = {name: Lines(name) for name in ("banner", "head", "rule", "keys")}
        for part in self._parts.values():
            part.can_focus = False
        self._list = Lines("nodes", has_cursor=True)
        self._node, self._lower = Lines("node"), Lines("pane")
        self._waiting = Lines("waiting", has_cursor=True)
        self._input = Input(compact=True, max_length=1000)

    def compose(self) -> ComposeResult:
        parts = self._parts
        yield from (parts["banner"], parts["head"], self._list, self._node)
        yield from (parts["rule"], self._lower, self._waiting, self._input, parts["keys"])

    def on_mount(self) -> None:
        self.run_worker(self.feed.run())
        self.set_interval(_REDRAW_SECONDS, self.redraw)
        self.redraw()

    def on_resize(self) -> None:
        self.call_after_refresh(self.redraw)

    def redraw(self) -> None:
        feed, width = self.feed, self.size.width - 1
        link = feed.link
        self._list.faded = self._node.faded = not judge(link).live
        self._fix("banner", banner(feed.cluster, link, width))
        self._list.display, self._node.display = not feed.detail, bool(feed.detail)
        self._input.display = self._question is not None
        if feed.detail:
            self._fix("head", [_rule(f"Node {feed.detail.name}", width)])
            self._node.show_all(node_page(feed.detail, width))
        else:
            self._draw_nodes(width)
        self._draw_pane(width)
        keys = _HINTS[self._question] if self._question else _NODE_KEYS if feed.detail else _KEYS
        said = Text(plain(self._complaint), "bold red") if self._complaint else Text(keys, "dim")
        self._fix("keys", [said])

    def _draw_nodes(self, width: int) -> None:
        if (self.feed.version, self.choice, width) != self._drawn:
            self._arrange(width)
        table, choice = self._table, self.choice
        asked = {"selector": choice.selector, "filter": choice.search, "group": choice.group_by}
        notes = [f"{name}: {text}" for name, text in asked.items() if text]
        head = [Text(plain("  ".join(notes)), "cyan")] if notes else []
        if self.feed.version:  # Before the first list, a total of nothing would be a claim.
            head += [table.header(), table.total()]
        self._fix("head", head)
        self._list.show(len(table.fleet.rows), table.line)

    def _arrange(self, width: int) -> None:
        chosen = self._chosen()
        fleet = arrange(self.feed.nodes.values(), self.choice)
        if self.feed.nodes and self.choice.sort not in ("name", *fleet.resources):
            everything = usage.add_up("", list(self.feed.nodes.values()))
            try:
                sort = usage.sort_resources(self.choice.sort, everything)[-1]
            except InputError as error:
                sort, self._complaint = "name", str(error)
            self.choice = replace(self.choice, sort=sort)
            fleet = arrange(self.feed.nodes.values(), self.choice)
        self._table = Table.lay_out(fleet, self.choice, width)
        self._drawn = (self.feed.version, self.choice, width)
        # At the top the cursor stays there, to show the fullest. Elsewhere it stays with its row.
        cursor, rows = self._list.cursor, fleet.rows
        if chosen and cursor:
            same = (at for at, row in enumerate(rows) if _identity(row) == _identity(chosen))
            self._list.show(len(rows), self._table.line)
            if (moved := next(same, cursor)) != cursor:
                self._list.action_move(moved - self._list.cursor)

    def _draw_pane(self, width: int) -> None:
        pane, namespace, work = self._pane, self.choice.namespace, self.feed.work
        work.ask(Question(pane or "", namespace, self._explaining))
        is_list = pane == "waiting" and not self._explaining
        self._waiting.display, self._lower.display = is_list, bool(pane) and not is_list
        hint = "↑↓ scroll, tab to leave" if self._lower.has_focus else "tab to scroll"
        hint = "enter to explain" if is_list else "esc to go back" if self._explaining else hint
        where = f" in {namespace}" if namespace and pane not in ("queues", "help") else ""
        head = [_rule(f"{pane.capitalize()}{where} ({hint})", width)] if pane else []
        if is_list:
            lines = work_page(work, width)
            head += [Text(lines.pop(0).plain, "bold")]
            self._waiting.show_all(lines)
        elif pane in ("waiting", "usage"):
            self._lower.show_all(work_page(work, width))
        elif pane == "help":
            self._lower.show_all([Text(line) for line in HELP.split("\n")])
        elif pane == "queues":
            self._lower.show_all(queue_page(self.feed.status, width))
        else:
            self._draw_events()
        self._fix("rule", head)

    def _draw_events(self) -> None:
        if not (events := shown_events(self.feed.events, self.choice.namespace)):
            self._lower.show_all(
                [Text("Changes and reconciles appear here as they happen.", "dim")]
            )
        elif not self._lower.scroll_offset.y:  # It holds still for someone who has scrolled.
            self._lower.show(len(events), lambda index: event_line(*events[index]))

    def _fix(self, name: str, lines: list[Text]) -> None:
        self._parts[name].styles.height = len(lines)
        self._parts[name].show_all(lines)

    def _chosen(self) -> Row | None:
        rows = self._table.fleet.rows
        return rows[self._list.cursor] if self._list.cursor < len(rows) else None

    def _choose(self, choice: Choice) -> None:
        self.choice, self._complaint = choice, ""
        self._list.action_end(-1)
        self.redraw()

    def _settle(self) -> None:
        self._question, self._complaint = None, ""
        self.redraw()
        if self._pane == "waiting":
            self.set_focus(self._lower if self._explaining else self._waiting)
        else:
            self.set_focus(self._node if self.feed.detail else self._list)

    def _explain(self) -> None:
        answer, at = self.feed.work.answer, self._waiting.cursor
        if isinstance(answer, Pending) and at < len(answer.items):
            self._explaining = answer.items[at]
            self._settle()

    def action_open(self) -> None:
        if self._waiting.has_focus:
            self._explain()
            return
        if self.feed.detail or (row := self._chosen()) is None:
            return
        if isinstance(row, NodeSummary):
            self.feed.open(row.name)
            self._node.action_end(-1)
        else:
            self.choice = replace(self.choice, toggled=self.choice.toggled ^ {row.name})
        self._settle()

    def action_leave(self) -> None:
        if self._question == "group_by":
            self._choose(replace(self.choice, group_by=""))
        elif self._question == "namespace":
            self.choice = replace(self.choice, namespace="")
        elif self._explaining and not self._question:
            self._explaining = None
        elif self.feed.detail:
            self.feed.open(None)
        elif self.choice.search:
            self._choose(replace(self.choice, search=""))
        self._settle()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "ask" or not (self._question or self.feed.detail)

    def action_ask(self, question: Prompt) -> None:
        labels = {key for node in self.feed.nodes.values() for key in node.labels}
        self._input.suggester = SuggestFromList(sorted(labels)) if question == "group_by" else None
        self._input.value = getattr(self.choice, question)
        self._question = question
        self.redraw()
        self.set_focus(self._input)

    def on_input_changed(self, event: Input.Changed) -> None:
        if self._question == "search":
            try:
                matcher(event.value)
            except InputError as error:
                self._complaint = str(error)
                self.redraw()
            else:
                self._choose(replace(self.choice, search=event.value.strip()))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self._question == "group_by":
            self._choose(replace(self.choice, group_by=event.value.strip(), toggled=frozenset()))
        elif self._question == "namespace":
            self.choice = replace(self.choice, namespace=event.value.strip())
        if not self._complaint:
            self._settle()

    def action_sort(self) -> None:
        order = ["name", *self._table.fleet.resources]
        after = order.index(self.choice.sort) + 1 if self.choice.sort in order else 0
        self._choose(replace(self.choice, sort=order[after % len(order)]))

    def action_reverse(self) -> None:
        self._choose(replace(self.choice, reverse=not self.choice.reverse))

    def action_nodemetrics(self) -> None:
        self.feed.hears_nodemetrics = not self.feed.hears_nodemetrics

    def action_pane(self, pane: Pane) -> None:
        self._pane, self._explaining = None if pane == self._pane else pane, None
        self._lower.action_end(-1)
        self._settle()


def _identity(row: Row) -> tuple[type, str]:
    return type(row), row.name


def _rule(title: str, width: int) -> Text:
    title = fit(title, width - 4).rstrip()
    return Text.assemble(("── ", "dim"), (title, "bold"), (" " + "─" * width, "dim"))

"""The keys and commands, for `?` and for the command palette."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from pbdebug.console import COMMANDS
from pbdebug.tui.dialogs import Body, Dialog
from pbdebug.tui.lines import Span, labelled, pad
from pbdebug.tui.rows import Entry

#: Key, what it does, and the main screen's action for it.
VIEWS = (
    ("1", "Zoom the Connection pane", "pane(0)"),
    ("2", "Zoom the Payload types pane", "pane(1)"),
    ("3", "Zoom the Async paths pane", "pane(2)"),
    ("4", "Show the findings", "tab('findings')"),
    ("5", "Show the result, or the arguments before the task runs", "tab('result')"),
    ("6", "Show the variables", "tab('variables')"),
    ("7", "Show Ansible's output", "tab('output')"),
    ("8", "Zoom the Target pane: the process that runs modules on the host", "pane(3)"),
    (":", "Type a command in the console", "console"),
    ("/", "Search the panel that has the focus", "search"),
    ("m", "Show the map of hosts by tasks, with times", "zoom('map')"),
    ("z", "Zoom the panel that has the focus", "zoom"),
    ("[", "Select the previous host", "cycle(-1)"),
    ("]", "Select the next host", "cycle(1)"),
    ("y", "Copy the value on this row, through the terminal", "copy"),
    ("t", "Switch between the dark and the light theme", "app.switch_theme"),
)
_MOVING = (
    ("Tab", "Go to the next panel; a click does too"),
    ("↑↓ j k", "Move; g and G go to the ends, PgUp and PgDn by a page"),
    ("Enter", "Open or unfold the row"),
    ("w", "Ask why, on a connection row, a finding or a variable"),
    ("P R", "Print or reveal the variable on this row"),
    ("Esc", "Leave the zoom, the console or the search"),
    ("ctrl+z", "Suspend pbdebug. The play waits before its next task"),
    ("ctrl+p", "Open the command palette"),
)
_SYMBOLS = (
    ("!", "A problem: it changes what happens, or overrides what you asked for"),
    ("~", "A difference that is expected or harmless"),
    ("=", "The predicted engine would do the same"),
    ("? ·", "It could not be compared; there is nothing to compare"),
    ("▶ ● ○", "Where the play is; a breakpoint; a disabled one"),
    ("+", "A variable that the last task changed"),
    ("chg", "Changed. Also ok, skip, FAIL, UNRE (unreachable), ign (ignored), resc (rescued)"),
)


def _entries(width: int) -> list[Entry]:
    sections: dict[str, list[tuple[str, str, str]]] = {}
    for each in COMMANDS.values():
        row = (each.key or "", f"{each.name} {each.usage}", each.help)
        sections.setdefault(each.group, []).append(row)
    sections["Look"] = [(key, "", text) for key, text, *_ in (*VIEWS, *_MOVING)]
    sections["Symbols"] = [(key, "", text) for key, text in _SYMBOLS]
    entries = []
    for title, rows in sections.items():
        entries.append(Entry([Span(title, "violet bold")]))
        for key, usage, text in rows:
            lines = labelled(Span(pad(usage, 24) if usage else ""), text, width - 8, "dim")
            for number, line in enumerate(lines):
                entries.append(Entry([Span(pad("" if number else f" {key}", 8), "key"), *line]))
        entries.append(Entry([]))
    return entries[:-1]


class Help(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark", "close")]
    HINT = "`↑↓` scroll  `Esc` closes.  Type a command after `:`"

    def __init__(self) -> None:
        super().__init__(Body("Keys and commands", _entries))
        self.add_class("wide")


def _offers() -> Iterator[tuple[str, str, str]]:
    for each in COMMANDS.values():
        typed = each.needs_argument or each.name == "break"
        action = f"console('{each.name} ')" if typed else f"key('{each.name}')"
        key = f"  ({each.key})" if each.key else ""
        yield f"{each.name} {each.usage}".strip(), each.help + key, action
    for key, text, action in VIEWS:
        yield text, f"Key: {key}", action


class Palette(Provider):
    """Content and not str throughout, because a usage such as `[HOST]` would be read as markup."""

    async def discover(self) -> Hits:
        for name, text, action in _offers():
            run = partial(self.screen.run_action, action)
            yield DiscoveryHit(Content(name), run, name, _plain(text))

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for name, text, action in _offers():
            score = matcher.match(name) or (0.1 if query.lower() in text.lower() else 0)
            if score:
                run = partial(self.screen.run_action, action)
                yield Hit(score, Content(name), run, name, _plain(text))


def _plain(text: str) -> str:
    return text.replace("[", r"\[")

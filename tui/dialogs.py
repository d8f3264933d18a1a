"""Boxes over the main screen: a question from Ansible, `why`, a secret, and quitting."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input

from pbdebug.session.api import Definition, Origin, Prompt
from pbdebug.tui.console import Typed
from pbdebug.tui.lines import Line, Span, hint, labelled, pad, spread, tail
from pbdebug.tui.rows import Bar, Entry, Listing
from pbdebug.tui.values import brief

T = TypeVar("T")


class Body(Listing):
    """A dialog's text. It is as tall as its rows, as far as the screen allows."""

    SCROLLS = True

    def __init__(self, title: str, build: Callable[[int], list[Entry]]) -> None:
        super().__init__()
        self._title, self._build = title, build

    def heading(self, width: int) -> Line:
        return [Span(self._title, "key")]

    def build(self, width: int) -> list[Entry]:
        entries = [Entry([]), *self._build(width)]
        self.styles.height = max(min(len(entries) + 1, self.app.size.height - 7), 2)
        return entries


def _paragraph(text: str, tone: str = "") -> Callable[[int], list[Entry]]:
    return lambda width: [Entry(line) for line in labelled(Span(""), text, width, tone)]


class Dialog(ModalScreen[T | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "close")]
    HINT = "`Esc` closes"

    def __init__(self, body: Body) -> None:
        super().__init__()
        self.body = body

    def compose(self) -> ComposeResult:
        with Vertical(id="box"):
            yield self.body
            yield from self.fields()
            yield Bar(lambda _: hint(self.HINT, "dim"))

    def fields(self) -> ComposeResult:
        return []

    def action_close(self) -> None:
        self.dismiss(None)


class Question(Dialog[None]):
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+d", "nothing", priority=True)]
    HINT = "`Enter` answers  `Ctrl-D` gives no answer  `Esc` looks around first"

    def __init__(self, prompt: Prompt, answer: Callable[[Prompt, str | None], None]) -> None:
        super().__init__(Body(f"{prompt.asker} asks", _paragraph(prompt.text.strip())))
        self.prompt, self._answer = prompt, answer
        self.body.can_focus = False

    def fields(self) -> ComposeResult:
        yield Typed("answer", password=self.prompt.private)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self._give(event.value)

    def action_nothing(self) -> None:
        self._give(None)

    def _give(self, text: str | None) -> None:
        if self.is_active:
            self._answer(self.prompt, text)
            self.dismiss(None)


class Secret(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "close", priority=True)]
    HINT = "Shown here only, and never stored. `Esc` hides it."

    def __init__(self, value: str) -> None:
        super().__init__(Body("Revealed", _paragraph(value, "warn")))


class Leave(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y,q,enter", "confirm", priority=True),
        Binding("n", "close"),
    ]
    HINT = "`y` stops and quits  `n` goes back"

    def __init__(self) -> None:
        text = (
            "The play has not finished. A task that is running will end, and no other will start."
        )
        super().__init__(Body("Stop the play?", _paragraph(text)))

    def action_confirm(self) -> None:
        self.dismiss(True)


class LetFail(Dialog[str]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "choose('fail')"),
        Binding("r", "choose('retry')"),
        Binding("i", "choose('ignore')"),
        Binding("s", "choose('skip')"),
    ]
    HINT = "`y` let it fail  `r` retry  `i` ignore  `s` skip  `Esc` back"

    def __init__(self, hosts: str, at_risk: str) -> None:
        text = f"Going on lets the task fail on {hosts}. A host that has failed runs nothing more, and cannot be brought back. {at_risk}"
        super().__init__(Body("Let it fail?", _paragraph(text.strip())))

    def action_choose(self, choice: str) -> None:
        self.dismiss(choice)


class GiveUp(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "confirm"), Binding("n", "close")]
    HINT = "`y` gives up  `n` goes on waiting"

    def __init__(self, host: str) -> None:
        text = f"The running task will count as failed on {host}, and the other hosts will go on. pbdebug closes its connection, and kills nothing on the host."
        super().__init__(Body(f"Give up on {host}?", _paragraph(text)))

    def action_confirm(self) -> None:
        self.dismiss(True)


class Definitions(Body):
    SCROLLS = False

    def __init__(self, origins: Sequence[Origin], host: str) -> None:
        super().__init__(f"Why {origins[0].name} on {host}", self._list)
        self._origins = origins

    def _list(self, width: int) -> list[Entry]:
        entries = []
        layers = [len(each.layer) for origin in self._origins for each in origin.definitions]
        column = min(max(layers, default=0), width // 3) + 2
        for origin in self._origins:
            indent = "  " * origin.depth
            uses = Span(indent + ("uses " if origin.depth else ""), "dim")
            missing = Span("" if origin.definitions else " is not defined", "bad")
            entries.append(Entry([uses, Span(origin.name, "title"), missing]))
            for each in origin.definitions:
                left = [
                    Span(indent + ("▶ wins " if each.wins else "       "), "good bold"),
                    Span(pad(each.layer, column), "" if each.wins else "dim"),
                    Span(brief(each.value), "bold" if each.wins else "dim"),
                ]
                where = Span(f"  {tail(each.where, width // 3 + 4)}", "accent")
                entries.append(Entry(spread(left, [where], width), each))
        return entries

    def selectable(self, index: int) -> bool:
        return self.entries[index].subject is not None

    def rebuild(self) -> None:
        super().rebuild()
        if self.subject is None:
            self.cursor = next((n for n, e in enumerate(self.entries) if e.subject), 0)

    def action_choose(self) -> None:
        if self.subject and self.subject.source:
            self.screen.dismiss(self.subject)


class Why(Dialog[Definition]):
    HINT = "The strongest is first. `Enter` shows the source, for `e` to edit  `Esc` closes"

    def __init__(self, origins: Sequence[Origin], host: str) -> None:
        super().__init__(Definitions(origins, host))
        self.add_class("wide")

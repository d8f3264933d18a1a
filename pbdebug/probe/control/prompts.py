"""Sends every question that Ansible would ask on its terminal to pbdebug instead."""

from __future__ import annotations

from typing import Any

from ansible import errors
from ansible.utils.display import Display

from ..context import run
from ..events import Message, Prompt
from ..faults import intended
from ..feature import Feature, Proceed
from ..hooks import stand_ins
from ..secrets import learning, values
from ..transport import link


def ask(text: str, private: bool) -> str:
    side = run.settings["side"]
    channel = link.dial({"t": "ask", "side": side, "text": values.text(text), "private": private})
    reply = channel.receive()
    channel.close()
    if reply is None or reply["t"] != "answer":
        raise KeyboardInterrupt
    if reply["answer"] is None:
        raise intended(EOFError("EOF when reading a line"))
    if private:
        learning.learn(reply["answer"], password=True)
    return str(reply["answer"])


def _pause(prompt: Prompt) -> bytes:
    if prompt.timed or not run.settings["terminal"]:
        raise intended(errors.AnsiblePromptNoninteractive("stdin is not interactive"))
    try:
        return ask(prompt.text, prompt.private).encode("utf-8", "surrogateescape")
    except (KeyboardInterrupt, EOFError):
        raise intended(errors.AnsibleError("user requested abort!")) from None


class Prompts(Feature):
    def __init__(self) -> None:
        self._printed: list[str] | None = None

    def around_prompt(self, prompt: Prompt, proceed: Proceed) -> Any:
        if prompt.kind == "pause" and not run.settings["passive"]:
            return _pause(prompt)
        if (prompt.kind == "password" and run.settings["tty"]) or (
            prompt.kind == "input" and run.settings["terminal"]
        ):
            before = "".join(self._printed or ())
            self._printed = None if self._printed is None else []
            return ask(before + prompt.text, prompt.private)
        answer = proceed()
        if prompt.private:
            learning.learn(answer, password=True)
        return answer

    def around_action(self, action: Any, proceed: Proceed) -> Any:
        """In 2.14 `pause` reads the terminal itself, so ask first and put the answer in its result."""
        _skip_stackwalk = True
        task = action._task
        if hasattr(Display, "prompt_until") or not run.settings["terminal"]:
            return proceed()
        if task.action.rpartition(".")[2] != "pause" or {"seconds", "minutes"} & set(task.args):
            return proceed()
        private = str(task.args.get("echo", True)).lower() in ("false", "no")
        text = f"{task.args.get('prompt', 'Press enter to continue')}:"
        answer = _pause(Prompt("pause", text, private)).decode("utf-8", "surrogateescape")
        with stand_ins.no_terminal(action._connection):
            return {**proceed(), "user_input": answer}

    def around_built_in_debugger(self, debugger: Any, proceed: Proceed) -> Any:
        """Nobody sees Ansible's output, so what its debugger prints goes into its next prompt."""
        if not run.settings["passive"] and not run.settings["terminal"]:
            text = "Ansible's own debugger has stopped at a task, for `strategy: debug` or `debugger:`. With no terminal to read from, it ends the play."
            link.send({"t": "notice", "text": text})
        self._printed = []
        try:
            return proceed()
        finally:
            self._printed = None

    def around_display(self, message: Message, proceed: Proceed) -> Any:
        if self._printed is not None:
            self._printed.append(message.text + "\n")
        return proceed()

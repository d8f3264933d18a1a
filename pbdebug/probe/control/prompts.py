"""Sends every question that Ansible would ask on its terminal to pbdebug instead."""

from __future__ import annotations

import os
from typing import Any

from ansible import errors
from ansible.utils.display import Display

from ..patching import hook, intended, replaced
from ..secrets import learning, values
from ..transport import link


def ask(text: str, private: bool) -> str:
    side = link.settings["side"]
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


@hook("getpass:getpass", "prompts")
def _getpass(original: Any, prompt: str = "Password: ", stream: Any = None) -> str:
    if link.settings["tty"]:
        return ask(prompt, private=True)
    answer: str = original(prompt, stream)  # from standard input
    learning.learn(answer, password=True)
    return answer


@hook("builtins:input", "prompts")
def _input(original: Any, prompt: str = "") -> str:
    return ask(prompt, private=False) if link.settings["terminal"] else str(original(prompt))


@hook("ansible.utils.display:Display.do_var_prompt", "prompts")
def _vars_prompt(original: Any, display: Any, name: str, private: bool = True, *args: Any) -> Any:
    answer = original(display, name, private, *args)
    if private:
        learning.learn(answer, password=True)
        learning.password_names.add(str(name))
    return answer


@hook("ansible.utils.display:Display.prompt_until", "prompts", optional=True)
def _pause(
    original: Any, display: Any, msg: str, private: bool = False, seconds: Any = None, **more: Any
) -> bytes:
    if link.settings["passive"]:
        typed: bytes = original(display, msg, private=private, seconds=seconds, **more)
        learning.learn(typed if private else None, password=True)
        return typed
    if seconds is not None or not link.settings["terminal"]:
        raise intended(errors.AnsiblePromptNoninteractive("stdin is not interactive"))
    try:
        return ask(msg, private).encode("utf-8", "surrogateescape")
    except (KeyboardInterrupt, EOFError):
        raise intended(errors.AnsibleError("user requested abort!")) from None


def answer_old_pause(action: Any) -> None:
    """In 2.14 `pause` reads the terminal itself, so ask first and put the answer in its result."""
    task = action._task
    if hasattr(Display, "prompt_until") or not link.settings["terminal"]:
        return
    if task.action.rpartition(".")[2] != "pause" or {"seconds", "minutes"} & set(task.args):
        return
    run = action.run

    def run_with_answer(*args: Any, **kwargs: Any) -> Any:
        private = str(task.args.get("echo", True)).lower() in ("false", "no")
        try:
            answer = ask(f"{task.args.get('prompt', 'Press enter to continue')}:", private)
        except (KeyboardInterrupt, EOFError):
            raise errors.AnsibleError("user requested abort!") from None
        with open(os.devnull) as nothing, replaced(Display, "warning", lambda *_, **__: None):
            action._connection._new_stdin = nothing
            return {**run(*args, **kwargs), "user_input": answer}

    action.run = run_with_answer


@hook("ansible.plugins.strategy:Debugger.cmdloop", "prompts", optional=True)
def _built_in_debugger(original: Any, debugger: Any) -> None:
    """It would wait on a terminal that nobody sees. pbdebug pauses on failures itself."""
    if link.settings["passive"]:
        original(debugger)
        return
    debugger.next_action.result = debugger.next_action.CONTINUE

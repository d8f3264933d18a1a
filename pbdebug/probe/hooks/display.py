"""Hooks on what Ansible prints, and on what it asks."""

from __future__ import annotations

from typing import Any

from ..context import looking
from ..dispatch import tell
from ..events import Message, Prompt
from .patching import hook

_DISPLAY = "ansible.utils.display:Display"
_ASKS = "Ask in pbdebug"


@hook(_DISPLAY + ".display", "masking", "Mask and record Ansible's output")
def _display(original: Any, display: Any, msg: Any, *args: Any, **kwargs: Any) -> Any:
    if looking.active:
        return None
    if not isinstance(msg, str):
        return original(display, msg, *args, **kwargs)
    message = Message(display, msg, args, kwargs)
    return tell.around_display(message, lambda: original(display, message.text, *args, **kwargs))


@hook(_DISPLAY + ".warning", "masking", "Mask a message before its lines are folded")
@hook(_DISPLAY + ".error", "masking", "Mask a message before its lines are folded")
def _warning(original: Any, display: Any, msg: Any, *args: Any, **kwargs: Any) -> Any:
    if looking.active:
        return None
    if isinstance(msg, str):
        tell.warning_made(message := Message(display, msg, args, kwargs))
        msg = message.text
    elif isinstance(msg, BaseException):
        tell.error_shown(msg)
    return original(display, msg, *args, **kwargs)


@hook("getpass:getpass", "prompts", _ASKS)
def _getpass(original: Any, prompt: str = "Password: ", stream: Any = None) -> Any:
    return tell.around_prompt(Prompt("password", prompt, True), lambda: original(prompt, stream))


@hook("builtins:input", "prompts", _ASKS)
def _input(original: Any, prompt: str = "") -> Any:
    return tell.around_prompt(Prompt("input", prompt, False), lambda: original(prompt))


@hook(_DISPLAY + ".prompt_until", "prompts", _ASKS, optional=True)
def _pause(
    original: Any, display: Any, msg: str, private: bool = False, seconds: Any = None, **more: Any
) -> Any:
    return tell.around_prompt(
        Prompt("pause", msg, private, seconds is not None),
        lambda: original(display, msg, private=private, seconds=seconds, **more),
    )


@hook(_DISPLAY + ".do_var_prompt", "prompts", "Learn a private answer as a secret")
def _vars_prompt(original: Any, display: Any, name: str, private: bool = True, *args: Any) -> Any:
    answer = original(display, name, private, *args)
    if private:
        tell.private_answer_given(str(name), answer)
    return answer


@hook(
    "ansible.plugins.strategy:Debugger.cmdloop",
    "prompts",
    "Pause in place of Ansible's own debugger",
    optional=True,
)
def _built_in_debugger(original: Any, debugger: Any) -> None:
    tell.around_built_in_debugger(debugger, lambda: original(debugger))

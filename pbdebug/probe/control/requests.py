"""Answers what pbdebug asks while the play is held, or between tasks."""

from __future__ import annotations

from typing import Any, Callable

from ..channel import Sink
from ..context import run
from ..protocol import Go, Order, Reply, RequestName, encode
from ..secrets import values
from ..transport import link
from . import evaluation, overrides, precedence, reloading, running, side_tasks
from .pause import Pause

#: A handler returns the reply's value, or raises `Refusal`.
_HANDLERS: dict[RequestName, Callable[..., Any]] = {
    "adhoc": side_tasks.adhoc,
    "arguments": evaluation.arguments,
    "check": evaluation.check,
    "evaluate": evaluation.evaluate,
    "explain": evaluation.explain,
    "find_host": evaluation.find_host,
    "give_up": running.give_up,
    "look": running.look,
    "mask": evaluation.mask,
    "preview": side_tasks.preview,
    "reload": reloading.reload,
    "render": side_tasks.render,
    "rerun": side_tasks.rerun,
    "set_argument": overrides.set_argument,
    "set_variable": overrides.set_variable,
    "skip": overrides.skip,
    "task_file": reloading.task_file,
    "variables": evaluation.variables,
    "why": precedence.why,
}


def _serve(message: Order, channel: Sink) -> None:
    if message["t"] == "stop":
        run.stopping = True
    elif message["t"] == "request":
        reply: Reply = {"t": "reply", "id": message["id"], "value": None, "error": None}
        try:
            reply["value"] = _HANDLERS[message["name"]](**message["arguments"])
        except Exception as error:
            reply["error"] = values.text(" ".join(str(error).split()) or type(error).__name__)
        link.before_sending()
        channel.send(encode(reply))


def wait(channel: Sink) -> Go | None:
    """Answer requests until told to go on. None means stop."""
    while not run.stopping:
        message = channel.receive()
        if message is None:
            run.stopping = True
        elif message["t"] == "go":
            return message
        else:
            _serve(message, channel)
    return None


def poll() -> None:
    """Answer what has come while tasks run."""
    if run.settings["passive"]:
        return
    while message := link.channel.receive(wait=False):
        _serve(message, link.channel)
        run[Pause].variables = {}  # the next result may change them
    run.stopping = run.stopping or link.channel.closed

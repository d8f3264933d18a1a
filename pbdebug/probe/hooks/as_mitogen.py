"""Mitogen with nothing on the other end: its real code builds and pickles every call."""

from __future__ import annotations

import contextlib
import functools
import os
import types
from collections.abc import Iterator
from typing import Any

import ansible_mitogen.mixins
import ansible_mitogen.planner
import ansible_mitogen.process
import ansible_mitogen.strategy
import ansible_mitogen.target
import mitogen.core
import mitogen.parent
import mitogen.select

from .patching import replaced, stand_in

MIXINS = (ansible_mitogen.mixins.ActionModuleMixin,)
_HOME = "~"


def handles(name: str) -> bool:
    return name in ansible_mitogen.strategy.REDIRECTED_CONNECTION_PLUGINS


class _Reply:
    """Stands for a receiver and for the message that it yields."""

    def __init__(self, value: Any = None) -> None:
        self.value, self.receiver = value, self

    def get(self, *_: Any, **__: Any) -> _Reply:
        return self

    def unpickle(self, *_: Any, **__: Any) -> Any:
        return self.value

    def to_sender(self) -> Any:
        return mitogen.core.Sender(_Context(), 0)

    def __enter__(self) -> _Reply:
        return self

    def __exit__(self, *_: Any) -> None:
        pass


class _Select(list):  # type: ignore[type-arg]
    @staticmethod
    def all(receivers: Any) -> list[Any]:
        return list(receivers)


class _Context(mitogen.parent.Context):  # type: ignore[misc]
    answer: Any = None
    local = False

    def __init__(self) -> None:
        super().__init__(None, 1, "target")

    def send(self, message: Any) -> None:
        pass

    def send_async(self, message: Any, persist: bool = False) -> _Reply:
        return _Reply(_Context.answer)

    def call_service_async(self, service: Any, method: str, **kwargs: Any) -> Any:
        _Context.answer = None
        if method == "get":
            _Context.local = kwargs["stack"][0]["method"] == "local"
            child = {
                "home_dir": _HOME,
                "good_temp_dir": _HOME + "/.ansible/tmp",
                "fork_context": None,
            }
            _Context.answer = {
                "context": _Context(),
                "via": _Context(),
                "init_child_result": child,
                "msg": None,
            }
        elif method == "scan":
            _Context.answer = {"builtin": [], "custom": []}
        return super().call_service_async(service, method, **kwargs)

    def shutdown(self, wait: bool = False) -> None:
        pass


def _async_dir() -> str:
    environment = os.environ if _Context.local else {}
    with replaced(os, "environ", environment), replaced(os.path, "expanduser", lambda path: path):
        return str(ansible_mitogen.target._get_async_dir())


_ANSWERS: dict[str, Any] = {
    "run_module": lambda *_: {"rc": 0, "stdout": "{}", "stderr": ""},
    "exec_command": lambda *_: (0, b"", b""),
    "spawn_isolated_child": lambda *_: _Context(),
    "_get_async_dir": _async_dir,
    "expanduser": lambda path: path,
    "getpwnam": lambda *_: types.SimpleNamespace(pw_uid=0, pw_gid=0),
}


@stand_in(
    "ansible_mitogen.process:get_worker_model",
    "Give Mitogen a host that only answers, while predicting it",
)
@contextlib.contextmanager
def engine() -> Iterator[None]:
    context = _Context()
    binding = types.SimpleNamespace(
        get_service_context=lambda: context,
        get_child_service_context=lambda: context,
        close=lambda: None,
    )
    model = types.SimpleNamespace(get_binding=lambda _: binding)
    make_msg = mitogen.parent.CallChain.make_msg

    def make_and_answer(chain: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        _Context.answer = _ANSWERS.get(function.__name__, lambda *_: None)(*args)
        return make_msg(chain, function, *args, **kwargs)

    # The controller's half of a fetch would write the file. The name stays, as it is pickled.
    no_fetch = functools.wraps(ansible_mitogen.target.transfer_file)(_nothing)
    wrappers = ansible_mitogen.strategy.AnsibleWrappers()
    with contextlib.ExitStack() as stack:
        for owner, name, value in (
            (ansible_mitogen.process, "get_worker_model", lambda: model),
            (ansible_mitogen.process.MuxProcess, "cls_original_env", dict(os.environ)),
            (ansible_mitogen.target, "transfer_file", no_fetch),
            (mitogen.parent.CallChain, "make_msg", make_and_answer),
            # Listing the collections makes a temporary folder.
            (ansible_mitogen.planner, "_load_collections", _nothing),
            (mitogen.core, "Receiver", _Reply),
            (mitogen.select, "Select", _Select),
        ):
            stack.enter_context(replaced(owner, name, value))
        wrappers._install_wrappers()
        stack.callback(wrappers._remove_wrappers)
        yield


def _nothing(*_: Any, **__: Any) -> None:
    pass


def disconnect(within: list[str], connection: Any, stack: contextlib.ExitStack) -> None:
    """Nothing to do: `engine` has replaced all that a connection would talk to."""

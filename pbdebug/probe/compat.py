"""Differences between ansible-core versions that several features meet, found by feature and not by number."""

from __future__ import annotations

import inspect
import selectors
import sys
from typing import Any, Callable

from ansible import template
from ansible.template import Templar
from jinja2 import Undefined

TAGGED = hasattr(template, "trust_as_template")  # 2.19 rewrote templating around data tags
_VAULT_CLASSES = ("AnsibleVaultEncryptedUnicode", "EncryptedString")
NEW_RENDERERS = (
    "ansible._internal._templating._engine:TemplateEngine.template",
    "ansible._internal._templating._engine:TemplateEngine.evaluate_expression",
)
OLD_RENDERERS = ("ansible.template:Templar.template", "ansible.template:Templar.do_template")
FINAL_CALLBACKS = (
    "v2_runner_on_ok",
    "v2_runner_on_failed",
    "v2_runner_on_skipped",
    "v2_runner_on_unreachable",
)


def trust(value: Any) -> Any:
    """Let the user's own text be templated, as if it stood in a playbook."""
    if isinstance(value, dict):
        return {key: trust(item) for key, item in value.items()}
    if isinstance(value, list):
        return [trust(item) for item in value]
    return template.trust_as_template(value) if TAGGED and isinstance(value, str) else value


def is_trusted(text: str) -> bool:
    """Whether Ansible would render the Jinja in it."""
    return (
        bool(template.is_trusted_as_template(text)) if TAGGED else not hasattr(text, "__UNSAFE__")
    )


def untrusted(value: Any) -> Any:
    """Text from a host is never a template. From 2.19 that goes without saying."""
    from ansible.utils.unsafe_proxy import wrap_var

    return value if TAGGED else wrap_var(value)


def render(loader: Any, variables: Any, value: Any) -> Any:
    return Templar(loader=loader, variables=variables).template(value)


def evaluate(loader: Any, variables: Any, expression: str) -> Any:
    if TAGGED:
        return Templar(loader=loader, variables=variables).evaluate_expression(trust(expression))
    # The old engine turns every result into text, so take the object on its way out.
    caught: list[Any] = []

    def catch(value: Any) -> str:
        repr(value)  # raises for Ansible's undefined values, at any depth
        caught.append(value)
        return str(value) if isinstance(value, Undefined) else ""

    render(loader, {**variables, "_pbdebug": catch}, "{{ _pbdebug((" + expression + ")) }}")
    return caught[0]


def is_undefined(error: BaseException | None) -> bool:
    while error is not None and "Undefined" not in type(error).__name__:
        error = error.__cause__ or error.__context__
    return error is not None


def position(value: Any) -> tuple[str, int] | None:
    """Where a value was written. Booleans never know; nor, before 2.19, do numbers."""
    if TAGGED:
        from ansible._internal._datatag._tags import Origin

        origin = Origin.get_tag(value)
        return (
            (origin.path, origin.line_num) if origin and origin.path and origin.line_num else None
        )
    path, line, _ = getattr(value, "ansible_pos", (None, 0, 0))
    return (str(path), line) if path and line and not str(path).startswith("<") else None


def ciphertext(value: Any) -> str | None:
    """The encrypted text of an inline vault value, without decrypting it."""
    return str(value._ciphertext) if type(value).__name__ in _VAULT_CLASSES else None


def event_text(value: Any) -> str | None:
    """From 2.19, warnings and errors in results are objects that hold a chain of messages."""
    event = getattr(value, "event", None) if type(value).__name__.endswith("Summary") else None
    parts = []
    while event is not None:
        parts.append(str(event.msg))
        event = event.chain.event if event.chain else None
    return " ".join(parts) or None


def error_chain(value: Any) -> list[tuple[str, str]]:
    """From 2.19, each message of an error, or of one in a result, with the place that Ansible prints for it."""
    found, event = [], getattr(value, "event", None)
    if TAGGED and isinstance(value, BaseException):
        from ansible._internal._errors._error_factory import ControllerEventFactory

        event = ControllerEventFactory.from_exception(value, False)
    pending = [event] if event else []
    while pending:
        event = pending.pop()
        first = str(event.formatted_source_context or "").partition("\n")[0]
        place = first.removeprefix("Origin: ") if first.startswith("Origin: ") else ""
        found.append((" ".join(filter(None, (event.msg, event.help_text))), place))
        pending += [event.chain.event] if event.chain and event.chain.follow else []
        pending += reversed(event.events or ())
    return found


def load_file(loader: Any, path: str) -> Any:
    """Parse a playbook file afresh."""
    loader._FILE_CACHE.pop(path, None)
    return loader.load_from_file(path, **({"trusted_as_template": True} if TAGGED else {}))


def variables_for(strategy: Any, play: Any, host: Any, task: Any, delegated: bool = False) -> Any:
    manager = strategy._variable_manager
    extra = {}
    if not delegated and "include_delegate_to" in inspect.signature(manager.get_vars).parameters:
        extra["include_delegate_to"] = False  # it would evaluate the task's loop
    found = manager.get_vars(
        play=play,
        host=host,
        task=task,
        _hosts=strategy._hosts_cache,
        _hosts_all=strategy._hosts_cache_all,
        **extra,
    )
    strategy.add_tqm_variables(found, play=play)
    return found


def _task_context() -> Any:
    from ansible._internal._task import TaskContext

    return TaskContext.current()


def executor_variables(executor: Any) -> Any:
    """The variables of the task or loop item that a worker is on."""
    return executor._job_vars if hasattr(executor, "_job_vars") else _task_context().task_vars


def as_dict(result: Any) -> dict[str, Any]:
    """What an executor returned: a dict, or from 2.21 a UnifiedTaskResult."""
    if isinstance(result, dict):
        return result
    return {**result.as_result_dict(), "_ansible_no_log": result.no_log}


def reuse(result: Any) -> Any:
    """Make an earlier run's result stand as that of the current loop item."""
    if not isinstance(result, dict):
        _task_context()._record_result(result)
    return result


def outcome(result: Any) -> str:
    """The status of one executor result."""
    read = result.get if isinstance(result, dict) else lambda key: getattr(result, key)
    return next((key for key in ("unreachable", "failed", "skipped", "changed") if read(key)), "ok")


class Result:
    """A task's result on one host, as the strategy holds it."""

    def __init__(self, raw: Any) -> None:
        self.raw = raw
        self.host = raw.host if hasattr(raw, "host") else raw._host
        self.task = raw.task if hasattr(raw, "task") else raw._task
        self.identity: tuple[str, str] = (self.host.name, self.task._uuid)
        self._unified = getattr(raw, "utr", None)

    @property
    def data(self) -> Any:
        if self._unified is not None:
            return self._unified
        return self.raw._return_data if hasattr(self.raw, "_return_data") else self.raw._result

    @property
    def outcome(self) -> str:
        if self._unified is not None:
            return "failed" if self._unified.failed else outcome(self._unified)
        names = ("failed", "unreachable", "skipped", "changed")
        return next((name for name in names if getattr(self.raw, "is_" + name)()), "ok")

    @property
    def ignored(self) -> bool:
        holder = self.task if self._unified is None else self._unified
        return bool(holder.ignore_errors if self.outcome == "failed" else holder.ignore_unreachable)

    def ignore(self) -> None:
        for holder in filter(None, (self.task, self._unified)):
            holder.ignore_errors = holder.ignore_unreachable = True

    def included_files(self) -> list[str]:
        """What `include_vars` has read, in any of its loop items."""
        results = [self.data, *(result for _, result in self.items())]
        listed = (as_dict(each).get("ansible_included_var_files") or () for each in results)
        return [str(path) for paths in listed for path in paths]

    def items(self) -> list[tuple[Any, Any]]:
        """Each loop item with its result."""
        if self._unified is not None:
            return [(each.loop_item, each) for each in self._unified.loop_results or ()]
        results = self.data.get("results") or ()
        looped = [each for each in results if isinstance(each, dict) and "ansible_loop_var" in each]
        return [(each.get(each["ansible_loop_var"]), each) for each in looped]


def registered(task: Any) -> list[str]:
    """From 2.21 a task can register several names, and one is stored as a mapping too."""
    names = task.register if isinstance(task.register, dict) else [task.register]
    return [str(name) for name in names if isinstance(name, str)]


def will_be_rescued(iterator: Any, host: Any) -> bool:
    state = iterator.host_states.get(host.name)
    return state is not None and bool(iterator.is_any_block_rescuing(state))


def fact_cache(manager: Any) -> tuple[Any, str]:
    """The object and attribute that hold the fact cache's plugin."""
    return (manager, "_fact_cache") if TAGGED else (manager._fact_cache, "_plugin")


def built_module(style: str, shebang: str | None) -> Any:
    """What `modify_module` returns, with no code in it."""
    from ansible.executor import module_common

    if hasattr(module_common, "_BuiltModule"):
        return module_common._BuiltModule(
            b_module_data=b"#", module_style=style, shebang=shebang, serialization_profile="legacy"
        )
    return b"#", style, shebang


def style_and_shebang(configured: Any) -> tuple[str, str | None]:
    """Read what `_configure_module` returned."""
    if len(configured) == 2:
        return configured[0].module_style, configured[0].shebang
    return configured[0], configured[1]


def may_be_template(text: str, kwargs: dict[str, Any]) -> bool:
    """For a call of Ansible's `template`. A .j2 file can choose other delimiters than braces."""
    if "{" in text or kwargs.get("convert_bare") or text.startswith("#jinja2:"):
        return True
    chosen = getattr(kwargs.get("options"), "overrides", None)
    return chosen is not None and (
        (chosen.variable_start_string, chosen.block_start_string) != ("{{", "{%")
    )


def wraps_condition(text: str) -> bool:
    """Up to 2.18, Ansible puts a condition into a template of its own."""
    return text.startswith("{% if ") and text.endswith("%} True {% else %} False {% endif %}")


def raw_variable(variables: Any, name: str) -> Any:
    """Not rendered: from 2.19, reading from a mapping can render. None if it is not defined."""
    for each in getattr(variables, "maps", None) or [variables]:
        if name in each:
            value: Any = dict.get(each, name) if isinstance(each, dict) else each[name]
            return value.value if type(value).__name__ == "_LazyValue" else value
    return None


def template_file(variables: Any) -> str:
    """The .j2 file that these variables were put together for, or ""."""
    return str(raw_variable(variables, "template_fullpath") or "")


def added_host(given: Any) -> tuple[str, Any, list[str]]:
    """The name, variables and groups in what `add_dynamic_host` is given."""
    if isinstance(given, dict):
        return str(given.get("host_name")), given.get("host_vars"), given.get("groups") or []
    return given.host_name, given.host_vars, given.parent_group_names or []


def added_groups(host: Any, given: Any) -> tuple[str, list[str]]:
    """The host and groups in what `add_dynamic_group` is given."""
    if isinstance(given, dict):
        return host.name, [given["add_group"], *given.get("parent_groups", ())]
    return str(host), [given.group_name, *(given.parent_group_names or ())]


def is_alive(worker: Any) -> bool:
    try:
        return bool(worker and worker.is_alive())
    except ValueError:  # closed already
        return False


def serve_workers(strategy: Any) -> None:
    """From 2.21, a worker may be waiting for the strategy's own thread to answer it."""
    getattr(strategy, "_process_rpc_queue", lambda: None)()


def wait_for_a_worker(
    strategy: Any, nap: float, meanwhile: Callable[[], None], most: int = 0
) -> None:
    """Until one of the first `most` is free, or any. Ansible's own loop sees to the rest."""
    workers = strategy._workers[: most or None]
    while all(map(is_alive, workers)):
        serve_workers(strategy)
        meanwhile()
        with selectors.DefaultSelector() as exits:
            for worker in workers:
                exits.register(worker.sentinel, selectors.EVENT_READ)
            if exits.select(nap):
                return


def take_over(manager: Any) -> None:
    """In a fork of the main process: hear from its own workers, and leave the parent's way of that alone."""
    manager._final_q = type(manager._final_q)()
    # From 2.21, a thread of the parent's serves the workers.
    if host := sys.modules.get("ansible._internal._rpc_host"):
        host._server_ready.clear()  # or starting would not wait for the new thread
        host.LocalManager._shared_instance = None
        host.LocalManager.shared_instance()


def action_templar(executor_templar: Any) -> Any:
    return Templar._from_template_engine(executor_templar) if TAGGED else executor_templar


def flush(queue: Any) -> None:
    """Before a worker's hard exit. In 2.14 the result queue is written by a thread."""
    if hasattr(queue, "join_thread"):
        queue.close()
        queue.join_thread()


def repeat_side_effect(action: Any, method: str, args: list[Any], kwargs: dict[str, Any]) -> None:
    """Call again what an action of 2.21 or later called. A variable's layer is given by name."""
    if method not in ("add_host", "add_group", "register_host_variables") or not hasattr(
        action, method
    ):
        return
    if method == "register_host_variables":
        from ansible._internal._task import VariableLayer

        given = dict(zip(("variables", "layer"), args), **kwargs)
        args, kwargs = [], {k: VariableLayer[v] if k == "layer" else v for k, v in given.items()}
    getattr(action, method)(*args, **kwargs)


def copy_task(task: Any) -> Any:
    """A copy that can be changed, under the same blocks."""
    copy = task.copy(exclude_parent=True, exclude_tasks=True)
    copy._parent = task._parent
    return copy

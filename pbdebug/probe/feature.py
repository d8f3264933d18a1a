"""Everything that a feature can hear of. It overrides the events that it needs.

Features are told in the order of `features.py`. An `around_` event is given `proceed`, which calls
the later features and then Ansible, so the first feature is the outermost. Not calling `proceed`
keeps Ansible from doing the thing.

An error in a feature never reaches the play, unless it is marked with `faults.intended`.
"""

from __future__ import annotations

from typing import Any, Callable

from .compat import Result
from .context import ItemContext, QueuedTask, TaskContext
from .events import (
    EngineCall,
    Merge,
    Message,
    ModuleSource,
    PluginCall,
    Prompt,
    Read,
    Rendering,
    Write,
)
from .terms import Clear

Proceed = Callable[[], Any]


class Feature:
    #: Whether the play cannot be paused without it, so that a fault in it stops the play.
    vital = False
    #: Whether it keeps secrets masked. A report of its fault says so.
    masks = False

    # The run, in the main process.

    def started(self) -> None:
        """The settings are known. Nothing is patched yet."""

    def patched(self) -> None: ...

    def fault_met(self, where: str, vital: bool) -> None:
        """A hook or a feature has raised an error of its own."""

    def around_run(self, executor: Any, proceed: Proceed) -> Any:
        return proceed()

    def playbook_loaded(self, playbook: Any) -> None: ...

    def play_began(self, play: Any) -> None:
        """For each batch, before Ansible picks its strategy."""

    def hosts_chosen(self, play: Any, inventory: Any) -> None: ...

    def batch_began(self, iterator: Any) -> None: ...

    def strategy_chosen(self, strategy: Any) -> None: ...

    def blocks_included(self, blocks: list[Any]) -> None:
        """Once for each include, however many hosts run it."""

    def around_includes(self, results: list[Result], proceed: Proceed) -> Any:
        """Ansible works out which files and roles these results include."""
        return proceed()

    def host_marked_failed(self) -> None: ...

    def tags_left_out(self, task: Any, only: Any, skip: Any) -> None: ...

    def stats_ready(self, stats: Any) -> None: ...

    # A task, in the main process.

    def step_reached(self, queued: QueuedTask) -> None:
        """The first host has come to a task."""

    def at_gate(self, queued: QueuedTask) -> None:
        """The step has been described, and no host has started it."""

    def waiting(self) -> None:
        """A good moment for slow work: pbdebug has been asked whether to go on."""

    def task_queued(self, queued: QueuedTask) -> None:
        """For each host, and again for a retry. Its `task` and `variables` may be changed."""

    def worker_starting(self) -> None:
        """A worker is free, and is about to fork."""

    def around_meta(self, queued: QueuedTask, proceed: Proceed) -> Any:
        """A meta task runs in the main process. Its `task` may be changed."""
        return proceed()

    def around_result(self, result: Result, proceed: Proceed) -> Any:
        """In the results thread. `proceed` passes the result to the strategy."""
        return proceed()

    def result_arrived(self) -> None: ...

    def around_processing(self, draining: bool, proceed: Proceed) -> Any:
        """The strategy looks at its results. It is `draining` if it has nothing else to do."""
        return proceed()

    def around_callback(self, name: str, result: Result, proceed: Proceed) -> Any:
        """Ansible's callbacks are told of a result, a loop item or an attempt."""
        return proceed()

    # A task, in its worker.

    def around_side_task(self, executor: Any, proceed: Proceed) -> Any:
        return proceed()

    def task_began(self, task: TaskContext) -> None: ...

    def loop_listed(self, task: TaskContext) -> None: ...

    def item_began(self, item: ItemContext) -> None: ...

    def around_item(self, item: ItemContext, proceed: Proceed) -> Any:
        return proceed()

    def item_ended(self, item: ItemContext) -> None:
        """Inside `around_item`, and with no side effects."""

    def task_ended(self, task: TaskContext, result: dict[str, Any]) -> None:
        """With no side effects."""

    def action_made(self, action: Any) -> None: ...

    def around_action(self, action: Any, proceed: Proceed) -> Any:
        return proceed()

    def side_effect_made(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """From 2.21, an action can change the inventory and variables past its result."""

    def source_found(self, path: str) -> None:
        """An action has looked for a file of the project, such as its `src`."""

    def module_arguments_ready(self, action: Any, module: str, arguments: dict[str, Any]) -> None:
        """The module is about to be sent. Its arguments may be changed."""

    def module_answered(self, returned: dict[str, Any]) -> None:
        """Its rc, stdout and stderr, not parsed yet. They may be changed."""

    def module_sending(self, module: ModuleSource) -> None: ...

    # Files, variables and templates, in any process.

    def file_loaded(self, path: str, data: Any, loader: Any) -> None: ...

    def data_parsed(self, data: Any) -> None: ...

    def task_loaded(self, task: Any) -> None: ...

    def role_loading(self, role: Any) -> None: ...

    def decrypted(self, plaintext: bytes, password: bytes) -> None: ...

    def secrets_registered(self, secrets: list[str]) -> None:
        """From 2.22, Ansible and its modules keep a list of their own."""

    def secrets_erased(self, tokens: dict[Clear, str]) -> None:
        """Text that is already recorded has turned out to be secret, and gets these tokens."""

    def variables_merged(self, merge: Merge) -> None: ...

    def variables_written(self, write: Write) -> None: ...

    def rendering_began(self, rendering: Rendering) -> None: ...

    def rendered(self, rendering: Rendering) -> None:
        """It has its `answer`."""

    def variable_read(self, read: Read) -> None:
        """At once, also for a variable that Ansible renders and the template then does not use."""

    def value_computed(self, inputs: list[Any], value: Any) -> None:
        """In a template, by a filter, a method, a lookup or a slice."""

    def variables_read(self, rendering: Rendering, reads: list[Read]) -> None:
        """An outermost rendering has ended, well or badly. `reads` has those of all inside it."""

    def around_lookup(self, call: PluginCall, proceed: Proceed) -> Any:
        return proceed()

    def around_random_filter(self, call: PluginCall, proceed: Proceed) -> Any:
        return proceed()

    # Output and prompts.

    def around_display(self, message: Message, proceed: Proceed) -> Any:
        return proceed()

    def warning_made(self, message: Message) -> None:
        """A warning or an error, before Ansible folds its lines."""

    def error_shown(self, error: BaseException) -> None:
        """From 2.19, Ansible prints an error with its chain and places."""

    def around_prompt(self, prompt: Prompt, proceed: Proceed) -> Any:
        return proceed()

    def private_answer_given(self, name: str, answer: Any) -> None:
        """To a `vars_prompt`."""

    def around_built_in_debugger(self, debugger: Any, proceed: Proceed) -> Any:
        return proceed()

    # Connections.

    def around_connection_settings(self, proceed: Proceed) -> Any:
        """Ansible renders settings such as the login and the passwords."""
        return proceed()

    def around_new_connection(
        self, executor: Any, variables: Any, templar: Any, proceed: Proceed
    ) -> Any:
        return proceed()

    def around_connection_options(
        self, executor: Any, variables: Any, templar: Any, proceed: Proceed
    ) -> Any:
        return proceed()

    def around_persistent_connection(self, proceed: Proceed) -> Any:
        """A network device is dialled before its action exists."""
        return proceed()

    def around_engine_call(self, call: EngineCall, proceed: Proceed) -> Any:
        return proceed()

    def around_discovery(self, proceed: Proceed) -> Any:
        """Ansible looks for a Python on the host."""
        return proceed()

    # Vanilla.

    def module_configured(self, configured: Any) -> None: ...

    def around_ssh(self, command: list[bytes], proceed: Proceed) -> Any:
        return proceed()

    def become_command_built(self, command: str, shell: Any) -> None: ...

    def command_started(self) -> None:
        """ssh has logged in, or become has succeeded."""

    # Mitogen.

    def multiplexer_starting(self) -> None: ...

    def around_mitogen_connect(self, connection: Any, stack: Any, proceed: Proceed) -> Any:
        return proceed()

    def mitogen_ssh_built(self, argv: list[str], hostname: str) -> None:
        """`argv` may be changed."""

    def mitogen_call_pickled(self, is_function: bool, objects: Any, size: int) -> None:
        """A call of a function on the host, or else of a service."""

    def mitogen_job_forked(self, child: Any) -> None: ...

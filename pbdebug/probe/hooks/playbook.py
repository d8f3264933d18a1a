"""Hooks on the run as a whole: its playbooks, plays, hosts, tags and includes."""

from __future__ import annotations

from typing import Any

from ..compat import Result
from ..context import run
from ..dispatch import tell
from .patching import hook

_EXECUTOR = "ansible.executor.playbook_executor:PlaybookExecutor"
_ITERATOR = "ansible.executor.play_iterator:PlayIterator"


class _Included(set[str]):
    """The ids of the blocks that the features have been told of."""


@hook(_EXECUTOR + ".run", "stepping", "Describe the run, and wait at its end", vital=True)
def _run(original: Any, executor: Any) -> Any:
    return tell.around_run(executor, lambda: original(executor))


@hook(_EXECUTOR + "._get_serialized_batches", "data flow", "Note the hosts that a play leaves out")
def _batches(original: Any, executor: Any, play: Any) -> Any:
    batches = original(executor, play)
    tell.hosts_chosen(play, executor._inventory)
    return batches


@hook(_ITERATOR + ".__init__", "stepping", "Number the tasks of a play", vital=True)
def _new_batch(original: Any, iterator: Any, *args: Any, **kwargs: Any) -> None:
    original(iterator, *args, **kwargs)
    run.iterator = iterator
    run[_Included].clear()
    tell.batch_began(iterator)


@hook(_ITERATOR + ".add_tasks", "stepping", "Number the tasks of an include")
def _add_tasks(original: Any, iterator: Any, host: Any, blocks: Any) -> Any:
    if new := [block for block in blocks if block._uuid not in run[_Included]]:
        run[_Included].update(block._uuid for block in new)
        tell.blocks_included(new)
    return original(iterator, host, blocks)


@hook(_ITERATOR + ".mark_host_failed", "stepping", "Report an included role that does not load")
def _mark_failed(original: Any, iterator: Any, host: Any) -> Any:
    tell.host_marked_failed()
    return original(iterator, host)


@hook(
    "ansible.playbook.included_file:IncludedFile.process_include_results",
    "data flow",
    "Record what the name of an included file or role reads",
)
def _includes(original: Any, results: Any, *args: Any, **kwargs: Any) -> Any:
    if not results:
        return original(results, *args, **kwargs)
    return tell.around_includes(
        list(map(Result, results)), lambda: original(results, *args, **kwargs)
    )


@hook(
    "ansible.playbook.taggable:Taggable.evaluate_tags",
    "data flow",
    "Note the tasks that tags leave out",
)
def _tags(original: Any, task: Any, only_tags: Any, skip_tags: Any, *args: Any, **more: Any) -> Any:
    runs = original(task, only_tags, skip_tags, *args, **more)
    if not runs:
        tell.tags_left_out(task, only_tags, skip_tags)
    return runs

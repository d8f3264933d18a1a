"""Where async jobs are written, and where they are looked for."""

from __future__ import annotations

import os
from typing import Any

from ...rows import Job
from ...secrets import values
from ...transport import link
from . import tracing
from .tracing import Trace


def job_id(answer: Any) -> Any:
    return answer.get("ansible_job_id") if isinstance(answer, dict) else None


def _account(trace: Trace) -> str:
    become = trace.connection.become
    return str(become.get_option("become_user") or "root") if become else ""


def note_look(trace: Trace, given: dict[str, Any]) -> None:
    module_args = given["module_args"]
    if given.get("wrap_async") or "_async_dir" in module_args:
        trace.async_dir = str(trace.connection._shell.get_option("async_dir"))
    if "_async_dir" in module_args:
        trace.looked[:] = [job for job in trace.looked if job.id != module_args.get("jid")]
        trace.looked.append(Job(module_args.get("jid"), module_args["_async_dir"], _account(trace)))
        trace.phase("polling")


def note_job(trace: Trace, given: dict[str, Any], answer: Any) -> None:
    if "_async_dir" in given["module_args"] and not trace.predicted:
        state = "finished" if answer.get("finished") or answer.get("erased") else "running"
        state = "missing" if "could not find job" in str(answer.get("msg")) else state
        trace.looked[-1] = trace.looked[-1]._replace(state=state)
    if not given.get("wrap_async"):
        return
    if trace.predicted:  # vanilla hands the configured folder to its wrapper, to be expanded there
        trace.started.append(Job("", trace.job_folder or trace.async_dir or "", _account(trace)))
    elif job := job_id(answer):
        folder = trace.job_folder or os.path.dirname(answer["results_file"])
        trace.started.append(Job(job, folder, _account(trace)))
        link.send(
            {"t": "job", **tracing.about(), "id": values.text(job), "folder": values.text(folder)}
        )

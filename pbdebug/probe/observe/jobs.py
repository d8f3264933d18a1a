"""Where async jobs are written, and where they are looked for."""

from __future__ import annotations

import os
from typing import Any

from .. import values
from ..link import link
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
        trace.looked[:] = [job for job in trace.looked if job[0] != module_args.get("jid")]
        trace.looked.append(
            [module_args.get("jid"), module_args["_async_dir"], _account(trace), None]
        )
        trace.phase("polling")


def note_job(trace: Trace, given: dict[str, Any], answer: Any) -> None:
    if "_async_dir" in given["module_args"] and not trace.predicted:
        state = "finished" if answer.get("finished") or answer.get("erased") else "running"
        trace.looked[-1][3] = "missing" if "could not find job" in str(answer.get("msg")) else state
    if not given.get("wrap_async"):
        return
    if trace.predicted:  # vanilla hands the configured folder to its wrapper, to be expanded there
        trace.started.append(["", trace.job_folder or trace.async_dir, _account(trace), None])
    elif job := job_id(answer):
        folder = trace.job_folder or os.path.dirname(answer["results_file"])
        trace.started.append([job, folder, _account(trace), None])
        link.send({"t": "job", **tracing.about, "job": values.described([job, folder])})

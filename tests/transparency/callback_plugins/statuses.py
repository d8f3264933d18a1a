"""Writes down each result, the same way with and without pbdebug."""

import json
import os

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "statuses"

    def _write(self, *row):
        with open(os.environ["STATUS_LOG"], "a") as log:
            log.write(json.dumps(row) + "\n")

    def _result(self, result, status):
        task, host = (
            getattr(result, name, None) or getattr(result, "_" + name) for name in ("task", "host")
        )
        self._write(task.name or task.action, host.name, status)

    def v2_runner_on_ok(self, result):
        self._result(result, "changed" if result.is_changed() else "ok")

    def v2_runner_on_failed(self, result, ignore_errors=False):
        self._result(result, "failed")

    def v2_runner_on_skipped(self, result):
        self._result(result, "skipped")

    def v2_runner_on_unreachable(self, result):
        self._result(result, "unreachable")

    def v2_playbook_on_stats(self, stats):
        self._write({host: stats.summarize(host) for host in stats.processed})

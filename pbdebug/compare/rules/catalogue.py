"""Every rule, with what it finds. docs/reference.md is made from this."""

from typing import NamedTuple


class Rule(NamedTuple):
    kind: str
    finds: str
    example: str


CATALOGUE = {
    "untemplated": Rule(
        "connection",
        "Jinja that reached ssh as raw text",
        "`ansible_user: \"{{ login }}\"` gives `ssh -l '{{ login }}'` under Mitogen 0.3.7",
    ),
    "wrong-delegate": Rule(
        "connection",
        "A delegate reached at a different host, port or user",
        "`delegate_to: db` logs in with web's user on one side",
    ),
    "delegate-differs": Rule(
        "connection",
        "The sides run the task on different hosts. It then counts as not compared.",
        "`delegate_to` reads a result that differs",
    ),
    "setting-differs": Rule(
        "connection",
        "Any other effective setting that differs",
        "Port 22 in one recording and 2222 in the next",
    ),
    "option-overridden": Rule(
        "connection",
        "An option from your ssh arguments or config that one side overrides or drops",
        "`-o StrictHostKeyChecking=accept-new` comes after Mitogen's own `yes`",
    ),
    "engine-defaults": Rule(
        "connection",
        "Note: options that each engine adds for itself",
        "`ServerAliveInterval` 0 and 30",
    ),
    "retries-ignored": Rule(
        "connection",
        "ssh retries, which Mitogen does not make. A note until vanilla needs one",
        "`ansible_ssh_retries: 2` on a link that drops once",
    ),
    "connect-timeout": Rule(
        "connection",
        "A timeout that fires under Mitogen alone, after the handshake",
        "Python takes 5 s to start, with `timeout = 4`",
    ),
    "connect-failed": Rule(
        "connection",
        "One side cannot connect, and no setting says why",
        "Mitogen's bootstrap is cut off by a login script",
    ),
    "become-crashed": Rule(
        "become",
        "An engine crashes on the become settings",
        "`become_method: ansible.builtin.sudo` under Mitogen 0.3.16",
    ),
    "become-skipped": Rule(
        "become",
        "One side runs without become. A note if the user stays the same",
        "`become_user: root` on a local connection as root",
    ),
    "become-split": Rule(
        "become", "An executable with arguments, taken as one word", "`become_exe: sudo su`"
    ),
    "become-differs": Rule(
        "become",
        "A different method, user, executable or password",
        "`ansible_become_user` is a template that one side leaves raw",
    ),
    "become-flags": Rule("become", "Flags that one side drops", "`become_flags: --login` with su"),
    "become-failed": Rule(
        "become", "Become fails on one side only", "sudoers allows `/bin/sh` but not Python"
    ),
    "interpreter-split": Rule(
        "interpreter",
        "An interpreter with arguments, taken as one path",
        "`/usr/bin/env TZ=UTC python3` on ansible-core 2.19",
    ),
    "interpreter-ignored": Rule(
        "interpreter",
        "One side discovers its own. A note while that one is unknown",
        "`ANSIBLE_PYTHON_INTERPRETER` under Mitogen 0.3.16",
    ),
    "interpreter-differs": Rule(
        "interpreter",
        "A different Python. A note for two names of one, or for each Ansible's own",
        "Mitogen keeps the first delegate's for the whole loop",
    ),
    "interpreter-needed": Rule(
        "interpreter",
        "Mitogen needs Python where vanilla does not",
        "`raw` on a host with no Python",
    ),
    "refused-type": Rule(
        "payload",
        "A class that Mitogen's target will not unpickle, even if the task stays green",
        "`environment: {DAY: 2024-01-02}`",
    ),
    "unsendable-value": Rule(
        "payload",
        "A value that fails on the controller, in `cast` or JSON",
        "An inline `!vault` string as a module argument on 2.18",
    ),
    "async-mismatch": Rule(
        "async",
        "A job looked for where it was not written, on either side: HOME, become, `ansible_async_dir` or delegation",
        "`become: true` on the start but not on `async_status`",
    ),
    "state-differs": Rule(
        "target",
        "State of the process that differs. A note if the task does not depend on it",
        "A group added in mid-play",
    ),
    "module-differs": Rule(
        "target",
        "A module that loads, or answers in check mode, differently",
        "`stat` after a task has removed `remote_tmp`",
    ),
    "mitogen-failure": Rule(
        "target",
        "A failure under Mitogen whose cause shows from that side alone",
        "An apostrophe in `~/.pam_environment`",
    ),
    "interpreter-died": Rule(
        "target",
        "Mitogen's interpreter ends while it runs a task",
        "A module that calls `os._exit`",
    ),
    "left-behind": Rule(
        "target",
        "In a trial, a path or a process that the runs leave differently",
        "A file that a script writes under one engine only",
    ),
    "engine-crashed": Rule(
        "target", "Mitogen's code crashes on the controller", "Mitogen 0.3.48 on ansible-core 2.21"
    ),
    "runner-differs": Rule(
        "target",
        "A Python module that Mitogen's planner takes for a bare script",
        "`import ansible.module_utils.basic as basic`",
    ),
    "module-utils-missed": Rule(
        "target",
        "A file that the module needs and Mitogen's scan misses",
        "A relative import in your own package",
    ),
    "account-in-use": Rule(
        "target",
        "An account removed while Mitogen still runs as it",
        "`user: state=absent` after `become_user`",
    ),
    "start-up-setting": Rule(
        "target",
        "Note: a setting that only a new interpreter reads",
        "`PYTHONPATH` in a task's `environment`",
    ),
    "status-differs": Rule(
        "result", "A different status", "ok under vanilla, failed under Mitogen"
    ),
    "value-differs": Rule(
        "result",
        "Different values or facts, as a structured diff",
        "`pwd` prints Mitogen's temporary folder",
    ),
    "failure-differs": Rule(
        "result", "Note: both fail, with different messages", "An async job's timeout message"
    ),
    "warnings-differ": Rule(
        "result",
        "Note: a result's warnings differ",
        "Mitogen 0.3.16 repeats an earlier module's warning",
    ),
    "session-environment": Rule(
        "result", "Note: what a login shell or terminal sets", "`TERM` in `ansible_env`"
    ),
    "result-shape": Rule(
        "result",
        "Note: a key that only one version of ansible-core returns",
        "A new fact after an upgrade",
    ),
    "applied-first": Rule(
        "result",
        "Note: in twin mode, vanilla had made the change",
        "`copy` is changed, then ok, and notifies once",
    ),
    "not-the-engine": Rule(
        "result",
        "Note: in twin mode, a task that uses no connection differs",
        "`debug` of a `random` number",
    ),
    "new-warning": Rule(
        "result",
        "Note: a warning or deprecation that only the second recording has",
        "A deprecation after an upgrade",
    ),
    "content-differs": Rule(
        "result",
        "Other content for a file, under `--check` too",
        'A template writes `1024` where it wrote `"1024"`',
    ),
    "call-differs": Rule(
        "result",
        "In a replay, a module call that has changed",
        "A variable in its arguments has another value",
    ),
    "call-new": Rule(
        "flow", "In a replay, a call that the recording lacks", "A `when` has become true"
    ),
    "one-sided": Rule(
        "flow", "A task or handler that ran on one side", "A task added since yesterday's recording"
    ),
}

"""How each side reaches the host."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from pbdebug.compare import ssh
from pbdebug.compare.rules.base import (
    EVERYTHING,
    FAILURE,
    LIKELY,
    SHOWN,
    UNKNOWN,
    Hit,
    Pair,
    hit,
    is_jinja,
    short_name,
    vanilla_for_this_play,
)
from pbdebug.model import Connection, Step
from pbdebug.probe.terms import IN_THE_AGENT

SSH_ARGS = ("ansible_ssh_common_args", "ansible_ssh_extra_args", "ansible_ssh_args")


class Setting(NamedTuple):
    field: str
    variables: tuple[str, ...]
    templated_since: str  # the Mitogen release


#: The options that decide where a task runs, and as whom.
CORE = {
    "hostname": Setting("host", ("ansible_ssh_host", "ansible_host"), "0.3.17"),
    "port": Setting("port", ("ansible_ssh_port", "ansible_port"), "0.3.13"),
    "user": Setting("user", ("ansible_ssh_user", "ansible_user"), "0.3.13"),
    "identityfile": Setting(
        "key", ("ansible_ssh_private_key_file", "ansible_private_key_file"), "0.3.36"
    ),
}
_ARGS_TEMPLATED_SINCE = "0.3.10"
#: Each engine picks these for its own use; they matter only if the user chose otherwise.
_ENGINES_OWN = frozenset(
    {
        "batchmode",
        "compression",
        "connecttimeout",
        "globalknownhostsfile",
        "identitiesonly",
        "kbdinteractiveauthentication",
        "loglevel",
        "numberofpasswordprompts",
        "passwordauthentication",
        "preferredauthentications",
        "serveralivecountmax",
        "serveraliveinterval",
        "stricthostkeychecking",
        "userknownhostsfile",
        "updatehostkeys",
    }
)
#: Connection sharing and ssh's own log never change what a task does.
_HARMLESS = frozenset({"controlpath", "controlmaster", "controlpersist", "host", "configfile"})
#: What ssh does with these cannot matter once it accepts any host key.
_KNOWN_HOSTS = ("userknownhostsfile", "globalknownhostsfile", "updatehostkeys")
#: Nor with these, where there is no password to give.
_PASSWORDS = (
    "batchmode",
    "kbdinteractiveauthentication",
    "numberofpasswordprompts",
    "passwordauthentication",
)
_TEMPLATE = re.compile(r"\S*\{\{.*?\}\}")
#: The public half that vanilla writes for a key in its agent, or what a prediction puts in its place.
_IN_THE_AGENT = re.compile(rf"/ansible-local-[^/]+/[^/]+\.pub|{IN_THE_AGENT}")
_TIMED_OUT = re.compile(r"(?i)timed out|timeout")
_OVERRIDES = {
    "stricthostkeychecking": "Put the hosts' keys in known_hosts beforehand and drop the option.",
    "compression": "Set `mitogen_ssh_compression` to the same value.",
    "serveraliveinterval": "Set `mitogen_ssh_keepalive_interval` to the same value.",
    "serveralivecountmax": "Set `mitogen_ssh_keepalive_count` to the same value.",
    "connecttimeout": "Set Ansible's `timeout` to the same value.",
    "userknownhostsfile": "Turn `host_key_checking` on: with it off, Mitogen reads no known_hosts file.",
}


def inputs(pair: Pair) -> object:
    """All that `check` reads, so that its hits can be reused while this stays equal."""
    return [
        (t.engine, t.connection, t.origins, t.delegate, t.dropped, t.fault) for t in pair.traces
    ]


def other_delegates(pair: Pair) -> Hit | None:
    """Where the sides run the task on different machines, no setting of theirs can be compared."""
    delegates = [trace.delegate for trace in pair.traces]
    if delegates[0] == delegates[1] or ssh.machine(pair.traces[0]) == ssh.machine(pair.traces[1]):
        return None
    return hit(
        "delegate-differs",
        "The sides run the task on different hosts",
        "delegate",
        [each or "the host itself" for each in delegates],
        evidence=_command_lines(pair),
        cause="delegate_to gives another host on each side. Why is not known.",
        certainty=UNKNOWN,
        fix="Make delegate_to give one host: look at the variables that it reads.",
        keys=(pair.step.site,),
        gap="the sides have different delegates",
        defined_at=pair.step.where or None,
    )


def check(pair: Pair) -> Iterator[Hit]:
    first, second = (trace.connection for trace in pair.traces)
    if first is None or second is None:
        return
    if short_name(first.transport) != short_name(second.transport):
        yield _differs(
            pair, "transport", [first.transport, second.transport], ("ansible_connection",)
        )
    elif first.argv and second.argv:
        # A template among the ssh arguments is split at its spaces, and spoils the rest of the line.
        stray = [" ".join(each.argv) if "}}" in each.argv else None for each in (first, second)]
        if stray.count(None) == 1:
            raw = [
                " ".join(_TEMPLATE.findall(text)) if text else " ".join(each.user_args)
                for text, each in zip(stray, (first, second), strict=True)
            ]
            yield _untemplated(pair, "ssh arguments", [*raw])
        else:
            yield from _options(pair, first, second)
        yield from _beside_options(pair, first, second)


def _command_lines(pair: Pair) -> list[str]:
    return pair.quote([trace.connection.argv if trace.connection else () for trace in pair.traces])


def _options(pair: Pair, first: Connection, second: Connection) -> Iterator[Hit]:
    options = ssh.effective(first, second)
    resolved = bool(first.resolved and second.resolved)
    asked = {**ssh.parse_options(second.user_args), **ssh.parse_options(first.user_args)}
    stated = [ssh.parse(first.argv), ssh.parse(second.argv)]
    # What a config file set shows on the side whose command line leaves that option alone.
    configured = {
        n
        for side, each in enumerate((first, second))
        for n in each.configured
        if n not in stated[side]
    }
    idle = set(
        _KNOWN_HOSTS if all(each.get("stricthostkeychecking") == "no" for each in options) else ()
    )
    idle.update((_PASSWORDS if not (first.password or second.password) else ()), ("loglevel",))
    harmless: dict[str, list[str | None]] = {}
    for name in {**options[0], **options[1]}:
        values = [each.get(name) for each in options]
        written = [each.get(name) for each in stated]
        # ssh drops a missing key file given by -i but not by -o, so go by the keys that are named.
        if values[0] == values[1] or (
            name == "identityfile" and any(written) and _keys(written[0]) == _keys(written[1])
        ):
            continue
        core = CORE.get(name)
        if is_jinja(written[0]) != is_jinja(written[1]):
            yield _untemplated(pair, name, written)
        elif not resolved and None in values and name not in asked:
            harmless[name] = values  # a config file may supply the same
        elif name in _HARMLESS or name in idle:
            harmless[name] = values
        elif (
            pair.mitogen is None
            and first.user_args != second.user_args
            and any(written)
            and not core
        ):
            yield _differs(pair, ssh.spelled(name), values, SSH_ARGS)  # two runs, asked differently
        elif name in asked or (name in configured and name in _ENGINES_OWN):
            yield _overridden(pair, name, values, asked.get(name))
        elif name in _ENGINES_OWN:
            harmless[name] = values
        elif core and pair.traces[0].delegate and name != "identityfile":
            yield _wrong_delegate(pair, core, values)
        elif core or any(written):
            yield _differs(
                pair,
                core.field if core else ssh.spelled(name),
                values,
                core.variables if core else SSH_ARGS,
            )
        elif name not in configured:
            harmless[name] = values  # nobody set it, so it follows from another option
        elif options[0]["hostname"] == options[1]["hostname"] and first.argv[-1] == second.argv[-1]:
            yield _differs(pair, ssh.spelled(name), values, SSH_ARGS)
    harmless.pop("host", None)
    named = {} if resolved else {**first.named, **second.named}
    unsure = [name for name in harmless if name in named and name not in {*idle, *_HARMLESS}]
    if harmless:
        yield hit(
            "engine-defaults",
            "The sides give ssh different defaults",
            "ssh options",
            [
                {ssh.spelled(name): values[side] for name, values in harmless.items()}
                for side in (0, 1)
            ],
            evidence=_command_lines(pair),
            cause="Each side adds options for its own use. None changes what you asked of ssh."
            if not unsure
            else f"Each side adds options for its own use. Whether one overrides {ssh.spelled(unsure[0])} at {named[unsure[0]]} is not known, as ssh could not be asked.",
            certainty=UNKNOWN if unsure else SHOWN,
            gap="ssh could not be asked what its config file adds" if unsure else "",
            fix="Nothing to change.",
            note=True,
        )


def _keys(files: str | None) -> set[str]:
    return set((files or "").split())


def _untemplated(pair: Pair, name: str, values: list[str | None]) -> Hit:
    side = int(is_jinja(values[1]))
    setting = CORE.get(name) or Setting(ssh.spelled(name), SSH_ARGS, _ARGS_TEMPLATED_SINCE)
    where = pair.setting(*setting.variables)
    subject = where["setting"] or setting.field
    return hit(
        "untemplated",
        f"{pair.title(side)} gives ssh an untemplated {subject}",
        setting.field,
        values,
        evidence=_command_lines(pair),
        cause=f"{subject} is a template. {pair.title(1 - side)} renders it, but {pair.name(side)} hands ssh the raw text.",
        fix=f"Give {subject} a literal value"
        + (
            f", or upgrade Mitogen: it renders this from {setting.templated_since}"
            if pair.mitogen == side
            else ""
        )
        + ".",
        certainty=SHOWN,
        **where,
    )


def _overridden(pair: Pair, name: str, values: list[str | None], asked: str | None) -> Hit:
    option, core = ssh.spelled(name), CORE.get(name)
    if asked is None:
        loser = next(
            (
                side
                for side, t in enumerate(pair.traces)
                if t.connection and name in ssh.parse(t.connection.argv)
            ),
            1,
        )
    else:
        same = [(value or "").lower() == asked.lower() for value in values]
        loser = same.index(False) if same.count(False) == 1 else int(pair.mitogen != 0)
    lacks = (trace := pair.traces[loser]).connection and name not in ssh.parse(
        trace.connection.argv
    )
    why = (
        "never passes it on" if lacks else "passes its own value first, and ssh keeps the first one"
    )
    fix = (
        f"Take {option} out of the ssh arguments, and set {core.variables[-1]} alone."
        if core
        else _OVERRIDES.get(name)
    )
    places = [t.connection.named.get(name) for t in pair.traces if t.connection]
    place = (
        "the ssh arguments have"
        if asked is not None
        else f"{next(filter(None, places), 'an ssh config file')} has"
    )
    return hit(
        "option-overridden",
        f"{pair.title(loser)} overrides your ssh option {option}",
        core.field if core else option,
        values,
        evidence=_command_lines(pair),
        cause=f"{pair.title(loser)} {why}, though {place} {option}.",
        certainty=SHOWN if asked is not None or any(places) else LIKELY,
        fix=(fix if core or pair.mitogen is not None else None)
        or f"Drop the {option} option, or silence this finding if either value will do.",
        explains=EVERYTHING if core else FAILURE,
        **pair.setting(*(SSH_ARGS if asked is not None else ())),
    )


def _wrong_delegate(pair: Pair, setting: Setting, values: list[str | None]) -> Hit:
    delegate = pair.traces[0].delegate
    return hit(
        "wrong-delegate",
        f"The delegate {delegate} is reached with a different {setting.field}",
        setting.field,
        values,
        evidence=_command_lines(pair),
        cause=f"The sides find a different {setting.field} for {delegate}. Why is not known.",
        certainty=UNKNOWN,
        fix=f"Set {setting.variables[-1]} to a literal value on {delegate} itself.",
        **pair.setting(*setting.variables),
    )


def _differs(pair: Pair, field: str, values: list[str | None], variables: tuple[str, ...]) -> Hit:
    where = pair.setting(*variables)
    if (
        field == "key"
        and pair.mitogen is not None
        and _IN_THE_AGENT.search(values[1 - pair.mitogen] or "")
    ):
        return hit(
            "setting-differs",
            "Mitogen ignores the private key that is given as text",
            field,
            values,
            evidence=_command_lines(pair),
            cause="Vanilla loads ansible_private_key into its own ssh agent. Mitogen never reads private_key.",
            certainty=LIKELY,
            fix=f"Put the key in a file, and set ansible_ssh_private_key_file. {vanilla_for_this_play()}",
        )
    return hit(
        "setting-differs",
        f"The sides connect with a different {field}",
        field,
        values,
        evidence=_command_lines(pair),
        cause=f"{pair.title(0)} uses {values[0] or 'none'} and {pair.name(1)} uses {values[1] or 'none'}. Why they differ is not known.",
        certainty=UNKNOWN,
        fix=f"Set it in one place only, as a literal {variables[-1]} for this host.",
        **where,
    )


def _beside_options(pair: Pair, first: Connection, second: Connection) -> Iterator[Hit]:
    if first.argv[0] != second.argv[0]:
        yield _differs(
            pair, "ssh executable", [first.argv[0], second.argv[0]], ("ansible_ssh_executable",)
        )
    if first.password != second.password:
        yield _differs(
            pair,
            "password",
            [first.password, second.password],
            ("ansible_ssh_password", "ansible_password"),
        )
    if first.via != second.via:
        yield _differs(
            pair,
            "route",
            [" > ".join(each.via) or "direct" for each in (first, second)],
            ("mitogen_via", "ansible_ssh_common_args"),
        )
    mitogen = pair.mitogen
    retries = (first, second)[1 - mitogen].retries if mitogen is not None else None
    if mitogen is not None and retries:
        vanilla = pair.traces[1 - mitogen]
        fired = bool(vanilla.dropped) and not vanilla.fault
        values = [f"retries: {retries}, attempts dropped: {vanilla.dropped}", "no retries"]
        yield hit(
            "retries-ignored",
            "Mitogen does not retry a dropped ssh connection",
            "retries",
            values[:: 1 if mitogen else -1],
            evidence=[f"vanilla: {values[0]}", *pair.errors("connection")],
            cause=f"You asked for {retries} ssh retries. Vanilla makes them; Mitogen gives up after one attempt.",
            fix="Start the play with `wait_for_connection`, which retries under both engines.",
            certainty=SHOWN,
            note=not fired,
            explains=FAILURE,
            **pair.setting("ansible_ssh_retries"),
        )


def resetting(step: Step) -> tuple[str, str, str]:
    """Title, cause and fix, for a reset that fails under Mitogen only."""
    return (
        "Mitogen logs in for reset_connection, and fails",
        "Vanilla's reset_connection only closes a connection. Mitogen's first logs in to discover Python, with the variables of the meta task.",
        f"Set ansible_python_interpreter for the host, or give the task at {step.where} the variables with which the login works.",
    )


def _died(pair: Pair, side: int) -> tuple[str, str, str]:
    calls = [
        f"{each.subject} calls {each.detail}"
        for each in pair.traces[side].hazards
        if each.kind == "exits"
    ]
    how = (
        f"{calls[0]}, which ends"
        if calls
        else "Something that the task did, such as a kill, or a lost link has ended"
    )
    return (
        "Mitogen's interpreter ends in the middle of the task",
        f"{how} the process that the module runs in. Vanilla has a process for each task, and has read its output by then. Mitogen loses the result.",
        f"Have the module leave through exit_json alone. {vanilla_for_this_play()}",
    )


def unexplained_failure(pair: Pair) -> Iterator[Hit]:
    """For a connection that failed on one side, where no difference in the settings says why."""
    side = pair.lone_fault("connection")
    fault = None if side is None else pair.traces[side].fault
    if side is None or fault is None:
        return
    values = [fault.text if each == side else "connected" for each in (0, 1)]
    evidence = [*pair.errors("connection"), *_command_lines(pair)]
    connection = pair.traces[side].connection
    if pair.mitogen == side and (pair.step.resets or "while a call was in-progress" in fault.text):
        rule = "connect-failed" if pair.step.resets else "interpreter-died"
        title, cause, fix = resetting(pair.step) if pair.step.resets else _died(pair, side)
        yield hit(
            rule,
            title,
            "connection",
            values,
            evidence=evidence,
            cause=cause,
            fix=fix,
            certainty=LIKELY,
            keys=(pair.step.site,),
        )
        return
    # ssh's own "connect to host" is about the handshake, which both engines limit alike.
    in_bootstrap = pair.mitogen == side and "connect to host" not in fault.text
    if _TIMED_OUT.search(fault.text) and in_bootstrap and not fault.early:
        seconds = connection.timeout if connection else None
        yield hit(
            "connect-timeout",
            f"{pair.title(side)} times out while connecting",
            "timeout",
            values,
            evidence=evidence,
            cause=f"The timeout ({seconds} s) covers only the ssh handshake in vanilla. Under Mitogen it also covers starting Python on the target, which is likely what took too long.",
            certainty=LIKELY,
            fix="Raise `ansible_ssh_timeout`, or `timeout` in ansible.cfg.",
            **pair.setting("ansible_ssh_timeout", "ansible_timeout"),
        )
        return
    yield hit(
        "connect-failed",
        f"{pair.title(side)} {'crashes before it connects' if fault.early else 'cannot connect'}",
        "connection",
        values,
        evidence=evidence,
        cause=f"Only {pair.name(side)} fails, and no setting that you chose differs. The cause is not known; its error is in the evidence.",
        certainty=UNKNOWN,
        fix="If a second run fails too, try the command line in the evidence by hand. "
        + (vanilla_for_this_play("To get past it, run") if pair.mitogen == side else ""),
    )

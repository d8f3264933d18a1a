"""The commands that change the play."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pbdebug.session.commands.table import command, debugger_of

if TYPE_CHECKING:
    from pbdebug.session.base import Session


@command(
    "Mend",
    "set VAR=YAML",
    "Change a variable from here on; in twin, `set --mitogen ...` or `--vanilla` names a side",
)
def _set(session: Session, assignment: str) -> str:
    return debugger_of(session).assign("set", assignment)


@command("Mend", "arg NAME=YAML", "Change an argument of this task; takes a side as set does")
def _arg(session: Session, assignment: str) -> str:
    return debugger_of(session).assign("arg", assignment)


@command("Mend", "edit", "Open this task in $EDITOR and reload it", "e")
def _edit(session: Session, _: str) -> str:
    return debugger_of(session).edit()


for _name, _key, _help in (
    ("retry", "r", "Run the failed task again (of a loop, the failed items), then pause"),
    ("skip", "", "Skip this task, then pause"),
    ("ignore", "", "Treat the failure as ignored, then pause"),
):
    command("Mend", f"{_name} [HOST]", _help, _key or None)(
        lambda session, host, how=_name: debugger_of(session).settle(how, host)
    )

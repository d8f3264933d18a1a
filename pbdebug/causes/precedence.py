"""A definition that wins over one that the user may have meant to."""

from __future__ import annotations

import re
from typing import Any

from pbdebug.causes.answers import LIKELY, Answer, blame, show
from pbdebug.causes.documents import split
from pbdebug.causes.values import ABSENT, EXTRA, FACTS, LOOP, SET, Value
from pbdebug.model import Certainty
from pbdebug.model.causes import Link
from pbdebug.probe.rows import DefinedAt

_GROUP = re.compile(r"(inventory group |inventory group_vars/|playbook group_vars/)(.+)")
_HOST = re.compile(r"(?:inventory|playbook) host.*")
_OF_A_ROLE = re.compile(r"role (.+) (defaults|vars)")


def _between_groups(winner: re.Match[str], beaten: re.Match[str]) -> str:
    if winner[2] == beaten[2] or winner[2] == "all":
        if beaten[1] == "inventory group ":
            return "A file in group_vars outranks the group variables in the inventory file."
        return "The group_vars beside the playbook outrank those beside the inventory."
    if beaten[2] == "all":
        return ""
    return f"The host is in both groups. A child group outranks its parent, and of two at one level the later in the alphabet wins, here {winner[2]}."


def _rule(winner: str, beaten: str) -> str:
    """The rule of Ansible's that surprises people here, or "" where the order is the usual one."""
    group, other = _GROUP.fullmatch(winner), _GROUP.fullmatch(beaten)
    role, other_role = _OF_A_ROLE.fullmatch(winner), _OF_A_ROLE.fullmatch(beaten)
    if role and other_role and role[1] != other_role[1]:
        return "The variables of all roles in a play share one name space."
    if beaten.endswith(" defaults") or beaten == FACTS:
        return "A fact outranks a role's defaults, and takes its name." if winner == FACTS else ""
    if group and other:
        return _between_groups(group, other)
    if group or _HOST.fullmatch(winner):
        return "A file in host_vars outranks the inventory file." if _HOST.fullmatch(beaten) else ""
    if winner == EXTRA:
        return "Extra variables outrank every other definition, also set_fact."
    if winner in (SET, "include_vars"):
        what = "set_fact or register sets" if winner == SET else "include_vars loads"
        return f"What {what} lasts for the rest of the run, and outranks the inventory and the vars of plays, roles and tasks."
    if role:
        return "A role's vars/ outrank the inventory and the play's vars. Only its defaults/ are there to be overridden."
    if winner == LOOP:
        return "A loop's variable hides any other of that name, also that of an outer loop."
    if winner == FACTS:
        return "A fact outranks the inventory, and takes its name."
    if other or _HOST.fullmatch(beaten):
        return f"Everything in the inventory ranks below {winner.partition(' ')[0] if winner.startswith('vars_files') else winner}."
    if winner.startswith("vars_files"):
        return "vars_files outrank the play's vars, and a later file outranks an earlier one."
    return f"{winner.capitalize()} outrank {beaten}." if winner.endswith("params") else ""


def _beaten_link(value: Value, place: DefinedAt, given: Any) -> Link:
    shown = "" if given is ABSENT else f" as {show(given)}"
    return Link(f"It beats {place.layer}, which sets {value.name}{shown}.", place.where)


def overridden(value: Value, where: str = "", certainty: Certainty = LIKELY) -> Answer | None:
    """With `where`, the definition there is known to work. Otherwise only a surprising order counts."""
    if any(each.name == value.name for each in value.inputs):  # it builds on what it beats
        return None
    for place in value.places[1:]:
        given, rule = value.given_at(place), _rule(value.layer, place.layer)
        if place.where == where if where else (rule and str(given) != str(value.whole)):
            lost = place.where or place.layer
            shown = "" if value.raw is ABSENT else f" to {show(value.raw)}"
            reason = f"{value.setter.replace('the task', 'The task')} sets {value.label}{shown}, which overrides {lost}. {rule}"
            move = (
                ", or move it to the role's defaults"
                if value.layer.endswith(" vars") and value.layer.startswith("role")
                else ""
            )
            fix = f"Change or remove {value.name} at {value.where or value.option}{move}."
            return blame(
                reason.strip(), value.link, fix, certainty, [_beaten_link(value, place, given)]
            )
    return None if where else _written_twice(value)


def _written_twice(value: Value) -> Answer | None:
    path, line = split(value.places[0].where if value.places else "")
    document = value.graph.document(path)
    own = document.key(value.name, line)
    if own is None or "" in own.parents:
        return None
    for key in document.keys:
        same = (key.name, key.parents) == (
            own.name,
            own.parents,
        ) and key.field.line < own.field.line
        if same and key.field.data() != own.field.data():
            reason = f"{path} sets {value.name} twice, at lines {key.field.line} and {own.field.line}, and the later one overrides the earlier."
            lost = Link(
                f"It beats {value.name} = {show(key.field.data())}.", f"{path}:{key.field.line}"
            )
            return blame(reason, value.link, f"Keep only one {value.name} in {path}.", more=[lost])
    return None


def replaced(holder: Value, key: Any, certainty: Certainty) -> Answer | None:
    """For a mapping that lacks a key which a weaker definition of it has."""
    for place in holder.places[1:]:
        part = holder.given_at(place)
        for each in holder.path:
            part = part.get(str(each)) if isinstance(part, dict) else None
        if isinstance(part, dict) and str(key) in part:
            origin = holder.cut_to(()).place(f"{holder.layer} sets {holder.label} without {key}.")
            reason = f"{origin.place} sets {holder.label} without {key}. That replaces the whole of {place.where}, which has it: Ansible does not merge dictionaries."
            lost = Link(
                f"It replaces the {holder.name} of {place.layer}, which has {key}.", place.where
            )
            return blame(
                reason,
                origin,
                f"Add {key} at {origin.place}, or merge the two with the combine filter.",
                certainty,
                [lost],
            )
    return None

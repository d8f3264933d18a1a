"""A setting that the project has, and that Ansible does not take."""

from __future__ import annotations

from pbdebug.causes.answers import Answer, blame
from pbdebug.causes.graph import Graph
from pbdebug.model.causes import Link


def ignored(graph: Graph, *names: str) -> Answer | None:
    for each in graph.absences("setting"):
        if each.subject in names:
            origin = Link(f"{each.subject} has no effect here.", each.where)
            reason = f"{each.where} sets {each.subject}, which is ignored: {each.by}."
            if "under [" in each.by:
                return blame(
                    reason, origin, f"Move {each.subject} under {each.by.rpartition(' ')[2]}."
                )
            fix = (
                f"Write {each.subject}."
                if "spelled" in each.by
                else "Run from that file's folder, or name the file with ANSIBLE_CONFIG."
            )
            return blame(reason, origin, fix)
    return None

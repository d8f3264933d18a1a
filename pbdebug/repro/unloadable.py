"""For a playbook that Ansible could not load: its own files, cut down."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pbdebug.causes.documents import Document
from pbdebug.causes.graph import Graph
from pbdebug.repro.drafts import Files, redacted

#: The lines of ansible.cfg that are kept: sections, and folders inside the project.
_HARMLESS = re.compile(r"\[\w+\]|(roles_path|library|collections_paths?)\s*=\s*(\./)?\w[\w/-]*")


@dataclass
class Copy:
    texts: Files

    def files(self) -> Files:
        return {name: redacted(text) for name, text in self.texts.items()}

    def _smaller(self) -> Iterator[Copy]:
        for name in sorted(self.texts.keys() - {"site.yml", "ansible.cfg"}):
            yield Copy({k: v for k, v in self.texts.items() if k != name})
        for name, text in self.texts.items():
            lines = text.split("\n")
            for first, last in Document(text).parts() if name != "ansible.cfg" else ():
                if not lines[first - 1].lstrip().startswith("hosts:"):
                    yield Copy({**self.texts, name: "\n".join(lines[: first - 1] + lines[last:])})

    def smaller(self, start: int) -> Iterator[Copy]:
        return (each for number, each in enumerate(self._smaller()) if number >= start)


def copied(graph: Graph) -> Copy:
    playbook = os.path.normpath(graph.run.playbooks[0]).removeprefix(graph.run.directory + "/")
    folder, texts = os.path.dirname(playbook) or ".", {}
    sources = graph.run.inventory.sources if graph.run.inventory else []
    for path in graph.paths:
        name, text = os.path.relpath(path, folder), "\n".join(graph.document(path).lines)
        if os.path.basename(path) == "ansible.cfg":
            kept = filter(_HARMLESS.fullmatch, map(str.strip, graph.document(path).lines))
            texts["ansible.cfg"] = "\n".join([*kept, ""])
        elif (
            name.endswith((".yml", ".yaml"))
            and not name.startswith(("..", "/"))
            and not any(each.endswith("/" + path) for each in sources)
        ):
            texts["site.yml" if path == playbook else name] = text
    return Copy(texts)

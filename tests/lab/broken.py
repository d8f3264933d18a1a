"""A small broken project, and the cause that pbdebug should give for it.

In its files, `# <-` marks each line that is right as the origin. The causes are model-labelled.
"""

import json
import re
import textwrap
from dataclasses import dataclass, field

MARK = re.compile(r"# <-")
HOSTS = "[web]\nweb1\n[db]\ndb1\n"
LOCAL = "[all:vars]\nansible_connection=local\nansible_python_interpreter=@PYTHON@\n"


def play(tasks, head=""):
    body = textwrap.indent(textwrap.dedent(tasks).strip("\n"), "    ")
    head = textwrap.indent(textwrap.dedent(head).strip("\n") + "\n", "  ") if head else ""
    facts = "" if "gather_" in head else "  gather_facts: false\n"
    return f"- hosts: web\n{facts}{head}  tasks:\n{body}\n"


@dataclass
class Broken:
    name: str
    site: str
    #: What the summary, the chain and the fix must match.
    says: str
    files: dict = field(default_factory=dict)
    arguments: str = ""
    #: Options of `pbdebug why`.
    ask: tuple = ()
    #: An option that is right as the origin.
    option: str = ""
    runs: int = 1
    #: The public report whose mechanism it keeps.
    source: str = ""

    def write(self, project):
        origins = {self.option} - {""}
        for name, text in {
            "inventory.yml": None,
            "hosts": HOSTS,
            "site.yml": self.site,
            **self.files,
        }.items():
            if text is not None:
                lines = textwrap.dedent(text).lstrip("\n").split("\n")
                origins |= {f"{name}:{n}" for n, line in enumerate(lines, 1) if MARK.search(line)}
                clean = "\n".join(MARK.sub("", line).rstrip() for line in lines)
                project.write(name, clean + ("\n" + LOCAL if name == "hosts" else ""))
        return origins or {None}

    def cause(self, project):
        """The first that pbdebug gives, and the origins that are right."""
        origins = self.write(project)
        chosen = ("--ansible", project.environment, "--compare", "off", "--format", "json")
        for _ in range(self.runs):
            done = project.pbdebug(
                "run", "site.yml", "-i", "hosts", *self.arguments.split(), *chosen
            )
        assert "Traceback" not in done.err and "The probe failed" not in done.err, done.err
        if self.ask:
            done = project.pbdebug("why", *self.ask, "--format", "json")
        assert done.report["causes"], done.err
        return done.report["causes"][0], origins

    def check(self, project):
        cause, origins = self.cause(project)
        text = "\n".join(
            [cause["summary"], *(link["text"] for link in cause["chain"]), cause["fix"] or ""]
        )
        shown = json.dumps(cause, indent=1)
        assert place(cause["origin"]) in origins, f"{origins}\n{shown}"
        assert re.search(self.says, text), shown
        assert len(cause["chain"]) <= 8 and len(text) <= 1500, shown
        assert cause["origin"] is None or cause["certainty"] != "unknown", shown


def place(link):
    return link and (link.get("option") or f"{link['file']}:{link['line']}")

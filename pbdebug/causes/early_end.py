"""A run that Ansible has refused or broken off, or in which no host matched."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from pbdebug.causes import absent, misspelling, settings
from pbdebug.causes.answers import SHOWN, Answer, blame, brief, first
from pbdebug.causes.graph import Graph
from pbdebug.model import Step, failures
from pbdebug.model.causes import Link

_PLACE = re.compile(r"Origin: (\S+?):(\d+)|appears to be in '([^']+)': line (\d+)")
_ROLE = re.compile(r"(?i)the role '([^']+)' was not found")
_MODULE = re.compile(r"couldn't resolve module/action '([^']+)'")
_HANDLER = re.compile(r"The requested handler '([^']+)' was not found")
_FILE = re.compile(
    r"Could not find or access '([^']+)'|Unable to retrieve file contents.*?'(/[^']+)'|vars file (\S+) was not found|(?:the playbook): (\S+) could not be found"
)
_UNDECRYPTED = re.compile("no vault secrets|Decryption failed")
_YAML = re.compile(
    r"YAML parsing failed|Syntax Error while loading YAML|unable to read either as JSON nor YAML"
)
_MODULES = """apt assert blockinfile command copy cron debug dnf fail fetch file find get_url git group import_role import_tasks
include_role include_tasks include_vars lineinfile package pip replace script service set_fact shell slurp stat systemd template
unarchive uri user wait_for yum""".split()


def _place(graph: Graph, error: str) -> str:
    places = [[part for part in found if part] for found in _PLACE.findall(error)]
    if not places:
        return ""
    path, line = places[-1]
    directory = graph.run.directory.rstrip("/") + "/"
    return f"{path.removeprefix(directory)}:{line}"


def _missing_role(graph: Graph, role: str, here: Link) -> Answer:
    if answer := settings.ignored(
        graph, "roles_path", *(["collections_path", "collections_paths"] if "." in role else [])
    ):
        return answer.via(here)
    mains = (
        re.fullmatch(r"(?:(.*)/)?([^/]+)/(?:tasks|defaults|meta)/main\.ya?ml", each)
        for each in graph.history.project_files()
    )
    folders = {found[2]: found[1] or "." for found in mains if found}
    if role in folders:
        return blame(
            f"The role is in {folders[role]}/, where Ansible does not look.",
            here,
            f"Set roles_path = {folders[role]} under [defaults] in ansible.cfg, or move the role beside the playbook, into roles/.",
        )
    if near := misspelling.nearest(role, folders) or next(
        (each for each in folders if each.endswith(("." + role, "-" + role))), None
    ):
        return blame(f"The project has a role {near}.", here, f"Write {near} at {here.where}.")
    return blame(
        "The project has no such role.",
        here,
        "Install it with ansible-galaxy, or correct its name.",
    )


def _missing_module(graph: Graph, module: str, here: Link) -> Answer:
    if answer := settings.ignored(graph, "library", "collections_path", "collections_paths"):
        return answer.via(here)
    short = module.rpartition(".")[2]
    own = next(
        (each for each in graph.history.project_files() if os.path.basename(each) == short + ".py"),
        None,
    )
    if own:
        return blame(
            f"The project has {own}, where Ansible does not look for modules.",
            here,
            "Move it into library/ beside the playbook, or set library in ansible.cfg.",
        )
    if near := misspelling.nearest(short, _MODULES):
        return blame(f"ansible-core has a module {near}.", here, f"Write {near} at {here.where}.")
    return blame(
        "It is not in ansible-core, or in a collection that is installed.",
        here,
        "Install its collection with ansible-galaxy, or correct its name.",
    )


def _missing_handler(graph: Graph, notice: str) -> Answer | None:
    notifier = next(
        (each for each in reversed(graph.steps) if notice in (each.notifies or ())), None
    )
    if notifier is None:
        return None
    here = Link(f"This notifies {notice}.", graph.keyword_at(notifier, "notify"))
    names = {
        each: task for task in graph.tasks if task.handler for each in (task.name, *task.listens)
    }
    if near := misspelling.nearest(notice, names):
        defined = Link(f"The handler is called {near}.", names[near].where)
        others = [task for task in graph.tasks if near in (task.notifies or ())]
        if not others and misspelling.reads_better(graph, notice, near):
            return blame(f"The handler is spelled {near}.", defined, f"Rename it to {notice}.").via(
                here
            )
        return misspelling.in_the_use(notice, near, here.where, defined)
    return blame(
        "No handler of this play has that name.",
        here,
        "Add the handler. One inside an include, or in another play, cannot be notified.",
    )


def _no_vault_password(graph: Graph) -> Answer:
    option = Link("No password that opens it was given.", option="--vault-password-file")
    return settings.ignored(graph, "vault_password_file", "vault_identity_list") or blame(
        option.text,
        option,
        "Give --ask-vault-pass, or --vault-password-file with the right password.",
    )


def in_a_task(graph: Graph, task: Step, message: str) -> Answer | None:
    """The same errors, where Ansible meets them only as a task runs."""
    if found := _ROLE.search(message):
        return _missing_role(
            graph, found[1], Link(f"This names the role {found[1]}.", graph.call_at(task))
        )
    if _UNDECRYPTED.search(message):
        return _no_vault_password(graph)
    if _YAML.search(message):
        where = _place(graph, message) or graph.call_at(task)
        return blame(
            "A file that it loads is not valid YAML.",
            Link("This is not read.", where),
            "Correct that file's YAML.",
        )
    return None


def _reasons(graph: Graph, error: str) -> Iterator[Answer | None]:
    here = Link("Ansible stops here.", _place(graph, error))
    if found := _ROLE.search(error):
        yield _missing_role(graph, found[1], here._replace(text=f"This names the role {found[1]}."))
    if found := _MODULE.search(error):
        yield _missing_module(
            graph, found[1], here._replace(text=f"This names the module {found[1]}.")
        )
    if found := _HANDLER.search(error):
        yield _missing_handler(graph, found[1])
    if _UNDECRYPTED.search(error):
        yield _no_vault_password(graph)
    if "--limit" in error or "Specified inventory" in error:
        yield _no_inventory(graph) or blame(
            "",
            Link("It matches no host of the inventory.", option="--limit"),
            "Correct --limit, or give the inventory that has those hosts.",
        )
    if found := _FILE.search(error):
        wanted = os.path.basename(found[found.lastindex or 0])
        near = misspelling.nearest(wanted, map(os.path.basename, graph.history.project_files()))
        like = [
            each
            for each in graph.history.project_files()
            if os.path.basename(each) in (wanted, near)
        ]
        where = here.where or next(iter(graph.mentions(wanted)), "")
        yield blame(
            f"The project has {like[0]}." if like else "",
            Link(f"This names {wanted}.", where),
            "Correct the name, or move the file.",
        )
    if _YAML.search(error):
        yield blame("", here, f"Correct the YAML at or just above {here.where}.")
    if "conflicting action statements" in error or "is not a valid attribute" in error:
        yield blame(
            "",
            here,
            "Check the spelling and the indentation of that key. A module's arguments stand deeper than the task's keywords.",
        )
    yield blame("", here, f"Correct {here.where}.") if here.where else Answer("")


def _no_inventory(graph: Graph) -> Answer | None:
    warnings = [each.text for each in graph.summary.events if each.kind == "warning"]
    if not any(
        "No inventory was parsed" in each or "hosts list is empty" in each for each in warnings
    ):
        return None
    lead = "Ansible has no inventory, so it knows only localhost."
    if answer := settings.ignored(graph, "inventory"):
        return answer.after(lead)
    unparsed = next((each for each in warnings if "Unable to parse" in each), "")
    return blame(
        f"{lead} {brief(unparsed.removeprefix('[WARNING]: '))}",
        Link("No inventory was read.", option="-i"),
        "Give the inventory with -i, and check its path and its syntax.",
        SHOWN,
    )


def explain(graph: Graph) -> Answer | None:
    """None for a run that Ansible has gone through."""
    if error := " ".join((graph.run.error or "").split()):
        if not re.match(r"ERROR!|\[ERROR\]", error) and graph.run.gated:  # it is not Ansible's
            return None
        said = failures.without_place(re.sub(r"^(?:ERROR!|\[ERROR\]:)\s*", "", error))
        answer = first(_reasons(graph, error)) or Answer("")
        return answer.after(f"Ansible said: {brief(said, 200).rstrip('.')}.")
    if graph.steps or graph.run.state != "finished":
        return None
    lead = "No task ran."
    for each in graph.absences("limit"):
        link = Link(
            f"{each.by} leaves out every host of the play '{each.subject}'.", option="--limit"
        )
        return blame(link.text, link, "Correct --limit.", SHOWN).after(lead)
    for each in graph.absences("tags") if not graph.absences("pattern") else ():
        link = Link(f"{each.by} leaves out every task.", option=each.by.partition(" ")[0])
        return blame(link.text, link, "Name a tag that the playbook has.", SHOWN).after(lead)
    for each in graph.absences("pattern"):
        return (
            _no_inventory(graph)
            or absent.unmatched(graph, each.where, each.by.removeprefix("hosts: "), "")
        ).after(lead)
    return None

"""Chooses what to reproduce, tries the drafts where that is harmless, and shrinks the one that works."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import yaml

from pbdebug.causes.documents import Document
from pbdebug.causes.graph import Graph
from pbdebug.model import Severity, UsageError, failures
from pbdebug.model.causes import Cause
from pbdebug.probe import jinja
from pbdebug.repro import unloadable
from pbdebug.repro.drafts import Files, redacted
from pbdebug.repro.slicing import PURE, Slicer
from pbdebug.session.recorded import RecordedSession

MOST_RUNS = 25
#: Runs the files with more options, and gives `signature` of that run.
Run = Callable[[Files, Sequence[str]], str]
_LOOKUP = re.compile(r"(?<![\w.])(lookup|query|q)\b")
_OWN_LOOKUP = re.compile(r"\{\{ lookup\('template', '[\w./-]+'\) \}\}")


class Shrinkable(Protocol):
    def files(self) -> Files: ...

    def smaller(self, start: int) -> Iterator[Any]: ...


class Made(NamedTuple):
    files: Files
    #: What went wrong, as a sentence or two.
    seen: str
    cause: Cause | None
    #: Why it has not been run, or has not shown the same. "" if it has.
    untested: str
    #: The step and host whose machine it needs, if it needs one.
    needs: tuple[int, int] | None = None
    lacking: Sequence[str] = ()
    is_divergence: bool = False


def _first_failure(graph: Graph) -> tuple[int, int] | None:
    for step in graph.summary.steps_with("failed", "unreachable"):
        for hosts in graph.history.failure_hosts(step):
            return step, hosts.first
    return None


def signature(session: RecordedSession) -> str:
    """Equal for two runs that fail in the same way, wherever their files are."""
    graph = Graph(session)
    if (at := _first_failure(graph)) is None:
        said = failures.without_place(graph.run.error or "")
        return re.sub(r"\S*/\S+|\d+", "", redacted(said)).strip()
    evidence, why = graph.flow(*at).evidence, graph.cell(*at).explanation
    if evidence and evidence.missing:
        return redacted(f"{evidence.missing[:2]} {evidence.holder} {why and why.expression}")
    said = (
        f"{why.problem} {why.expression} {why.values}" if why else failures.of_cell(graph.cell(*at))
    )
    return redacted(said)


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, dict | list):
        for each in (*data, *data.values()) if isinstance(data, dict) else data:
            yield from _texts(each)
    else:
        yield str(data)


def _may_look_up(text: str) -> bool:
    if not _LOOKUP.search(text) or text.isidentifier():
        return False
    if "#jinja2" in text or jinja.mistake(text):
        return True
    if jinja.is_template(text):
        return any(_LOOKUP.search(tag.text) for tag in jinja.tags(text))
    return not jinja.mistake(jinja.braced(text))  # it may be a condition


def _danger(files: Files) -> str:
    """Why running it might do something."""
    for name, whole in files.items():
        texts = [whole]
        if Document(whole).is_yaml and not name.startswith("templates/"):
            texts = list(_texts(yaml.load(whole, yaml.BaseLoader)))
        if any(_may_look_up(each) for each in texts if not _OWN_LOOKUP.fullmatch(each)):
            return "it runs a lookup, which pbdebug does not do on its own"
        if re.search(r"ansible_connection: (?!local$|ssh$)", whole, re.M):
            return "it names a connection that Ansible would open"
    return ""


class _Trying:
    def __init__(self, wanted: str, run: Run, disguise: Callable[[str], str]) -> None:
        self._wanted, self._run, self._disguise = disguise(wanted), run, disguise
        self._left = MOST_RUNS

    def files(self, draft: Shrinkable) -> Files:
        return {self._disguise(name): self._disguise(text) for name, text in draft.files().items()}

    def shows_it(self, draft: Shrinkable, options: Sequence[str] = ()) -> bool:
        self._left -= 1
        return not _danger(files := self.files(draft)) and self._run(files, options) == self._wanted

    def shrunk(self, draft: Shrinkable, options: Sequence[str] = ()) -> Shrinkable:
        start, tried = 0, [draft.files()]
        while self._left > 0 and (less := next(draft.smaller(start), None)):
            is_new = less.files() not in tried
            tried.append(less.files())
            if is_new and self.shows_it(less, options):
                draft, start = less, max(0, start - 2)  # the pieces have shifted
            else:
                start += 1
        return draft


def _tried(
    drafts: Sequence[Shrinkable], trying: _Trying, refusal: str, options: Sequence[str] = ()
) -> tuple[Files, str]:
    refusal = refusal or (_danger(drafts[-1].files()) and _danger(drafts[0].files()))
    for draft in () if refusal else drafts:
        if trying.shows_it(draft, options):
            return trying.files(trying.shrunk(draft, options)), ""
    return trying.files(drafts[0]), refusal or "a run of it here did not give the same error"


def make(session: RecordedSession, run: Run, refusal: str, disguise: Callable[[str], str]) -> Made:
    """With a `refusal`, nothing is run, for that reason."""
    graph, snapshots = Graph(session), session.snapshots()
    trying, cause = _Trying(signature(session), run, disguise), next(iter(session.causes()), None)
    if at := _first_failure(graph):
        (step, host), cell = at, graph.cell(*at)
        seen = (
            f"'{graph.steps[step].name}' fails: {failures.headline(failures.first_failed(cell)[1])}"
        )
        if graph.steps[step].module in PURE or graph.flow(*at).evidence:
            slicers = [Slicer(graph, snapshots, host, keeps) for keeps in (True, False)]
            files, untested = _tried(
                [each.on_the_controller(step) for each in slicers], trying, refusal
            )
            if (
                not untested
                or untested == refusal
                or _danger(files)
                or graph.steps[step].module in PURE
            ):
                return Made(files, seen, cause, untested, lacking=slicers[0].lacking)
        slicer = Slicer(graph, snapshots, host, True)
        files = trying.files(slicer.on_a_host(step, [], connection=False))
        return Made(files, seen, cause, "its tasks act on a host", at, slicer.lacking)
    if (
        graph.run.error
        and graph.run.playbooks
        and "site.yml" in (copy := unloadable.copied(graph)).texts
    ):
        files, untested = _tried([copy], trying, refusal, ["--syntax-check"])
        return Made(files, graph.run.error.strip().partition("\n")[0], cause, untested)
    for finding in session.summary.roots(Severity.PROBLEM)[:1]:
        said = " ".join((finding.cause, *finding.evidence))
        named = [
            n
            for n in graph.steps_of(finding.host, finding.step)
            if f"'{graph.steps[n].name}'" in said
        ]
        slicer = Slicer(graph, snapshots, finding.host, True)
        files = trying.files(slicer.on_a_host(finding.step, named, connection=True))
        seen = f"At '{graph.steps[finding.step].name}': {finding.title}. {finding.cause}"
        return Made(
            files,
            seen,
            None,
            "its tasks act on a host",
            (finding.step, finding.host),
            slicer.lacking,
            True,
        )
    raise UsageError("This run has no failure and no divergence, so there is nothing to reproduce.")

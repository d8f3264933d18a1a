"""Finds the old answers that a failure rests on. The user may have mended the host since, so they are asked again."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from pbdebug.session.resume.matching import job_of
from pbdebug.session.resume.past import Entry, reaches_a_host
from pbdebug.session.resume.visits import Visit, resting_on


def _is_askable(visit: Visit) -> bool:
    """Whether running it again can give another answer, and repeats no work."""
    entry = visit.entry
    if entry is None or visit.is_live or visit.was(entry.skipped):
        return False
    if not reaches_a_host(visit.step):  # a lookup, but no random value or generated secret
        draws = (d for item in entry.recorded_items(visit.owner) for d in item.nondeterminism)
        return any(value and not name.startswith(("|", "random")) for name, _, value in draws)
    return visit.effect != "some" or visit.was(entry.ignored)


def _behind(failure: Visit) -> Iterator[Visit]:
    """What it rests on, up to the tasks that did some work."""
    pending, seen = list(failure.sources), set()
    while pending:
        if (visit := pending.pop()) not in seen:
            seen.add(visit)
            yield visit
            if visit.is_live or visit.effect != "some" or _is_askable(visit):
                pending += visit.sources


def _failed_jobs(visit: Visit) -> set[str]:
    """Those that an `async_status` has seen to end badly. One that is still running is left alone."""
    entry = visit.entry if visit.step.module == "async_status" else None
    items = entry.recorded_items(visit.owner) if entry else []
    results = [(job_of(each), each.calls[-1]["result"]) for each in items if each.calls]
    return {
        job
        for job, result in results
        if job and result.get("finished") and (result.get("failed") or result.get("rc"))
    }


def _has_changed_since(visits: list[Visit], asked: Visit, failure: Visit) -> bool:
    between = visits[visits.index(asked) + 1 : visits.index(failure) + 1]
    for visit in (each for each in between if each.host == asked.host or each.is_once):
        if visit is failure and visit.entry:
            return any(item.status == "changed" for item in visit.entry.recorded_items(visit.owner))
        if visit.effect == "some":
            return True
    return False


def mark(visits: list[Visit], reopen: Callable[[Entry, int], None]) -> bool:
    """Mark in the entries what is to run again. Return whether that is anything."""
    failures = [
        visit
        for visit in visits
        if visit.entry and visit.is_live and visit.was(visit.entry.failed | visit.entry.rescued)
    ]
    sure: set[Visit] = set()
    spare: set[Visit] = set()
    marked = False
    for failure in failures:
        behind = list(_behind(failure))
        jobs = set[str]().union(*map(_failed_jobs, [failure, *behind]))
        # No module has run in this pass, so it is the old answers that make it fail.
        still_fails = failure.status.startswith("failed")
        for visit in behind:
            entry = visit.entry
            if entry is None or visit.is_live:
                continue
            if visit.step.module != "async_status" and jobs & set(
                map(job_of, entry.recorded_items(visit.owner))
            ):
                entry.failed_jobs |= jobs
                entry.partial |= 1 << visit.owner
                marked = True
            elif visit.was(entry.rescued) and still_fails:
                reopen(entry, visit.owner)
                marked |= not visit.was(entry.kept)
            elif _is_askable(visit) and still_fails:
                sure.add(visit)
            elif (
                _is_askable(visit)
                and visit.calls
                and visit.effect == "none"
                and not _has_changed_since(visits, visit, failure)
            ):
                spare.add(visit)
    # Where the failure may have nothing to do with it, an answer is not worth repeating any work for.
    for visit, roots in resting_on(visits, set(spare)).items():
        if not visit.is_live and visit.effect == "some":
            spare -= roots
    for visit in sure | spare:
        assert visit.entry
        visit.entry.again |= 1 << visit.owner
        visit.entry.afresh |= 1 << visit.owner
        visit.entry.asked_again |= 1 << visit.owner
    return marked or bool(sure | spare)

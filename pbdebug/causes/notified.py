"""Why a handler has run, or has not."""

from __future__ import annotations

import itertools

from pbdebug.causes import absent, misspelling
from pbdebug.causes.answers import SHOWN, Answer, blame, first, name
from pbdebug.causes.graph import Graph, play_of, role_of
from pbdebug.model import Step
from pbdebug.model.causes import Link
from pbdebug.store import handlers

_EARLIER_RUNS = 5


def shadowed(graph: Graph, handler: Step) -> Answer | None:
    for each in graph.absences("handler"):
        if each.where == handler.where:
            winner = next((task for task in graph.tasks if task.where == each.by), handler)
            whose = f"The role {role_of(winner)}" if role_of(winner) else "The play"
            reason = f"{whose} has a handler of the same name, {name(winner)}. Handler names are global to the play, and only the one that is loaded last runs."
            origin = Link("This handler shadows it.", each.by)
            return blame(
                reason,
                origin,
                "Give the two different names, or have both listen to one topic.",
                SHOWN,
            )
    return None


def _lost_earlier(graph: Graph, handler: Step, host: str) -> Answer | None:
    for earlier in itertools.islice(graph.history.earlier_runs(), _EARLIER_RUNS):
        summary = earlier.summary
        number = summary.host_number(host)
        own = [
            each
            for each in handlers.notifications(summary)
            if handler.answers(each.name) and number is not None and number in each.hosts
        ]
        if any(each.ran is not None for each in own):
            return None
        for step in summary.steps_with("failed", "unreachable") if own else ():
            failed, notifier = summary.steps[step], summary.steps[own[0].by]
            reason = f"In an earlier run, {name(notifier)} made its change, and then {name(failed)} failed before the handlers ran. That notification was lost, and now there is no change to notify of."
            origin = Link(f"{name(failed)} failed in that run.", failed.where)
            return blame(
                reason,
                origin,
                "Do the handler's work once by hand. To keep it from happening again, set force_handlers: true on the play.",
            )
    return None


def _by_notifier(graph: Graph, handler: Step, notifier: Step, host: str) -> Answer | None:
    number = graph.summary.host_number(host)
    notifies = Link(f"{name(notifier)} notifies it.", graph.keyword_at(notifier, "notify"))
    if why := absent.not_run(graph, notifier, host):
        return why.via(notifies).after(f"{name(notifier)} would notify it, and did not run.")
    statuses = [graph.status(step, number or 0) for step in graph.runs_of(notifier)]
    if "changed" in statuses:
        why = absent.not_run(graph, handler, host)
        return why and why.via(notifies).after(
            "It was notified, but handlers run only at the end of the play."
        )
    if any(each.startswith("failed") for each in statuses):
        return blame(
            f"{name(notifier)} failed, and a task that fails notifies no handler.",
            notifies,
            "Mend that failure.",
            SHOWN,
        )
    unchanged = f"{name(notifier)} reported no change, and only a change notifies a handler."
    if "changed_when" in graph.keywords(notifier):
        origin = Link("Its changed_when was false.", graph.keyword_at(notifier, "changed_when"))
        return blame(
            f"{unchanged} Its changed_when decides that.",
            origin,
            "Make changed_when true when the task has changed something.",
        ).via(notifies)
    return (_lost_earlier(graph, handler, host) or Answer(unchanged, certainty=SHOWN)).via(notifies)


def not_run(graph: Graph, handler: Step, host: str) -> Answer:
    number = graph.summary.host_number(host)
    if number is not None and any(graph.status(step, number) for step in graph.runs_of(handler)):
        return absent.not_run(graph, handler, host) or Answer("")
    if answer := shadowed(graph, handler):
        return answer
    tasks = [each for each in graph.tasks if play_of(each) == play_of(handler)]
    notifiers = [each for each in tasks if any(map(handler.answers, each.notifies or ()))]
    answers = [answer for each in notifiers if (answer := _by_notifier(graph, handler, each, host))]
    if answer := first(each for each in answers if each.origin) or first(answers):
        return answer
    for task in tasks:
        for notice in task.notifies or ():
            if near := misspelling.nearest(notice, (handler.name, *handler.listens)):
                return misspelling.in_the_use(
                    notice,
                    near,
                    graph.keyword_at(task, "notify"),
                    Link("This is the handler.", handler.where),
                )
    return blame(
        "No task notifies it.",
        Link("This is the handler.", handler.where),
        "Add notify to the task whose change needs it.",
    )


def ran(graph: Graph, step: int, host: int) -> Answer:
    by = [
        graph.steps[each.by]
        for each in handlers.notifications(graph.summary)
        if each.ran == step and host in each.hosts
    ]
    links = tuple(
        Link(f"{name(each)} reported a change, and notified it.", each.where) for each in by[:4]
    )
    return Answer(links[0].text if links else "", links, certainty=SHOWN)

"""Goes through the values behind a symptom, and finds the one that has something wrong with it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from pbdebug.causes import elsewhere, precedence, results, types
from pbdebug.causes.answers import LIKELY, SHOWN, Answer, blame, first, show
from pbdebug.causes.values import ABSENT, LOOP, Value, upstream
from pbdebug.probe.rows import Cure


def _leading_to(value: Value, answer: Answer | None) -> Answer | None:
    return answer and answer.via(*value.way_here)


def broken_result(values: Iterable[Value]) -> Answer | None:
    """Output of a task that gave none is wrong, whatever it is used for."""
    outputs = [
        each for each in upstream(values) if each.path[:1] not in (("skipped",), ("changed",), ())
    ]
    return first(
        _leading_to(each, results.of_a_skipped_task(each) or results.of_a_hidden_failure(each))
        for each in outputs
    )


def _surprises(value: Value) -> Iterator[Answer | None]:
    yield types.empty(value)
    yield types.split_at_a_space(value)
    yield precedence.overridden(value)
    if value.whole is ABSENT or value.layer.endswith((" defaults", "/all", " all")):
        yield elsewhere.misspelt_override(value)
        answer = elsewhere.unreached(value, only_mistakes=True)
        yield answer and answer.via(value.link)


def surprising(
    values: Iterable[Value], matters: Callable[[Value], bool] = lambda _: True
) -> Answer | None:
    """By a rule of Ansible's that people trip over. A value matters if one that is made from it does."""
    for value in upstream(values):
        copies = [value]
        while copies[-1].parent and copies[-1].parent.alias is copies[-1]:
            copies.append(copies[-1].parent)
        if any(map(matters, copies)) and (answer := first(_surprises(value))):
            return _leading_to(value, answer)
    return None


def cured(values: Sequence[Value], cures: Sequence[Cure], wants_a_type: bool) -> Answer | None:
    """By what the probe has tried. It is shown only if no other variable's change works too."""
    certainty = SHOWN if len({each.name for each in cures}) == 1 else LIKELY
    for value in upstream(values):
        own = [each for each in cures if each.name == value.name]
        conversions = [each.detail for each in own if each.change == "converted"]
        beaten = [each.detail for each in own if each.change == "beaten"]
        # Text in place of a number, or a list of one, is unequal to most things, and so cures by chance.
        is_telling = (
            wants_a_type
            or types.is_respelled(value)
            or conversions[:1] not in (["string"], ["list"])
        )
        if conversions and is_telling:
            return _leading_to(value, types.converted(value, conversions[0], certainty))
        if beaten and (answer := precedence.overridden(value)):
            return _leading_to(value, answer.as_sure_as(certainty))
    return None


def changed_from_a_default(values: Sequence[Value], cures: Sequence[Cure]) -> Answer | None:
    for value in upstream(values):
        for cure in (each for each in cures if each.name == value.name and each.change == "beaten"):
            if answer := precedence.overridden(value, cure.detail):
                return _leading_to(value, types.empty(value) or answer)
    return None


def written_out(values: Iterable[Value]) -> Answer | None:
    """The first of them that the project itself sets, where nothing else explains the symptom."""
    ends = [each for each in upstream(values) if not each.inputs and not each.is_from_the_host]
    for value in (each for each in ends if each.where or each.option):
        if (
            value.raw is not ABSENT
            and value.layer != "set by Ansible"
            and (value.layer != LOOP or value.written)
        ):
            place = value.where or value.option
            reason = f"{place} sets {value.label} to {show(value.raw)}."
            return _leading_to(
                value,
                blame(
                    reason, value.link, f"If that is not intended, change {value.name} at {place}."
                ),
            )
    return None

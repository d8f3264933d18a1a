"""The layout functions, on any text."""

from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from pbdebug.model import printable
from pbdebug.tui.lines import Span, fit, wrap
from pbdebug.tui.panes import share
from pbdebug.tui.source import colour
from pbdebug.tui.values import brief, outline

TEXT = st.text(st.one_of(st.characters(), st.sampled_from(" \n\t\x1b\x9b\udcff\u202e漢{}#:-")))


@given(st.lists(TEXT, max_size=4), st.integers(1, 60))
def test_a_fitted_line_is_printable_and_exactly_as_wide_as_asked(texts, width):
    spans = fit([Span(text) for text in texts], width)
    assert sum(cell_len(span.text) for span in spans) == width
    assert all(printable(span.text, one_line=True) == span.text for span in spans)


@given(TEXT, st.integers(4, 40))
def test_wrapping_loses_nothing_but_white_space(text, width):
    pieces = wrap(text, width)
    assert "".join("".join(pieces).split()) == "".join(printable(text).split())


@given(TEXT)
def test_colouring_keeps_the_line(text):
    assert "".join(span.text for span in colour(text)) == text


def test_huge_and_deep_values_are_cut_with_a_mark():
    deep = []
    for _ in range(5000):
        deep = [deep]
    for value in ("x" * 1_000_000, list(range(100_000)), deep):
        assert len(brief(value)) <= 301
        lines = outline(value, 60, 100)
        assert len(lines) <= 101
        assert "…" in lines[-1]


def test_problems_get_room_before_equal_rows():
    connection, payload, quiet = (2, 1, 2, 20), (2, 9, 10, 40), (2, 1, 2, 2)
    assert share([connection, payload, quiet], 14) == [2, 10, 2]
    assert share([quiet, quiet, quiet], 14) == [2, 2, 2]

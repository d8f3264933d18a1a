"""Jinja expressions as people type them."""

from pbdebug.session.api import check_expression


def bare(expression: str) -> str:
    """People write the braces out of habit."""
    if is_braced(expression):
        expression = expression[2:-2].strip()
    check_expression(expression)
    return expression


def is_braced(text: str) -> bool:
    return text.startswith("{{") and text.endswith("}}") and text.count("{{") == 1

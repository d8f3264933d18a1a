"""Keeps text from playbooks and hosts from acting on a terminal."""

import re

from pbdebug.probe.terms import TOKEN

# Controls (C0 but newline, DEL, C1), direction overrides, line separators, lone surrogates, and the
# two non-characters that XML forbids.
_UNSAFE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_NAMED = {"\t": "    ", "\r": "\\r"}


def _spell(found: re.Match[str]) -> str:
    code = ord(found[0])
    if 0xDC80 <= code <= 0xDCFF:  # a byte that was not UTF-8
        code -= 0xDC00
    return _NAMED.get(found[0]) or (f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}")


def printable(text: str, one_line: bool = False) -> str:
    """Spell out every character that a terminal would obey instead of showing."""
    safe = _UNSAFE.sub(_spell, text)
    return safe.replace("\n", "\\n") if one_line else safe


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def without_tokens(text: str) -> str:
    """For runs that may have been masked under different keys: a secret is there, or it is not."""
    return TOKEN.sub("<secret>", text) if "<secret:" in text else text

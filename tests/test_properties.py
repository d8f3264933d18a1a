"""Seeded properties of what is parsed, masked and aligned."""

import base64
import json
import re
import shutil
import socket
import subprocess
import unicodedata

import jinja2
import lab
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pbdebug.compare import ssh
from pbdebug.compare.alignment import align
from pbdebug.compare.noise import Noise
from pbdebug.compare.rules.async_jobs import could_be_equal
from pbdebug.compare.values import differences
from pbdebug.model import Frame, HostSet, Step, printable
from pbdebug.probe import jinja
from pbdebug.probe.channel import Channel
from pbdebug.probe.engines.observe.live_output import Frames
from pbdebug.probe.protocol import encode
from pbdebug.probe.secrets import values
from pbdebug.probe.secrets.masking import Masker
from pbdebug.probe.terms import TOKEN
from pbdebug.runners.control import messages

any_text = st.text(st.characters(exclude_categories=()))
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=5), inner, max_size=4)
    ),
    max_leaves=15,
)
secrets = (
    st.text(st.characters(exclude_categories=("Cs",)), min_size=6, max_size=30)
    .map(str.strip)
    .filter(lambda s: len(s) >= 6)
)


@given(any_text)
def test_printable_leaves_nothing_that_a_terminal_obeys(text):
    shown = printable(text)
    assert all(c == "\n" or unicodedata.category(c) not in ("Cc", "Cs") for c in shown)
    assert not any(
        unicodedata.bidirectional(c) in ("RLO", "LRO", "RLE", "LRE", "RLI", "LRI") for c in shown
    )
    assert printable(shown) == shown
    assert len(printable(text, one_line=True).splitlines()) <= 1


@given(st.text(st.characters(categories=("L", "N", "P", "S"))))
def test_printable_keeps_ordinary_text(text):
    assert printable(text) == text


@given(
    st.lists(secrets, min_size=1, max_size=4), st.lists(st.text(max_size=8), min_size=5, max_size=5)
)
def test_no_secret_survives_in_any_spelling(planted, filler):
    masker = Masker(b"key")
    for secret in planted:
        masker.add(secret)
    for spell in (str, json.dumps, repr):
        text = "".join(
            before + spell(secret) for before, secret in zip(filler, planted, strict=False)
        )
        remains = TOKEN.split(masker.mask(text))
        assert not any(secret in part for secret in planted for part in remains)


@given(secrets, st.binary(max_size=5), st.binary(max_size=5))
def test_a_secret_inside_base64_is_masked(secret, before, after):
    masker = Masker(b"key")
    masker.add(secret)
    assert "<secret:" in masker.mask(base64.b64encode(before + secret.encode() + after).decode())


@given(st.text(max_size=5), st.text())
def test_a_short_vault_value_masks_nothing(secret, text):
    masker = Masker(b"key")
    masker.add(secret)
    assert masker.mask(text) == text


@given(secrets, secrets)
def test_tokens_follow_the_value_and_the_key(first, second):
    assert (Masker(b"a").token(first) == Masker(b"a").token(second)) == (first == second)
    assert Masker(b"a").token(first) != Masker(b"b").token(first)


@given(json_values)
def test_ordinary_values_pass_unchanged(value):
    assume(not re.search("pass|secret|token|key", json.dumps(value), re.I))
    assert values.plain(value) == value


@given(
    st.lists(st.dictionaries(st.text(), json_values, max_size=3), max_size=5),
    st.binary(max_size=30),
)
def test_both_readers_return_every_whole_message_and_skip_junk(bodies, junk):
    sent = [{**body, "t": "x"} for body in bodies]
    stream = (
        b"".join(b"!" + junk.replace(b"\n", b"") + b"\n" + encode(each) for each in sent)
        + b'{"t": "cut"'
    )
    assert list(messages(stream.split(b"\n")[-1:])) == []
    assert list(messages(line + b"\n" for line in stream.split(b"\n")[:-1])) == sent
    ours, theirs = socket.socketpair()
    channel, received = Channel(ours), []
    with theirs:
        for start in range(0, len(stream), 7):
            theirs.sendall(stream[start : start + 7])
            received += iter(lambda: channel.receive(wait=False), None)
    assert (received, channel.receive(), channel.closed) == (sent, None, True)
    channel.close()


_names = st.text("abcdef", min_size=1, max_size=5)
_ports = st.integers(1, 65535)
_ssh_words = st.lists(
    st.one_of(
        st.tuples(
            st.sampled_from(
                ["-l {}", "-l{}", "-o User={}", '-oUser="{}"', "-o user\t{}", "-Cl {}"]
            ),
            _names,
        ),
        st.tuples(
            st.sampled_from(
                ["-p {}", "-o Port={}", "-4p{}", "-o PORT\t=\t{}", "-o ServerAliveInterval={}"]
            ),
            _ports,
        ),
        st.tuples(st.sampled_from(["-o HostName={}", "-C", "-o Compression=no"]), _names),
    ).map(lambda pair: pair[0].format(pair[1]).split(" ")),
    max_size=6,
)


@settings(max_examples=80)
@given(_ssh_words, st.sampled_from(["host", "someone@host"]))
def test_the_parser_agrees_with_ssh(words, host):
    if not shutil.which("ssh"):
        lab.lacking("needs ssh")
    argv = ("ssh", "-F", "/dev/null", *(word for each in words for word in each), host)
    printed = subprocess.run(
        ["ssh", "-G", *argv[1:]], capture_output=True, text=True, check=True
    ).stdout
    truth = dict(line.split(" ", 1) for line in printed.splitlines())
    parsed = ssh.parse(argv)
    assert {name: value for name, value in parsed.items() if name in truth}.items() <= truth.items()
    assert "hostname" in parsed


@given(st.lists(any_text, min_size=1, max_size=6))
def test_the_parser_takes_any_words(words):
    assert "hostname" in ssh.parse(("ssh", *words))


def _steps(names):
    play = (Frame("play", "all", "", ""),)
    return [
        Step(f"{name}{n}", f"{name}{n}", name, "debug", "site.yml", n, n, "", play)
        for n, name in enumerate(names)
    ]


@given(st.text("abcd", max_size=12), st.text("abcd", max_size=12))
def test_alignment_uses_every_step_once(first, second):
    pairs = align(_steps(first), _steps(second))
    assert sorted(a for a, _ in pairs if a is not None) == list(range(len(first)))
    assert sorted(b for _, b in pairs if b is not None) == list(range(len(second)))


@given(st.permutations("abcdefgh"), st.lists(st.integers(0, 8), max_size=4))
def test_alignment_finds_moved_tasks_among_added_ones(order, places):
    second = list(order)
    for number, place in enumerate(places):
        second.insert(place, f"new{number}")
    pairs = align(_steps("abcdefgh"), _steps(second))
    assert {("abcdefgh"[a], second[b]) for a, b in pairs if a is not None and b is not None} == {
        (n, n) for n in order
    }


@given(json_values, json_values)
def test_a_diff_is_symmetric_and_empty_between_equals(first, second):
    def paths(one, other):
        return {
            path for path, _, _ in differences(Noise(same_run=True), 0, {"v": one}, {"v": other})
        }

    assert paths(first, first) == set()
    assert paths(first, second) == paths(second, first)


_folders = st.lists(st.sampled_from(["a", "b", ".ansible_async"]), min_size=1, max_size=3).map(
    "/".join
)


@given(_folders, _folders, _folders)
def test_an_unknown_home_raises_no_alarm_that_it_could_answer(home, tail, other):
    assert could_be_equal(f"~/{tail}", f"/{home}/{tail}")
    assert could_be_equal(f"~/{tail}", f"/{other}") == f"/{other}".endswith(f"/{tail}")


@given(st.sets(st.integers(0, 2000), min_size=1))
def test_host_sets(numbers):
    hosts = HostSet(sum(1 << number for number in numbers))
    assert (list(hosts), len(hosts), hosts.first) == (sorted(numbers), len(numbers), min(numbers))


_conditions = st.recursive(
    st.sampled_from(["true", "false", "'a or b' == 'c'", "(1 if true else 0)", "[1, 2] == [1]"]),
    lambda inner: st.tuples(
        inner, st.sampled_from(["%s and %s", "%s or %s", "(%s or %s)", "not %s and %s"]), inner
    ).map(lambda t: t[1] % (t[0], t[2])),
)


@given(_conditions)
def test_a_conditions_parts_come_to_what_it_does(text):
    def value(expression):
        return bool(jinja2.Environment().compile_expression(expression)())

    operator, parts = jinja.split(text)
    assert (any if operator == "or" else all)(map(value, parts)) == value(text)


@given(
    st.lists(st.tuples(st.binary(max_size=20), st.binary(max_size=20)), max_size=5),
    st.integers(1, 9),
    st.sampled_from([b"\n", b"\r\n"]),
)
def test_frames_come_out_of_a_stream_however_it_is_cut(pairs, size, newline):
    marker, sent = b"\x02tap0123", [b"1" + base64.b64encode(frame) for _, frame in pairs]
    stream = b"".join(
        other + marker + frame + newline for (other, _), frame in zip(pairs, sent, strict=True)
    )
    frames = Frames(marker)
    found = [frames.split(stream[at : at + size]) for at in range(0, len(stream), size)]
    assert b"".join(rest for rest, _ in found) == b"".join(other for other, _ in pairs)
    assert [frame for _, each in found for frame in each] == sent

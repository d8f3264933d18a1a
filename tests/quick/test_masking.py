"""Names, places and the search itself, and erasing what was learned late."""

import base64
import contextlib
import json
import shlex
import sqlite3
from urllib.parse import quote, quote_plus

import lab
import made
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pbdebug.model import Mode, RunState
from pbdebug.probe.secrets import names
from pbdebug.probe.secrets.masking import Masker
from pbdebug.probe.secrets.string_search import StringSearch
from pbdebug.probe.secrets.walking import marked_leaves
from pbdebug.probe.terms import TOKEN
from pbdebug.recorder import Recorder
from pbdebug.session.recorded import RecordedSession
from pbdebug.store import Recording

secrets = (
    st.text(st.characters(exclude_categories=("Cs",)), min_size=6, max_size=40)
    .map(str.strip)
    .filter(lambda s: len(s) >= 6)
)
CROWD = [f"bystander-{number}" for number in range(40)]


@pytest.mark.parametrize(
    "name",
    [
        "adminPassword",
        "aws_secret_access_key",
        "PGPASSWORD",
        "SSHPASS",
        "MYSQL_PWD",
        "db_pass",
        "apiKey",
        "X-Api-Key",
        "Authorization",
        "password2",
        "secret_key_base",
        "mail_passwords",
        "redis_requirepass",
        "ansible_httpapi_session_key",
        "ansible_hashi_vault_secret_id",
    ],
)
def test_a_name_for_a_secret(name):
    assert names.is_password_name(name)


@pytest.mark.parametrize(
    "name",
    [
        "password_file",
        "token_ttl",
        "update_password",
        "bypass",
        "compass",
        "PWD",
        "OLDPWD",
        "proxy_pass",
        "public_key",
        "key",
        "server_tokens",
        "NOPASSWD",
        "<secret:740270>",
        "<secret:db_password_3fa2c1>",
        "ansible_ssh_private_key_file",
    ],
)
def test_an_ordinary_name(name):
    assert not names.is_password_name(name)


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        (
            "-----BEGIN EC PRIVATE KEY-----\n",
            "MHcCAQEE\nIObL+x/9==",
            "\n-----END EC PRIVATE KEY-----",
        ),
        ("ann:", "$6$salt$" + "Ab1./" * 17, ":19000:"),
        ("ann:", "$2b$12$" + "Ab1" * 17, ""),
        ("ann:", "$y$j9T$salt$" + "Ab1" * 14, ":"),
        ("userPassword: ", "{SSHA}" + "Ab1+" * 8, ""),
        ("BY '", "*" + "A1" * 20, "'"),
        ("port 1\nrequirepass ", "Hunter-22", "\n"),
        ("", base64.b64encode(b"-----BEGIN RSA PRIVATE KEY-----\n" + b"x" * 40).decode(), ""),
    ],
)
def test_a_secret_known_by_its_form(before, secret, after):
    masker = Masker(b"key")
    assert masker.mask(before + secret + after) == before + masker.token(secret) + after


def test_a_kubernetes_secret_and_no_other_object():
    objects = [{"kind": kind, "data": {"tls.crt": kind}} for kind in ("Secret", "ConfigMap")]
    assert [(k, v) for k, v, secret in marked_leaves(objects) if secret] == [("tls.crt", "Secret")]


@given(secrets, st.text(max_size=80))
def test_a_token_names_its_variable_in_a_form_that_is_still_a_token(secret, name):
    masker = Masker(b"key")
    token = masker.token(secret, name)
    assert TOKEN.fullmatch(token) and token[-7:] == masker.nameless_token(secret)[-7:]
    assert masker.mask(token) == token


def test_what_stands_under_a_secret_name():
    value = {
        "mail_passwords": {"ann": "a"},
        "tokens": ["b"],
        "secrets": [{"name": "c", "value": "d"}],
        "token": {"ttl": "e"},
    }
    assert {leaf for _, leaf, secret in marked_leaves(value) if secret} == {"a", "b", "d"}


@pytest.mark.parametrize(
    "text",
    [
        "postgres://app:%s@db/app",
        "redis://:%s@cache",
        "-H 'Authorization: Bearer %s'",
        '{"Authorization": "Basic %s"}',
        "Server=db;Pwd=%s;",
        "host=db password=%s",
        "https://x/?a=1&token=%s",
    ],
)
def test_a_secret_known_by_its_place(text):
    masker = Masker(b"key")
    assert masker.mask(text % "Hunter-22") == text % masker.token("Hunter-22")
    assert "Hunter" not in masker.mask("it was Hunter-22")


@pytest.mark.parametrize(
    "text",
    [
        "http://web:8080/a@b",
        "update_password=always",
        "password={{ pw }}",
        "-----BEGIN PUBLIC KEY-----\nMFkwEwYH\n-----END PUBLIC KEY-----",
        "awk '{print $1$2}' $5$6",
        "Authorization: required for this",
    ],
)
def test_a_place_that_holds_none(text):
    assert Masker(b"key").mask(text) == text


@given(
    st.text("a?é漢\U0001f600", max_size=60),
    st.lists(st.tuples(st.integers(0, 30), st.integers(6, 20))),
)
def test_the_index_finds_what_a_plain_search_does(text, parts):
    needles = [text[at : at + length].ljust(length, "a") for at, length in parts]
    expected = {
        (at, at + len(n)) for n in needles for at in range(len(text)) if text.startswith(n, at)
    }
    crowded = StringSearch([*needles, *CROWD, *(each[-7:] for each in CROWD)])
    assert set(crowded.spans(text)) == set(StringSearch(needles).spans(text)) == expected


ENCODINGS = (
    str,
    json.dumps,
    repr,
    shlex.quote,
    quote,
    quote_plus,
    lambda s: json.dumps(s, ensure_ascii=False),
)


@given(secrets, st.text(max_size=9), st.booleans(), st.binary(max_size=3))
def test_no_learned_secret_survives_in_any_encoding(secret, before, crowded, padding):
    masker = Masker(b"key")
    for each in (secret, *(CROWD if crowded else [])):
        masker.add(each)
    for encode in ENCODINGS:
        written = encode(secret)
        left = TOKEN.split(masker.mask(before + written + before))
        assert len(left) > 1 and not any(written in part or secret in part for part in left)
    encoded = base64.b64encode(padding + secret.encode()).decode()
    assert len("".join(TOKEN.split(masker.mask(encoded)))) <= 10


@given(secrets)
def test_two_spellings_of_one_secret_still_differ(secret):
    masker = Masker(b"key")
    masker.add(secret)
    assert masker.mask(secret) != masker.mask(base64.b64encode(secret.encode()).decode())


def test_a_late_secret_is_erased_from_every_table_even_a_new_one(tmp_path):
    late, path = "Canary-l\u00e4te", tmp_path / "a.pbd"
    recording = Recording.create(path)
    recording.commit()
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(
            "CREATE TABLE future (note TEXT); INSERT INTO future VALUES ('\"Canary-l\\u00e4te\"');"
        )
    recorder, step = Recorder(made.run(Mode.TWIN), recording), made.step(name=f"Use {late}")
    recorder.take(0, {"t": "arguments", "words": [late]})
    for side, engine in enumerate(("vanilla", "mitogen")):
        for event in made.events_of(
            step, f"web-{late}", result={late: f"{late} {side}"}, engine=engine
        ):
            recorder.take(
                side,
                {**event, "label": late, "result": event["result"]}
                if event["t"] == "item"
                else event,
            )
    for kind in ("output", "warning"):
        recorder.take(0, {"t": kind, "text": late})
    recorder.take(0, {"t": "source", "name": late, "text": late * 100})
    recorder.journal.flush()
    assert b"Canary" in lab.contents(path)
    recorder.redact(
        {"t": "redact", "tokens": {late: "<secret:aaaaaa>", "vanilla": "<secret:bbbbbb>"}}
    )
    recorder.end(9.0, RunState.FINISHED)
    recording.close()
    assert b"Canary" not in lab.contents(path)
    assert "Canary" not in repr(
        [recorder.summary.steps, recorder.summary.hosts, recorder.summary.run]
    )
    with RecordedSession.open(path, thoroughly=True) as session:
        assert session.summary.steps[0].name == "Use <secret:aaaaaa>"
        assert session.summary.run.sides[0].engine == "vanilla"

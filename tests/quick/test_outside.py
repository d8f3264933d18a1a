"""What is read from outside: an editor's bytes, and a playbook that is to be split."""

import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pbdebug.dap import wire
from pbdebug.runners.stacks.request import parse
from pbdebug.runners.workers import splitting


@given(st.binary(), st.text())
def test_a_request_is_read_whatever_body_came_before_it(noise, text):
    body = json.dumps(
        {"seq": 7, "type": "request", "command": "x", "arguments": {"a": text}}, ensure_ascii=False
    ).encode()
    data = b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(each), each) for each in (noise, body))
    first, second = wire.requests(io.BytesIO(data))
    assert first.problem and second == wire.Request(7, "x", {"a": text})


@given(st.lists(st.text(), min_size=1), st.integers(1, 9))
def test_each_host_goes_to_one_worker(hosts, workers):
    shares = splitting.shares(hosts, min(workers, len(hosts)))
    assert all(shares) and [host for share in shares for host in share] == hosts


@pytest.mark.parametrize(
    ("name", "text", "word"),
    [
        ("site.yml", "- hosts: all\r\n  serial: 2\r\n", "site.yml:2: `serial`"),
        ("tasks/Debian.yml", "- {command: x, run_once: yes}", "`run_once`"),
        ("templates/conf.j2", "{{ hostvars[peer].ansible_host }}", "`hostvars`"),
        ("group_vars/all.yml", "peers: '{{ ansible_play_hosts }}'", "list of hosts"),
        ("ansible.cfg", "[defaults]\nany_errors_fatal = True\n", "`any_errors_fatal`"),
        (
            "tasks/Debian.yml",
            "- {command: x, run_once: false}\n# serial: 1\n- x: hostvars[inventory_hostname]\n  run_once: no\n",
            "",
        ),
        ("unrelated.yml", "- {command: x, run_once: true}", ""),
    ],
)
def test_what_a_split_would_change_is_found_where_the_playbook_leads(tmp_path, name, text, word):
    files = {
        "site.yml": "- tasks: [include_tasks: 'tasks/{{ os }}.yml', template: {src: conf.j2}]",
        name: text,
    }
    for path, content in files.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text("\ufeff" + content)
    found = splitting.hazards(tmp_path, ["site.yml"])
    assert [word in each for each in found] == ([True] if word else [])


def test_a_stack_takes_any_requirement():
    versions, others = parse("ansible>=11,<13, mitogen==0.3.8 requests[socks,security],jmespath")
    assert (list(versions), others) == (
        ["mitogen"],
        ["ansible<13,>=11", "requests[security,socks]", "jmespath"],
    )

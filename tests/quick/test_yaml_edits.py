"""A remedy changes what a file means in one way, and leaves every other line as it was."""

import subprocess

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pbdebug.trial.yaml_edits import CannotEdit, Document, unified_diff

FORK = {"vars": {"mitogen_task_isolation": "fork"}}
TASKS = [
    "- ping:",
    "- name: a  # why\n  command: b",
    "- shell: |\n    one\n\n    # two\n",
    "- shell: >-\n    one\n  vars:\n    own: 1  # kept\n  when: x",
    "- {name: flow, ping: }",
    "- {ping: , vars: {own: 1}}",
    "- debug:\n    msg:\n      - a\n      - {b: c}",
    '-\n  name: "two\n    lines"\n  ping:\n  vars: {}',
]


@given(
    st.lists(st.sampled_from(TASKS), min_size=1, max_size=4),
    st.data(),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\ufeff"]),
    st.booleans(),
)
def test_an_edit_does_only_what_it_is_for(tasks, data, newline, mark, has_last_newline):
    text = "".join(f"# about {n}\n{task}\n" for n, task in enumerate(tasks))
    text = mark + (text if has_last_newline else text.rstrip()).replace("\n", newline)
    number = data.draw(st.integers(0, len(tasks) - 1))
    line = yaml.compose(text).value[number].start_mark.line + 1
    document, expected = Document(text), yaml.safe_load(text)
    edited = document.with_([*document.add(line, FORK), *document.put_before(line, {"meta": "x"})])
    expected[number]["vars"] = {**expected[number].get("vars", {}), **FORK["vars"]}
    expected.insert(number, {"meta": "x"})
    assert [
        {k: str(v).strip() if k == "shell" else v for k, v in t.items()}
        for t in yaml.safe_load(edited)
    ] == [{k: str(v).strip() if k == "shell" else v for k, v in t.items()} for t in expected]
    assert edited.startswith(mark) and edited.count("#") == text.count("#")
    assert newline == "\n" or edited.count("\n") == edited.count("\r\n")


def test_plays_and_roles_are_edited_in_place():
    text = "- hosts: all  # all\n  roles:\n    - plain\n    - role: named\n- {hosts: b, strategy: free}\n"
    document = Document(text)
    linear = {"strategy": "linear"}
    splices = [
        *document.add(1, linear, "hosts"),
        *document.add(5, linear, "hosts"),
        *document.add(3, FORK),
        *document.add(4, FORK),
    ]
    assert yaml.safe_load(document.with_(splices)) == [
        {"hosts": "all", **linear, "roles": [{"role": "plain", **FORK}, {"role": "named", **FORK}]},
        {"hosts": "b", **linear},
    ]


def test_variables_that_other_tasks_share_are_left_alone():
    with pytest.raises(CannotEdit):
        Document("- ping:\n  vars: &shared {a: 1}\n- ping:\n  vars: *shared\n").add(3, FORK)


@pytest.mark.parametrize("before", ["- ping:\r\n", "- ping:", "\ufeff- ping:\n"])
def test_git_applies_the_patch(tmp_path, before):
    document = Document(before)
    after = document.with_(document.add(1, FORK))
    (tmp_path / "a b.yml").write_bytes(before.encode())
    patch = unified_diff("a b.yml", before, after).encode()
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch, cwd=tmp_path, check=True)
    assert (tmp_path / "a b.yml").read_bytes() == after.encode()

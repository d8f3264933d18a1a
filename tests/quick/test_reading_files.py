"""Properties of what causes and reproductions parse."""

import yaml
from hypothesis import given
from hypothesis import strategies as st

from pbdebug.causes import misspelling
from pbdebug.causes.documents import Document
from pbdebug.repro.drafts import Draft, as_text

NAMES = st.from_regex(r"[a-z]{2}[a-z_]{4,10}[0-9]", fullmatch=True)
LEAVES = st.integers() | st.booleans() | st.none() | st.text("ab {}:#'\"\n-", max_size=8)
DATA = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(NAMES, DATA, min_size=1, max_size=4), st.sampled_from([False, None]))
def test_a_document_knows_the_line_and_value_of_each_key(data, flow):
    text = yaml.safe_dump(data, default_flow_style=flow)
    keys = {key.name: key.field for key in Document(text).keys if not key.parents}
    assert {name: field.data() for name, field in keys.items()} == data
    assert all(name in text.split("\n")[field.line - 1] for name, field in keys.items())


@given(st.text("ab:-[]{}\n =&*#", max_size=40))
def test_any_text_is_a_document(text):
    document = Document(text)
    assert all(1 <= key.field.line <= len(document.lines) for key in document.keys)
    assert all(first <= last for first, last in document.parts())


@given(st.from_regex(r"[a-z]{7,12}", fullmatch=True), st.integers(1, 4))
def test_a_dropped_letter_is_a_misspelling_and_another_word_is_none(name, at):
    assert misspelling.nearest(name[:at] + name[at + 1 :], [name, "XYZ"]) == name
    assert not misspelling.nearest(name, ["QRSTUVWX"])


@given(st.dictionaries(NAMES, DATA, min_size=1, max_size=3))
def test_a_reproduction_keeps_a_hosts_values_and_never_makes_them_templates(data):
    class Loader(yaml.SafeLoader):
        def construct_yaml_str(self, node):
            assert "{{" not in node.value
            return node.value

    Loader.add_constructor("tag:yaml.org,2002:str", Loader.construct_yaml_str)
    Loader.add_constructor("!unsafe", lambda _, node: node.value)
    text = Draft(variables=as_text(data), tasks=[{"debug": None}]).files()["site.yml"]
    assert yaml.load(text, Loader)[0]["vars"] == data

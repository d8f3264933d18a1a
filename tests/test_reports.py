"""Every format, from real runs. Only the fleet is a generated recording."""

import io
import json
import re
from html.parser import HTMLParser
from importlib import resources
from xml.etree import ElementTree

import jsonschema
import lab
import pytest
from markdown_it import MarkdownIt

from pbdebug import reports
from pbdebug.model import Finding, Group, HostSet, Run, Side, Step
from pbdebug.reports.aliases import Aliases
from pbdebug.session.recorded import RecordedSession
from pbdebug.store import Recording

SCHEMA = json.loads(resources.files(reports).joinpath("report.schema.json").read_text())
NASTY = "<b>x</b> | ``` [link](y) *z* ]]> &amp; 漢"
PLAYBOOK = f"""
    - setup: gather_subset=min filter=ansible_distribution*,ansible_python_version
    - name: {json.dumps(NASTY + chr(27) + "[31m")}
      command: "true"
      environment:
        RELEASED: 2026-03-01
      ignore_errors: true
    - name: Shout
      shell: printf '\\033]0;title\\007</pre><script>1</script>\\n```\\n# x\\377' >&2; exit 3
      ignore_errors: true
    - name: Misspell
      debug:
        msg: "{{{{ ansible_conection }}}}"
      when: inventory_hostname == "web2"
"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.ids, self.text = [], set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links |= {value for name, value in attrs if name in ("href", "src")}
        self.ids |= {f"#{value}" for name, value in attrs if name == "id"}

    def handle_data(self, data):
        self.text += data


def render(recording, format, silence=(), **options):
    stream = io.StringIO()
    with RecordedSession.open(recording, silence) as session:
        reports.write(session, format, stream, **options)
    return stream.getvalue()


def checked(text):
    report = json.loads(text)
    jsonschema.validate(report, SCHEMA)
    return report


def readable(recording, format, **options):
    """What a person ends up seeing."""
    text = render(recording, format, **options)
    if format == "markdown":
        return Page(MarkdownIt("js-default", {"html": True}).render(text)).text
    if format == "junit":
        elements = ElementTree.fromstring(text).iter()
        return "\n".join(f"{' '.join(e.attrib.values())} {e.text}" for e in elements)
    return Page(text).text if format == "html" else text


@pytest.fixture(scope="module")
def twin(tmp_path_factory):
    project = lab.Project(tmp_path_factory.mktemp("twin"))
    project.local_hosts("web1", "web2", "web3")
    project.play(PLAYBOOK)
    project.env.update(ANSIBLE_FORKS="7", ANSIBLE_MODULE_STRICT_UTF8_RESPONSE="False")
    project.run("--compare", "twin", "--record", project.root / "twin.pbd")
    return project.root / "twin.pbd"


PEOPLE = [format for format in reports.FORMATS if format != "json"]


def test_json_follows_its_schema(twin):
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    report = checked(render(twin, "json"))
    (finding,) = [each for each in report["findings"] if each["rule"] == "refused-type"]
    assert finding["task"] == NASTY + "\x1b[31m"
    assert finding["hosts"] == ["web1", "web2", "web3"]
    assert finding["values"] == {"vanilla": None, "mitogen": "date"}
    assert finding["consequences"]
    assert {
        "task": "Shout",
        "path": "site.yml:10",
        "host": "web3",
        "status": {"vanilla": "failed", "mitogen": "failed"},
        "handled": {"vanilla": "ignored", "mitogen": "ignored"},
        "replayed": False,
    } in report["steps"]
    assert len(report["steps"]) == 4 * 3
    assert len(report["timing"]["tasks"]) == 4


@pytest.mark.parametrize("format", PEOPLE)
def test_every_format_tells_the_whole_story(twin, format):
    report, text = json.loads(render(twin, "json")), readable(twin, format)
    finding = report["findings"][0]
    wanted = [finding["title"], finding["evidence"][0], finding["fix"], finding["path"]]
    wanted += [finding["consequences"][0]["title"], "4 of 4 tasks compared", "speed-up"]
    wanted += ["ansible_connection", "ignored=1", "exit status 3", str(twin)]
    assert [each for each in wanted if each not in text] == []


@pytest.mark.parametrize("format", PEOPLE)
def test_text_from_the_run_stays_text(twin, format):
    text = readable(twin, format)
    assert NASTY + "\\x1b[31m" in text
    assert "\\x1b]0;title\\x07</pre><script>1</script>" in text
    assert not re.search("[\x00-\x09\x0b-\x1f]", render(twin, format))


def test_markdown_has_what_a_maintainer_asks_for_and_no_markup_from_the_run(twin):
    page = Page(MarkdownIt("js-default", {"html": True}).render(render(twin, "markdown")))
    assert not {"script", "b", "a", "em"} & set(page.tags)
    assert page.tags.count("h1") == 1
    python = r"3\.\d+\.\d+"
    assert re.search(rf"Target Python.*web1, web2, web3.*{python}", page.text, re.DOTALL)
    assert "RELEASED: 2026-03-01" in page.text
    assert re.search(r"ANSIBLE_FORKS\s+7", page.text)


def test_html_is_one_file_with_a_folded_map_and_the_panes(twin):
    page = Page(render(twin, "html"))
    assert not {"script", "link", "img"} & set(page.tags)
    assert page.links
    assert page.links <= page.ids
    assert "web1 +1" in page.text
    assert all(title in page.text for title in ("Connection", "Payload types", "Async paths"))


def test_junit_fails_on_problems_and_unhandled_failures_only(twin):
    root = ElementTree.fromstring(render(twin, "junit"))
    failed = [
        case.get("name") for case in root.iter("testcase") if case.find("failure") is not None
    ]
    assert failed == [f"refused-type: {NASTY}\\x1b[31m", "Misspell"]
    assert root.get("failures") == "2"
    assert root.get("tests") == str(len(list(root.iter("testcase"))))


def test_silenced_findings_are_counted(twin):
    report = checked(render(twin, "json", silence=["refused-type"]))
    assert "refused-type" not in [finding["rule"] for finding in report["findings"]]
    assert report["silenced"]["count"] == 1
    assert "1 silenced" in render(twin, "text", silence=["refused-type"])


def test_colour_adds_only_styles(twin):
    coloured = render(twin, "text", colour=True)
    assert "\x1b[1;31m! PROBLEM" in coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured).split() == render(twin, "text").split()


def test_an_ascii_stream_still_gets_the_report(twin):
    stream = io.TextIOWrapper(io.BytesIO(), "ascii")
    with RecordedSession.open(twin) as session:
        reports.write(session, "text", stream)
    assert b"&amp; \\u6f22" in stream.buffer.getvalue()


@pytest.mark.parametrize("format", ["text", "json"])
def test_the_everyday_formats_import_nothing_heavy(twin, project, format):
    done = project.pbdebug("report", twin, "--format", format, PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in done.err.splitlines()}
    assert "pbdebug.reports.content" in imported
    assert not imported & {"rich", "textual", "ansible"}


def test_silence_does_not_read_as_safe(project):
    project.play("- ping:\n- name: Second\n  ping:")
    recording = project.root / "off.pbd"
    done = project.run("--compare", "off", "--record", recording, script="skip\nquit")
    report = checked(done.out)
    assert [run["label"] for run in report["runs"]] == ["vanilla"]
    for format in PEOPLE:
        text = readable(recording, format)
        assert "No problems" not in text and "succeeded" not in text
        assert "stopped before its end" in text
        assert report["interventions"][0]["text"] in text


def test_a_run_that_never_started_says_why(project):
    project.write("site.yml", "- hosts: all\n  taks: []\n")
    report = checked(project.run().out)
    assert "taks" in report["error"]
    assert report["recording"] is None
    root = ElementTree.fromstring(project.run("--format", "junit").out)
    assert "taks" in root.find(".//error").text
    assert "Nothing was compared" in root.find(".//skipped").text


def test_anonymize_hides_hosts_addresses_users_and_homes_in_every_format(project):
    project.stack = lab.OLDEST
    settings = {"ansible_host": "127.0.0.1", "ansible_port": lab.free_ports()[0]}
    settings |= {"ansible_user": "{{ login }}", "login": "wendeline"}
    settings |= {
        "ansible_ssh_private_key_file": "/home/kasimir/key",
        "ansible_become_user": "dbowner",
    }
    project.inventory(["shop.acme.example"], settings)
    project.play("- name: Ask shop.acme.example as dbowner\n  ping:\n  become: true")
    recording = project.dir / "run.pbd"
    report = checked(project.run("--record", recording).out)
    assert report["steps"][0]["status"] == {"vanilla": "unreachable", "mitogen": None}

    private = ["acme", "127.0.0.1", "wendeline", "kasimir", "dbowner", str(project.dir)]
    private.append(str(project.home))
    for format in reports.FORMATS:
        plain = render(recording, format)
        hidden = render(recording, format, anonymize=True)
        assert all(name in plain for name in private)
        assert [name for name in private if name in hidden] == []
        assert "{{ login }}" in hidden
    report = checked(project.pbdebug("report", recording, "--format", "json", "--anonymize").out)
    finding = report["findings"][0]
    assert finding["hosts"] == list(report["runs"][0]["recap"]) == ["host-1"]
    assert finding["values"]["vanilla"] in finding["evidence"][0]
    for format in PEOPLE:
        text = readable(recording, format)
        assert "predicted" in text
        assert report["coverage"]["gaps"][0]["reason"] in text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("web1 WEB1 web10 web1_log cobweb1", "host-1 host-1 host-2 host-1_log cobweb1"),
        ("10.0.0.1:22, 10.0.0.12 and 10.0.0.1.", "address-1:22, address-2 and address-1."),
        ("[fe80::1]:22 02:42:ac:11:00:02", "[address-1]:22 address-2"),
        ("/home/ann/x ~ann /Users/bo.b", "/home/user-1/x ~user-1 /Users/user-2"),
        ("/srv/ann-home/x", "/home/home-1/x"),
        ("2.19.15 12:30:45 std::map 0.0.0.0 root ansible_user", None),
    ],
)
def test_aliases(text, expected):
    aliases = Aliases()
    aliases.host("web1")
    aliases.host("web10")
    aliases.home("/srv/ann-home")
    for user in ("ann", "root", "ansible", "{{ login }}"):
        aliases.user(user)
    assert aliases.replace(text) == (expected or text)


@pytest.mark.parametrize("format", PEOPLE)
def test_a_fleet_is_folded_and_few_of_its_cells_are_read(tmp_path, format):
    hosts, tasks = 1000, 100
    recording = Recording.create(tmp_path / "fleet.pbd")
    sides = Side("vanilla", "vanilla", live=True), Side("mitogen", "mitogen", live=True)
    recording.put_run(Run("twin", sides))
    for host in range(hosts):
        recording.put_host(host, f"web{host}")
    everyone = HostSet((1 << hosts) - 1)
    for task in range(tasks):
        step = Step(str(task), str(task), f"Task {task}", "ping", "site.yml", 1, 1, "", ())
        groups = [Group(("ok", "failed"), (0,), "compared", "results", everyone)]
        recording.put_step(task, step, groups, (2, 1))
    words = (
        "status-differs",
        "problem",
        "result",
        "It fails",
        "status",
        ("ok", "failed"),
        (),
        "",
        "",
    )
    recording.put_finding(Finding(*words, id=0, step=0, host=0, steps=(0,), hosts=everyone))
    recording.commit()
    recording.close()

    class Counting(RecordedSession):
        read = 0

        def cell(self, *place):
            self.read += 1
            return super().cell(*place)

    stream = io.StringIO()
    with RecordedSession.open(recording.path) as opened:
        session = Counting(opened.summary, opened.recording)
        reports.write(session, format, stream)
    text = stream.getvalue()
    assert "web4 and 995 more hosts" in text
    assert "web500" not in text
    assert "cut short" in text
    assert "2.00x" in text
    assert session.read < 5 * tasks

"""What a stranger's knowledge base, case or network can reach."""

import os
import pickle
import sys
from pathlib import Path

import pytest

import expert
from tests.beliefs.test_bayes_net_reading import XML
from tests.support.helpers import load_errors

NAMING = [
    'include "{}"',
    'predicate p(a)  facts p from "{}"',
    'table t from "{}"',
    'model m: bayes_net from "{}"',
]
_EVENTS = ("open", "exec", "compile", "import", "socket.", "subprocess.", "os.system", "os.exec", "pickle.")
_watchers = []


def _audit(event, arguments):
    if _watchers and event.startswith(_EVENTS):
        _watchers[-1].append((event, str(arguments[0])))


sys.addaudithook(_audit)


def effects(work):
    """The files that it opens, the code that it compiles, and any socket or process, once it has warmed up."""
    work()
    _watchers.append(seen := [])
    try:
        work()
    finally:
        _watchers.pop()
    return seen


@pytest.fixture
def inside(tmp_path):
    """A folder with ways out of it, to a file that would load and to one whose faults would quote it."""
    inside = tmp_path / "rules"
    for folder in (inside / "parts", tmp_path / "rules-private"):
        folder.mkdir(parents=True)
    for secret in ("secret.kb", "rules-private/secret.kb"):
        (tmp_path / secret).write_text("hush hush")
    (tmp_path / "common.kb").write_text("attribute outer: yes/no")
    (inside / "names.kb").write_text("attribute inner: yes/no")
    (inside / "parts" / "up.kb").write_text('include "../names.kb"')
    for link, target in {"file.kb": "../secret.kb", "out": "..", "loop": "loop", "same": "parts"}.items():
        (inside / link).symlink_to(target)
    return inside


WAYS_OUT = ["../secret.kb", "..\\\\secret.kb", "parts/../../secret.kb", "../rules-private/secret.kb"]
WAYS_OUT += ["{outside}/secret.kb", "file.kb", "out/secret.kb", "../absent.kb"]


@pytest.mark.parametrize("statement", NAMING)
@pytest.mark.parametrize("path", WAYS_OUT)
def test_no_way_leads_out_of_the_folder(inside, statement, path):
    text = statement.format(path.format(outside=inside.parent))
    assert "outside the folder" in load_errors(text, folder=inside)[0].message
    assert effects(lambda: load_errors(text, folder=inside)) == []
    (inside / "main.kb").write_text(text)
    with pytest.raises(expert.LoadError, match="outside the folder"):
        expert.load(inside / "main.kb", confine_to=inside)


def test_a_loop_of_links_does_not_hide_a_way_out(inside):
    assert effects(lambda: load_errors('include "loop/../file.kb"', folder=inside)) == []


def test_any_way_that_stays_inside_is_open(inside):
    (link := inside.parent / "link").symlink_to(inside)
    for path in ("parts/up.kb", "same/up.kb", "../rules/names.kb", f"{inside}/names.kb"):
        assert expert.loads(f'include "{path}"', folder=link).inputs == ["inner"]


def test_a_file_is_unconfined_until_the_host_says_so_and_a_text_can_be_given_more_room(inside, command):
    (main := inside / "main.kb").write_text('include "../common.kb"')
    assert expert.load(main).inputs == ["outer"]
    kb = expert.loads(main.read_text(), folder=inside, confine_to=inside.parent)
    assert pickle.loads(pickle.dumps(kb)).inputs == ["outer"]
    for name in ("run", "check", "consult", "graph", "test", "verify", "serve"):
        done = command(name, main, "--confine-to", inside)
        assert done.status == 2
        assert "outside the folder" in " ".join(done.err.split())
    assert command("run", main, "--confine-to", inside.parent).status == 0


def test_the_first_file_is_confined_too(inside):
    with pytest.raises(expert.ExpertError, match="outside the folder"):
        expert.load(inside / "file.kb", confine_to=inside)


@pytest.mark.parametrize("statement", NAMING)
def test_a_text_with_no_folder_opens_nothing(inside, statement, monkeypatch):
    monkeypatch.chdir(inside)
    for path in ("names.kb", inside / "names.kb"):
        assert effects(lambda path=path: load_errors(statement.format(path), confine_to=inside)) == []


@pytest.mark.parametrize("statement", NAMING)
def test_an_address_is_not_a_path(inside, statement):
    for address in ((inside / "names.kb").as_uri(), f"/{inside}/names.kb"):
        text = statement.format(address)
        assert "only files are read" in load_errors(text, folder=inside)[0].message
        assert effects(lambda text=text: load_errors(text, folder=inside)) == []


@pytest.mark.parametrize(
    "declaration",
    ['[<!ENTITY e SYSTEM "{}">]', '[<!ENTITY % p SYSTEM "{}"> %p;]', 'SYSTEM "{}"', '[<!ENTITY e "yes">]'],
)
def test_xml_entities_are_not_expanded(inside, declaration):
    doctype = f"<!DOCTYPE BIF {declaration.format((inside / 'names.kb').as_uri())}>"
    (path := inside / "n.xml").write_text(doctype + XML[XML.index("<BIF") :].replace("</NAME>", "&e;</NAME>"))

    def refused():
        with pytest.raises(expert.LoadError, match="entities are not read"):
            expert.load(path)

    assert effects(refused) == [("open", str(path))]


def test_texts_stay_texts(tmp_path):
    trap = f"__import__('pathlib').Path('{tmp_path}/made').touch()"
    odd = [trap, "{0.__class__}", "{who.__class__}", "%(who)s %n", "$(id) `id`", "'); x = ('"]
    values = ", ".join(f'"{each}"' for each in odd)
    text = f"""attribute who: text  attribute kind: one of {values}  predicate p(a)  goal p(?x)
        if kind is ?k then p(?k)  if who is known then advise "{{who}} {{{{0}}}} %s" """

    def work():
        kb = expert.loads(text)
        for each in odd:
            result = kb.run({"who": each, "kind": each})
            assert result.advice == [f"{each} {{0}} %s"]
            assert result.query("p(?x)") == [{"x": each, "cf": 1.0}]
            assert each in str(result.how())

    assert effects(work) == []
    assert os.listdir(tmp_path) == []  # noqa: PTH208


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('attribute a: text = eval("1")', "eval"),
        ("function system(command: text): number", "system"),
        ("model m: trap", "no kind of model"),
        ('attribute a: text  if a is known then advise "{a.__class__}"', "__class__"),
    ],
)
def test_a_name_finds_no_code(text, fault, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for module in ("trap", "system"):
        (tmp_path / f"{module}.py").write_text(f"open({str(tmp_path / 'made')!r}, 'w')")
    assert fault in load_errors(text, folder=tmp_path)[0].message
    assert not (tmp_path / "made").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", expert.examples())
def test_a_run_opens_only_its_own_files(name, monkeypatch):
    monkeypatch.setenv("EXPERT_KERNELS", "interpreted")
    path = expert.examples()[name]
    seen = effects(lambda: str(expert.load(path).run().how()))
    assert {(event, Path(what).resolve()) for event, what in seen} == {
        ("open", each) for each in expert.load(path).files
    }

"""Layout, spelling and includes."""

import pickle

import pytest

import expert
from tests.support.helpers import flags, load_errors


def test_layout_order_and_letter_case_are_free():
    kb = expert.loads(
        'IF Smell AND gauge IS "LOW" THEN Fault\n\tis\nFlooded CF .5 # so\nAttribute fault:ANY of flooded attribute SMELL:Yes/No attribute Gauge:one of low'
    )
    assert kb.run({"smell": "Y", "GAUGE": "Low"}).conclusions == {"fault": [("flooded", 0.5)]}


@pytest.mark.parametrize(
    "word",
    "model title cost test unit rule table count score goal attribute context stop when ask default label help include threshold function date text one any of first from min sum overrides p".split(),
)
def test_ordinary_words_stay_usable_as_names(word):
    kb = expert.loads(
        f"attribute {word}: number attribute kind: one of {word}, other attribute x: yes/no goal x, {word}\n"
        f"rule r: if {word} > 1 and kind is {word} then x\n"
        f"attribute y: number = {word}\nrule s: if\n{word} < 1 then not x"
    )
    assert kb.run({word: 2, "kind": word}).best("x") is True


def test_names_may_be_in_any_script():
    kb = expert.loads(flags("Größe बुखार 发烧 é") + "if größe and बुखार and 发烧 then e\u0301")
    assert kb.run({"GRÖSSE": True, "बुखार": True, "发烧": True}).best("é") is True


def test_values_that_are_not_names_are_quoted():
    kb = expert.loads(
        'attribute a: one of "head-gasket", "unknown", "say \\"hi\\"", 2 attribute x: yes/no = a in ("unknown", 2)'
    )
    assert [kb.run({"a": a}).best("x") for a in ("unknown", 2, 'say "hi"', None)] == [True, True, False, None]


def test_texts_that_follow_each_other_are_joined():
    assert expert.loads('attribute a: yes/no ask "One"\n"two?" goal a').run().next.prompt == "One two?"


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.replace('"Why"', "“Why”"),
    ],
)
def test_a_file_as_editors_save_it_reads_the_same(saved, tmp_path):
    text = 'attribute a: yes/no # note\nattribute x: number\ntable t "Why"\n| a | then x |\n| yes | 2 |\n'
    (tmp_path / "a.kb").write_bytes(saved(text).encode())
    assert expert.load(tmp_path / "a.kb").run({"a": True}).best("x") == 2
    assert expert.loads(saved(text)).run({"a": True}).best("x") == 2


def test_a_file_that_is_not_utf_8_is_refused_at_the_place(tmp_path):
    (tmp_path / "a.kb").write_bytes('# fine\ntitle "Café"'.encode("cp1252"))
    with pytest.raises(expert.LoadError, match=r"a\.kb:2:11: error: this is not UTF-8"):
        expert.load(tmp_path / "a.kb")


@pytest.fixture
def project(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "main.kb").write_text('include "parts/rules.kb" include "parts/names.kb" title "Main"')
    (tmp_path / "parts/rules.kb").write_text(
        'title "Part" include "names.kb" include "../main.kb" if a then x cf 0.5'
    )
    (tmp_path / "parts/names.kb").write_text(flags("a x"))
    return tmp_path


def test_an_include_is_relative_to_its_file_and_read_once(project):
    kb = expert.load(project / "main.kb")
    assert (kb.title, kb.run({"a": True}).certainty("x")) == ("Main", 0.5)


def test_a_fault_in_an_included_file_is_placed_there(project):
    (project / "parts/names.kb").write_text(flags("a x") + "if b then x")
    with pytest.raises(expert.LoadError) as caught:
        expert.load(project / "main.kb")
    (error,) = caught.value.diagnostics
    assert (error.file, error.line) == (str(project / "parts/names.kb"), 3)


def test_a_pickled_knowledge_base_needs_none_of_its_files(project):
    stored = pickle.dumps(expert.load(project / "main.kb"))
    for file in project.rglob("*.kb"):
        file.unlink()
    assert pickle.loads(stored).run({"a": True}).certainty("x") == 0.5


def test_text_only_reads_files_if_it_is_given_a_folder(project):
    assert "folder" in load_errors('include "parts/names.kb"')[0].message
    assert expert.loads('include "parts/names.kb"', folder=project).inputs == ["a", "x"]


def test_a_missing_include_is_reported_without_the_names_that_it_would_declare(tmp_path):
    (error,) = load_errors('include "gone.kb"\nif a then x', folder=tmp_path)
    assert "gone.kb" in error.message

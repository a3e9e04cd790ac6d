"""`expert graph` draws what the knowledge base says, and keeps texts and files safe."""

import html
import json
import random
import re
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import pytest

import expert
from expert.authoring import graphs

SVG = "{http://www.w3.org/2000/svg}"
RULES = """
attribute wet: yes/no
attribute cold: yes/no
attribute salted: yes/no
attribute size: number
attribute icy: yes/no
attribute slow: yes/no
attribute fee: number
attribute double: number = 2 * fee
rule freeze: if wet and cold then icy
rule salt overrides freeze: if salted then not icy cf 0.5
rule care: if icy and wet then slow
table fees
    | size | then fee |
    | < 2  | 1        |
    | -    | 5        |
"""


def arrows(graph):
    return {(graph.nodes[a].label, graph.nodes[b].label, kind) for a, b, kind in graph.edges}


def plain(*pairs):
    return {(*pair.split(" > "), "feeds") for pair in pairs}


def test_a_goal_keeps_only_what_bears_on_it():
    kb = expert.loads(RULES)
    icy = plain("wet > rule freeze", "cold > rule freeze", "rule freeze > icy", "salted > rule salt")
    icy |= {("rule salt", "icy", "against"), ("rule salt", "rule freeze", "overrides")}
    fees = plain("size > table fees", "table fees > fee", "fee > double")
    care = plain("icy > rule care", "wet > rule care", "rule care > slow")
    assert arrows(graphs.dependencies(kb, "icy")) == icy
    assert arrows(graphs.dependencies(kb, "double")) == fees
    assert arrows(graphs.dependencies(kb)) == icy | fees | care


def test_models_decisions_and_predicates_are_drawn():
    assert arrows(graphs.dependencies(expert.load("wildcat"), "plan")) == plain(
        "seepage > model site", "survey > model site", "test_well > model site", "model site > decide plan"
    )
    kb = expert.loads(
        "predicate link(a, b)\npredicate path(a, b)\nrule one: if link(?a, ?b) then path(?a, ?b)\n"
        "rule more: if path(?a, ?b) and link(?b, ?c) then path(?a, ?c)"
    )
    link, path = "link(a, b)", "path(a, b)"
    assert arrows(graphs.dependencies(kb, "path")) == plain(
        f"{link} > rule one",
        f"{link} > rule more",
        f"{path} > rule more",
        f"rule one > {path}",
        f"rule more > {path}",
    )


def test_a_hierarchy_and_a_network_have_their_written_arrows():
    kb = expert.loads(
        "attribute fault: hierarchy of a (b, c), d\nmodel m: bayes_net\n x = 0.1\n y = 0.1\n z = 0.1\n w = 0.1\n"
        " v = noisy_or(x: 0.5, y: 0.5, z: 0.5, w: 0.5)"
    )
    assert arrows(graphs.hierarchy(kb)) == plain("fault > a", "a > b", "a > c", "fault > d")
    assert arrows(graphs.network(kb)) == plain("x > v", "y > v", "z > v", "w > v")


def test_a_proof_has_each_fact_once_and_only_rules_that_fired(command):
    Path("roads.kb").write_text(RULES)
    nodes = json.loads(command("graph", "roads.kb", "-", "--json", stdin='{"wet": true, "cold": true}').out)
    firsts = [node["label"].split("\n")[0] for node in nodes["nodes"] if node["kind"] != "note"]
    assert sorted(firsts) == [
        "cold (cf 1)",
        "icy (cf 1)",
        "rule care",
        "rule freeze",
        "slow (cf 1)",
        "wet (cf 1)",
    ]


@pytest.mark.parametrize("seed", range(20))
def test_boxes_never_overlap_and_arrows_join_their_ends(seed):
    chance, graph = random.Random(seed), graphs.Graph("random")
    for place in range(count := chance.randint(1, 20)):
        graph.add(place, graphs.Node("rule", "word " * chance.randint(1, 20)))
    for _ in range(2 * count):
        graph.join(chance.randrange(count), chance.randrange(count))
    root = ElementTree.fromstring(graphs.svg(graph))
    boxes = [
        [float(box.get(name)) for name in ("x", "y", "width", "height")]
        for box in root.findall(f"{SVG}g/{SVG}rect")
    ]
    assert len(boxes) == count
    for x, y, w, h in boxes:
        assert 0 < x < x + w < float(root.get("width"))
        assert 0 < y < y + h < float(root.get("height"))
    for (x, y, w, h), (a, b, c, d) in combinations(boxes, 2):
        assert x + w < a or a + c < x or y + h < b or b + d < y
    for edge, path in zip(graph.edges, root.findall(f"{SVG}path"), strict=True):
        numbers = [float(each) for each in re.findall(r"[\d.]+", path.get("d"))]
        for place, (at_x, at_y) in ((edge.source, numbers[:2]), (edge.target, numbers[-2:])):
            x, y, w, h = boxes[place]
            is_on_side = min(abs(at_x - x), abs(at_x - x - w)) < 0.2 and y < at_y < y + h
            assert is_on_side or edge.source == edge.target


@pytest.mark.parametrize("text", ['<b>"A" & B</b>', "a\\N &lt; #35; `c` $$x$$", '%%{x}%% _é_ *b*"]'])
def test_texts_stay_texts(text):
    graph = graphs.Graph(text)
    graph.add(0, graphs.Node("advice", text, text))
    page = ElementTree.fromstring(graphs.page(graph))
    assert [each.text for each in page.iter(f"{SVG}text")] == [page.find("body/h1").text] == [text]
    label = re.fullmatch(r' +n0\("([^"<>&`$%*]*)"\)', graphs.mermaid(graph).splitlines()[1])[1]
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) == text
    label = re.search(r'n0 \[label="((?:[^"\\]|\\["\\])*)", style', graphs.dot(graph))[1]
    assert html.unescape(re.sub(r"\\(.)", r"\1", label)) == text


@pytest.mark.parametrize("name", ["car", "family", "mycin", "network", "heating_grant"])
def test_a_page_needs_nothing_else_and_names_every_rule(name):
    kb = expert.load(name)
    graph = graphs.dependencies(kb)
    elements = list(ElementTree.fromstring(graphs.page(graph)).iter())
    assert not [each for each in elements if each.tag == "script" or {"src", "href"} & set(each.attrib)]
    assert {node.label.split()[1] for node in graph.nodes if node.kind in ("rule", "table")} >= set(kb.rules)


def test_the_suffix_picks_the_format(command):
    for suffix, start in {"mmd": "flowchart", "DOT": "digraph", "json": "{", "html": "<!DOCTYPE"}.items():
        assert command("graph", "wildcat", "-o", f"out.{suffix}").status == 0
        assert Path(f"out.{suffix}").read_text(encoding="utf-8").startswith(start)
    assert "names no format" in command("graph", "wildcat", "-o", "out.png").err
    assert "Choose one" in command("graph", "wildcat", "-o", "new.dot", "--json").err


def test_files_are_not_lost(command):
    files = {"a.kb": 'include "b.dot"', "b.dot": RULES, "case.json": "{}", "old.html": "mine"}
    for name, text in files.items():
        Path(name).write_text(text)
    Path("link.json").symlink_to("case.json")
    for output in ("b.dot", "case.json", "link.json"):
        refusal = command("graph", "a.kb", "case.json", "-o", output, "--force")
        assert (refusal.status, "is an input" in refusal.err) == (2, True)
    assert command("graph", "a.kb", "-o", "old.html").status == 2
    assert {name: Path(name).read_text() for name in files} == files
    assert command("graph", "a.kb", "-o", "old.html", "--force").status == 0
    assert "rule freeze" in Path("old.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_picture_past_the_limit_is_refused():
    graph = graphs.Graph("large")
    for place in range(50_001):
        graph.add(place, graphs.Node("rule", ""))
    with pytest.raises(expert.ExpertError, match="Narrow it"):
        graphs.svg(graph)

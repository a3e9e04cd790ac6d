"""`expert check`: each warning, its absence where all is well, and its truth on random knowledge bases."""

import json
import re
from itertools import product
from random import Random

import pytest

import expert
from expert.api.bundled import examples
from expert.authoring.checks import warnings_in
from expert.cli import main
from tests.support.rules.evaluate import Clash, Evaluator, slot_of
from tests.support.rules.generate import Generator, random_case
from tests.support.rules.model import Model, statements

pytestmark = pytest.mark.slow

DECLARATIONS = {
    "a": "attribute a: yes/no",
    "b": "attribute b: yes/no",
    "m": "attribute m: yes/no",
    "g": "attribute g: yes/no",
    "n": "attribute n: number 0..9",
    "d": "attribute d: date",
    "c": "attribute c: one of red, blue",
    "r": "attribute r: number",
    "room": "context room\nattribute size of room: number",
    "p": "predicate p(x)",
    "q": "predicate q(x)",
}
TABLE = "table t\n| n | then r |\n"
FAULTY = [
    ("impossible-premise", "if a then g\n>if n > 5 and n < 3 then g"),
    ("impossible-premise", "if a then g\n>if n > 9 then g"),
    ("impossible-premise", "if a then g\n>if (a or b) and not a and unproven b then g"),
    ("impossible-premise", "if a then g\n>if n is unknown and n > 1 then g"),
    ("impossible-premise", "if a then g\n>if d > 2026-01-01 and d < 2026-01-02 then g"),
    ("impossible-premise", "if a then g\n>if exists room (size > 2 and size < 1) then g"),
    ("impossible-premise", "if a then g\n>if p(?x) and not p(?x) then g"),
    ("impossible-premise", ">rule u: if a and b then g\nrule v overrides u: if a then not g"),
    ("impossible-premise", "if a then r is 1\nif b then g\n>if r is 2 then g"),
    ("weak-premise", "goal g\nif a then m cf 0.15\nif b then g\n>if m then g"),
    ("rival-values", ">if c is red and c is blue then g"),
    ("duplicate-rule", "if a and n > 2 then g cf 0.5\n>if 2 < n and a then g cf 0.6"),
    ("duplicate-rule", "if p(?x) then q(?x)\n>if p(?y) then q(?y)"),
    ("subsumed-rule", ">if a and n > 5 then g cf 0.5\nif n > 2 then g"),
    ("colliding-rules", "if a then g\n>if b then not g"),
    ("colliding-rules", "if a then m\nif m and n >= 3 then r is 1\n>if n <= 3 then r is 2"),
    ("unconcluded-goal", ">attribute z: yes/no\ngoal z"),
    ("unconcluded-goal", ">attribute z: yes/no\nif a then z cf 0.1"),
    ("unconcluded-value", ">attribute z: one of u, v\nif a then z is u"),
    ("unread-input", ">attribute z: text\nif a then g"),
    ("never-no", "if a then m\nif b then g\n>if not m then g"),
    ("never-no", "if a then m\n>attribute z: number = score(m, b)"),
    ("never-no", "if size > 2 then w\nattribute w of room: yes/no\n>if count(room where w) > 1 then g"),
    ("never-no", "attribute z: any of u\nif a then z is u\n>attribute y: number = score(z is u, b)"),
    ("never-no", "attribute z: any of u\nif a then z is u\ntable t\n| z | then r |\n>| u | 1 |\n| - | 2 |"),
    ("never-no", "attribute z: one of u\nif a then z is u cf 0.9\nif b then g\n>if z is not u then g"),
    ("shadowed-row", TABLE + "| < 5 | 1 |\n>| 1..2 | 2 |\n| - | 3 |"),
    ("shadowed-row", TABLE + "| < 5 | 1 |\n| >= 5 | 2 |\n>| - | 3 |"),
    ("shadowed-row", "table t\n| c | then r |\n| not blue | 1 |\n>| red | 2 |\n| blue | 3 |"),
    ("table-gap", ">" + TABLE + "| < 5 | 1 |\n| > 5 | 2 |"),
]
SOUND = [
    "goal g\nif a then m cf 0.15\nif b then m cf 0.15\nif m then g",
    "if a then g cf 0.5\nif a and b then g cf 0.5",
    "if n < 3 then r is 1\nif n >= 3 then r is 2",
    "if a then m else not m\nif m then r is 1\nif not a then r is 2",
    "rule u: if a then r is 1\nrule v overrides u: if b then r is 2",
    "if a then m\nif unproven m then g",
    "if exists room (size > 2) and exists room (size < 1) then g",
    "attribute z: number = score(a, b)\nif z >= 1 and unproven z > 1 and unproven z <= 1 then g",
    'if a then advise "It is {n}."',
    "attribute z: any of u\nif a then z is u\nattribute y: number = score(certainty(z is u) > 0.2, b)",
    "predicate likes(x: c)\nif likes(red) then g",
    TABLE + "| 0..5 | 1 |\n| 5..9 | 2 |",
    "table t\n| count(room where size > 1) | then r |\n| 0 | 1 |\n| 1 | 2 |\n| >= 2 | 3 |",
]


def declared(text):
    words = set(re.findall(r"\w+", text))
    return "\n".join([*(line for name, line in DECLARATIONS.items() if name in words), text])


def found_in(text):
    return [(each.name, each.diagnostic.line) for each in warnings_in(expert.loads(text))]


@pytest.mark.parametrize(("name", "marked"), FAULTY)
def test_a_fault_is_found_at_its_line_and_silenced_there(name, marked):
    before, after = re.split(r"(?m)^>", declared(marked))
    line = before.count("\n") + 1
    assert found_in(before + after) == [(name, line)]
    assert found_in(f"{before}# allow other, {name}\n# It is meant.\n{after}") == []
    assert found_in(f"{before}# allow other\n{after}") == [(name, line + 1)]
    first, _, rest = after.partition("\n")
    assert found_in(f"{before}{first}  # allow {name}\n{rest}") == []


@pytest.mark.parametrize("text", SOUND)
def test_what_only_looks_like_a_fault_passes(text):
    assert found_in(declared(text)) == []


def test_a_cycle_that_nothing_starts_never_fires():
    cycle = "goal a\nattribute a: yes/no ask\nif m and a then g\nif g then m"
    text = "attribute m: yes/no\nattribute g: yes/no\n" + cycle
    assert found_in(text) == [("impossible-premise", 5), ("impossible-premise", 6)]
    assert found_in(text + "\nif a then m") == []


def test_a_text_is_not_a_comment():
    assert found_in('attribute z: text ask "# allow unread-input"') == [("unread-input", 1)]


@pytest.mark.parametrize("name", examples())
def test_the_bundled_examples_are_clean(name):
    assert warnings_in(expert.load(name)) == []


def test_the_command_reports_every_file(tmp_path, capsys):
    (warned := tmp_path / "warned.kb").write_text("attribute z: text\n")
    (broken := tmp_path / "broken.kb").write_text("if u then v\n")
    assert main(["check", "car"]) == 0
    assert main(["check", str(warned)]) == 1
    assert f"{warned}:1:11: warning: nothing reads the input z" in capsys.readouterr().err
    assert main(["check", str(broken), str(tmp_path / "absent.kb"), str(warned), "--json"]) == 2
    assert [each["severity"] for each in json.loads(capsys.readouterr().out)] == ["error"] * 3 + ["warning"]


def test_what_is_said_never_to_happen_does_not(seeds=range(8)):
    """The generator's rules, over three inputs so that every answer from a fine grid can be tried."""
    claims = 0
    for seed in seeds:
        generator = Generator(Random(seed))
        generator.contexts = [""]
        for kind in ("yes/no", "number", "one of"):
            generator.attributes.append(generator.declare(kind))
        for make in (generator.by_rules, generator.by_table, generator.by_rules, generator.hierarchy):
            make()
        model = Model(0.2, [""], generator.attributes, generator.rules, generator.attributes[3:])
        claims += confirm(model, [dict(zip(("x0", "x1", "x2"), each, strict=True)) for each in GRID])
    assert claims > 15


def test_nor_does_it_with_contexts_and_formulas(seeds=range(30)):
    claims = 0
    for random in map(Random, seeds):
        model = Generator(random).model()
        claims += confirm(model, [random_case(random, model, 0.9) for _ in range(15)])
    assert claims > 15


GRID = list(
    product(
        [True, False, None],
        [None, 0, 1, 2, 2.5, 3, 4, 5, {"1": 0.7, "2": 0.4}],
        ["a", "b", "c", None, {"a": 0.7, "b": 0.6, "c": 0.5}, {"a": -0.5, "b": -0.5, "c": -0.5}],
    )
)


def confirm(model, cases):
    """Holds each claim against the reference evaluator, and returns how many there were."""
    kb = expert.loads("\n".join(statements(model)))
    messages = "\n".join(each.diagnostic.message for each in warnings_in(kb))
    rules = {each.name: each for each in model.rules}
    attributes = {each.name: each for each in model.attributes}
    idle = []
    for name, otherwise, row in re.findall(r"(\w+)(?:( \(else\))|, row (\d+))? can never fire", messages):
        halves = Evaluator(model, {}).plain(rules[name])
        idle.append(halves[int(row) - 1 if row else bool(otherwise)])
    never = [(name, True, -1) for name in re.findall(r'when (\w+) is "no"', messages)]
    never += [(*pair, 1) for pair in re.findall(r"conclude `(\w+) is (\w+)`", messages)]
    never += [(*pair, 1) for pair in re.findall(r"`(\w+) is (\w+)` never holds", messages)]
    for case in cases if idle or never else ():
        evaluator = Evaluator(model, case)
        try:
            evaluator.everything()
        except Clash:
            continue
        for premise, conclusion in idle:
            slot = slot_of(conclusion.attribute, conclusion.value)
            for instance in evaluator.instances("", slot[0].context)[0]:
                assert evaluator.premise(premise, instance, slot) <= evaluator.level, (messages, case)
        for name, value, sign in never:
            for instance in evaluator.instances("", attributes[name].context)[0]:
                held = evaluator.all_held(attributes[name], instance)
                assert sign * held.get(value, 0) <= evaluator.level, (messages, case)
    return len(idle) + len(never)


def test_each_collision_is_a_contradiction_in_some_case(seeds=range(150)):
    found = 0
    for seed in seeds:
        generator = Generator(Random(seed))
        generator.contexts = [""]
        inputs = generator.attributes = [generator.declare("yes/no")]
        inputs += [generator.declare("number")]
        goal = generator.concluded(["yes/no", "one of"])
        for _ in range(2):
            generator.add_rule(
                generator.premise(inputs, "", 1), [generator.conclusion(goal, inputs, (1, -1))]
            )
        model = Model(0.2, [""], [*inputs, goal], generator.rules, [goal])
        if "colliding-rules" in dict(found_in("\n".join(statements(model)))):
            found += 1
            with pytest.raises(Clash):
                for flag, half in product([True, False], range(11)):
                    Evaluator(model, {"x0": flag, "x1": half / 2}).everything()
    assert found > 5


@pytest.mark.parametrize("kind", ["naive_bayes", "bayes_net", "tree"])
def test_what_is_learned_is_clean(kind):
    random = Random(1)
    sizes = [random.randint(1, 40) for _ in range(120)]
    colours = random.choices(["red", "green", "blue", None], k=120)
    fruits = [
        "melon" if n > 25 else "cherry" if c == "red" else "lime" for n, c in zip(sizes, colours, strict=True)
    ]
    cases = {
        "size": sizes,
        "colour": colours,
        "noise": random.choices(["yes", "no"], k=120),
        "fruit": ["fig", *fruits[1:]],
    }
    assert found_in(expert.learn(cases, "fruit", kind=kind).text) == []

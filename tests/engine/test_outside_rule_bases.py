"""Two rule bases by others, translated here, against the results of the engines that they were written for."""

import csv
import json
from itertools import product

import pytest

import expert
from tests.support.helpers import SHARED

RULES = SHARED / "rules"
pytestmark = pytest.mark.skipif(not RULES.is_dir(), reason="the reference data is absent")


def name(parameter):
    return parameter.replace("-", "_")


def declarations(values):
    return [
        f"attribute {name(key)}: any of {', '.join(map(json.dumps, sorted(found)))}"
        for key, found in values.items()
    ]


def test_snakes_give_the_results_of_tmycin():
    source = json.loads((RULES / "snakes.json").read_text())
    cases = [json.loads(line) for line in (RULES / "snakes_cases.jsonl").read_text().splitlines()]
    values = {}

    def fact(parameter, value):
        values.setdefault(parameter, set()).add(value)
        return f'{name(parameter)} is "{value}"'

    def premise(node):
        if isinstance(node, dict):
            ((connective, parts),) = node.items()
            return "(" + f" {connective} ".join(map(premise, parts)) + ")"
        return {"same": "", "notsame": "unproven ", "thoughtnot": "not "}[node[0]] + fact(*node[1:])

    rules = [
        f"rule {rule['id']}: if {premise(rule['if'])} then {fact(*rule['then'][:2])} cf {rule['then'][2]}"
        for rule in source["rules"]
    ]
    for case in cases:
        for parameter, answer in case["answers"].items():
            values.setdefault(parameter, set()).update(answer)
    kb = expert.loads("\n".join(declarations(values) + rules))

    assert len(cases) == 80
    for case in cases:
        result = kb.run({name(parameter): answer for parameter, answer in case["answers"].items()})
        for goal in source["goals"]:
            assert dict(result.values(name(goal))) == pytest.approx(case[goal], abs=1e-5)


def test_wines_give_the_results_of_clips():
    source = json.loads((RULES / "wine.json").read_text())
    cases = list(csv.DictReader((RULES / "wine_cases.csv").read_text().splitlines()))
    lines = ["threshold 0"]
    lines += [
        f"attribute {name(q['attribute'])}: one of {', '.join(map(json.dumps, q['answers']))}"
        for q in source["questions"]
    ]
    concluded = {"wine": {wine["name"] for wine in source["wines"]}}
    for rule in source["rules"]:
        conditions = [
            f'{name(c["attribute"])} {c["op"].replace("-", " ")} "{c["value"]}"' for c in rule["if"]
        ]
        conclusions = [
            f"{name(c['attribute'])} is {c['value']} cf {c['certainty'] / 100}" for c in rule["then"]
        ]
        lines.append(f"if {' and '.join(conditions)} then {' and '.join(conclusions)}")
        for conclusion in rule["then"]:
            concluded.setdefault(conclusion["attribute"], set()).add(conclusion["value"])
    qualities = ("color", "body", "sweetness")
    for wine in {wine["name"]: wine for wine in source["wines"]}.values():
        for combination in product(*(wine[quality] for quality in qualities)):
            conditions = [
                f"best_{quality} is {value}"
                for quality, value in zip(qualities, combination, strict=True)
                if value != "any"
            ]
            lines.append(f'if {" and ".join(conditions)} then wine is "{wine["name"]}"')
    kb = expert.loads("\n".join(lines + declarations(concluded)))

    assert len(cases) == 80
    for case in cases:
        result = kb.run({name(q["attribute"]): case[q["attribute"]] or None for q in source["questions"]})
        expected = {column: float(cell or 0) for column, cell in case.items() if "=" in column}
        found = {
            column: 100 * result.certainty(name(column.split("=")[0]), column.split("=")[1])
            for column in expected
        }
        assert found == pytest.approx(expected, abs=1e-3)

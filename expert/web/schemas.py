"""JSON schemas for the cases and the results of one knowledge base.

They have the plain spelling of each answer. The reader also takes what people type, such as "yes 0.7".
"""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote

from expert.compiler.program import Attribute, Context, Goal, ModelVariable, Predicate, Program, Query
from expert.compiler.wording import word_template
from expert.engine.fact_rows import REMOVED
from expert.operators.codec import plain_number

Schema = dict[str, Any]

_TEXT: Schema = {"type": "string"}
_NUMBER: Schema = {"type": "number"}
_NULL: Schema = {"type": "null"}
_YES_OR_NO: Schema = {"type": "boolean"}
_SCALARS = {"yes/no": _YES_OR_NO, "number": _NUMBER, "date": _TEXT | {"format": "date"}}
_NUMERAL = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
_FLAG = Attribute("", "yes/no", Context("", 0), 0)


def named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def list_of(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _record(required: dict[str, Schema], optional: dict[str, Schema] | None = None) -> Schema:
    schema = {"type": "object", "properties": required | (optional or {}), "additionalProperties": False}
    return schema | ({"required": list(required)} if required else {})


def _map_to(values: Schema) -> Schema:
    return {"type": "object", "additionalProperties": values}


def _either(*schemas: Schema) -> Schema:
    return {"anyOf": list(schemas)}


def _one_of(words: Iterable[str]) -> Schema:
    return {"type": "string", "enum": list(words)}


def schemas(program: Program) -> dict[str, Schema]:
    probability = _NUMBER | {"minimum": 0, "maximum": 1}
    kinds = ["json", "request", "answer", "contradiction", "rule", "limit", "time", "internal"]
    error = {"kind": _one_of(kinds), "key": _either(_TEXT, _NULL), "message": _TEXT}
    return {
        "Case": _case(program),
        **{_name(context): _instance(context) for context in program.contexts[1:]},
        "Certainty": _NUMBER | {"minimum": -1, "maximum": 1},
        "Result": _result(program),
        "Chance": _record({"value": _TEXT, "p": probability}, {"error": _NUMBER}),
        "Estimate": _record({"mean": _NUMBER, "sd": _NUMBER}),
        "Question": _question(),
        "Explanation": _record(
            {
                "kind": _one_of(["summary", "fact", "rule", "condition", "note"]),
                "text": _TEXT,
                "children": list_of(named("Explanation")),
            },
            {"cf": named("Certainty"), "detail": _TEXT, "key": _TEXT, "rule": _TEXT},
        ),
        "Failure": _record({"error": _record(error)}),
    }


# Cases


def _name(context: Context) -> str:
    """The names of components can only be ASCII, and two contexts may have the same name in that."""
    return f"Instance{context.index}_{re.sub('[^A-Za-z0-9_]', '', context.name)}"


def _case(program: Program) -> Schema:
    schema = _instance(program.contexts[0])
    for predicate in program.predicates.values():
        schema["properties"][predicate.name] = _facts(predicate)
        schema.setdefault("patternProperties", {})[rf"^{predicate.name}\(.*\)$"] = _answer(_FLAG)
    return schema


def _instance(context: Context) -> Schema:
    members = {each.name: _answer(each) for each in context.inputs}
    for child in context.children:
        members[child.name] = _either(list_of(named(_name(child))), _NULL) | _about(child)
    flat = {f"^{pattern}$": schema for pattern, schema in _flat_keys(context, "")}
    return _record({}, members) | ({"patternProperties": flat} if flat else {})


def _flat_keys(context: Context, above: str) -> Iterator[tuple[str, Schema]]:
    for child in context.children:
        instance = above + _numbered(child)
        yield instance, _either(_YES_OR_NO, _NULL)
        for name in [each.name for each in child.inputs] + [each.name for each in child.children]:
            yield rf"{instance}\.{name}", named(f"{_name(child)}/properties/{quote(name)}")
        yield from _flat_keys(child, rf"{instance}\.")


def _numbered(context: Context) -> str:
    return rf"{context.name}\[[1-9][0-9]*\]"


def _about(subject: Attribute | Context | Predicate) -> Schema:
    unit = getattr(subject, "unit", None)
    parts = [subject.prompt and word_template(subject.prompt), subject.help, unit and f"Unit: {unit}."]
    about = {"title": subject.label, "description": " ".join(part for part in parts if isinstance(part, str))}
    return {name: text for name, text in about.items() if text}


def _value(attribute: Attribute) -> Schema:
    if attribute.values:
        return _one_of(attribute.values.values())
    ends = {"minimum": attribute.low, "maximum": attribute.high}
    scalar = _SCALARS.get("number" if attribute.type == "series" else attribute.type, _TEXT)
    if scalar is not _NUMBER:
        return scalar
    return scalar | {name: plain_number(end) for name, end in ends.items() if math.isfinite(end)}


def _answer(attribute: Attribute) -> Schema:
    value, certainty = _value(attribute), named("Certainty")
    if attribute.type == "series":
        return _either(list_of(_either(value, _NULL)), _NULL) | _about(attribute)
    forms = [value]
    if attribute.type == "yes/no":
        sides = list(dict.fromkeys(["yes", "no", *attribute.sides]))
        forms += _one_of(sides), _record({}, dict.fromkeys(sides, certainty)) | {"maxProperties": 1}
    elif attribute.values:
        if attribute.type != "one of":
            forms.append(list_of(value))
        forms.append(_record({}, dict.fromkeys(attribute.values.values(), certainty)))
    else:
        names = {"pattern": _NUMERAL} if attribute.type == "number" else value
        forms.append(_map_to(certainty) | {"propertyNames": names})
    return _either(*forms, _NULL) | _about(attribute)


def _facts(predicate: Predicate) -> Schema:
    places = {place.name: _value(place) for place in predicate.places}
    values, count = list(places.values()), len(places)
    forms = [
        {"type": "array", "prefixItems": values, "minItems": count, "maxItems": count},
        _record(places, {"cf": _either(named("Certainty"), {"const": REMOVED})}),
    ]
    if count == 1:
        forms += values
    return _either(list_of(_either(*forms)), _NULL) | _about(predicate)


# Results


def _result(program: Program) -> Schema:
    any_row = {"type": "object", "properties": {"cf": named("Certainty")}, "required": ["cf"]}
    conclusions = _map_to(list_of(_either(any_row, named("Chance"), named("Estimate"))))
    conclusions["description"] = "The values of each goal, most certain first."
    for goal in program.goals:
        if (context := _context_of(goal)) and context.parent:
            path = "".join(rf"{_numbered(each)}\." for each in context.lineage()[1:])
            name = re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", goal.name)
            conclusions.setdefault("patternProperties", {})[f"^{path}{name}$"] = list_of(_finding(goal))
        else:
            conclusions.setdefault("properties", {})[goal.name] = list_of(_finding(goal))
    numbers, texts = _map_to(_NUMBER), list_of(_TEXT)
    decision = {"utilities": numbers, "worth": numbers, "cost": numbers, "at_most": texts, "errors": numbers}
    return _record(
        {"conclusions": conclusions, "advice": texts, "next": _either(named("Question"), _NULL)},
        {
            "decisions": _map_to(_record(decision)),
            "pending": texts,
            "approximate": texts,
            "explanation": named("Explanation"),
        },
    )


def _context_of(goal: Goal) -> Context | None:
    return None if isinstance(goal, Query) else (goal if isinstance(goal, Attribute) else goal.model).context


def _finding(goal: Goal) -> Schema:
    if isinstance(goal, ModelVariable):
        if not goal.variable.states:
            return named("Estimate")
        return named("Chance") | {"properties": {"value": _one_of(goal.variable.states)}}
    if isinstance(goal, Attribute):
        return _record({"value": _value(goal), "cf": named("Certainty")})
    variables = {each.name.lstrip("?"): _SCALARS.get(each.type, _TEXT) for each in goal.variables}
    return _record(variables | {"cf": named("Certainty")})


def _question() -> Schema:
    types = ["yes/no", "one of", "any of", "hierarchy", "number", "date", "text", "series"]
    ends = list_of(_either(_NUMBER, _NULL)) | {"minItems": 2, "maxItems": 2}
    return _record(
        {
            "key": _TEXT,
            "prompt": _TEXT,
            "type": _one_of(types),
            "choices": _either(list_of(_TEXT), _NULL),
            "range": _either(ends, _NULL),
            "unit": _either(_TEXT, _NULL),
            "help": _either(_TEXT, _NULL),
            "why": _TEXT,
        }
    )

"""Loading knowledge bases of many shapes, and the author's tools on large ones."""

import pickle
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import expert
from benchmarks.sweep import Feature, growth
from benchmarks.workloads import chain, diagnosis
from expert.authoring import graphs
from expert.authoring.checks import warnings_in
from expert.authoring.formatting import formatted
from expert.authoring.lsp.diagnostics import diagnostics_in
from expert.authoring.lsp.index import SymbolIndex
from expert.authoring.proving import prove
from expert.authoring.testing import run_tests
from expert.language.loader import Bundle

Work = Callable[[], object]


def each(form: str, count: int, between: str = "\n") -> str:
    return between.join(form.format(n=n, next=n + 1) for n in range(count))


def mixed(rules: int) -> str:
    """Five rules for each fault, which read flags, numbers, lists and earlier faults."""
    random, inputs = Random(0), rules // 20
    lines = [
        each('attribute sign{n}: yes/no ask "Is there sign {n}?"', inputs),
        each("attribute level{n}: number 0..100 ask", inputs),
        each("attribute kind{n}: one of red, green, blue ask", inputs),
        each("attribute fault{n}: yes/no", rules // 5),
    ]
    for number in range(rules):
        fault = number // 5
        first = f"fault{random.randrange(fault)}" if fault > inputs else f"sign{random.randrange(inputs)}"
        level = f"level{random.randrange(inputs)} > {random.randrange(1, 99)}"
        kind = f"kind{random.randrange(inputs)} is {random.choice(['red', 'green', 'blue'])}"
        lines.append(f"rule r{number}:\n    if {first} and {level} and {kind}\n    then fault{fault} cf 0.7")
    return "\n".join(lines)


def tested(tests: int) -> str:
    rules = each("attribute a{n}: yes/no attribute b{n}: yes/no if a{n} then b{n} cf 0.5", tests)
    return rules + "\n" + each('test "t{n}": given a{n} expect b{n} cf 0.5', tests)


_TARIFF = "attribute weight: number attribute zone: one of north, south attribute price: number\ntable t "


def tariff(rows: int, form: str) -> str:
    lines = [(f"{n // 2}..{n // 2}.9", ["north", "south"][n % 2], n + 0.5) for n in range(rows)]
    return "\n".join(form.format(*line) for line in [("weight", "zone", "then price"), *lines])


def wide_list(values: int, kind: str) -> str:
    declared = (
        f"attribute a: {kind} {each('v{n}', values, ', ')} attribute b: {kind} {each('w{n}', values, ', ')}"
    )
    return declared + "\n" + each("if a is v{n} then b is w{n}", values)


def hierarchy(branches: int, depth: int) -> str:
    tree = ", ".join(each(f"n{top}_{{n}}", depth, " (") + ")" * (depth - 1) for top in range(branches))
    rules = "\n".join(each(f"if a then h is n{top}_{{n}} cf 0.9", depth) for top in range(branches))
    return f"attribute a: yes/no attribute h: hierarchy of all_ ({tree})\n{rules}"


def cycle(rules: int) -> str:
    links = each("attribute c{n}: yes/no if c{n} then c{next} cf 0.99", rules)
    return f"attribute a: yes/no attribute c{rules}: yes/no if a or c{rules} then c0\n{links}"


def long_expression(terms: int) -> str:
    flags = each("attribute a{n}: yes/no attribute x{n}: number", terms)
    total, either = each("2 * x{n}", terms, " + "), each("a{n}", terms, " or ")
    return f"{flags} attribute s: number = {total} attribute b: yes/no = {either}"


def many_values(rules: int) -> str:
    links = each("attribute a{n}: yes/no if a{n} then x is {n} if x is {n} then b", rules // 2)
    return f"attribute x: number attribute b: yes/no\n{links}"


def network(nodes: int) -> str:
    tables = each("n{next} =\n| n{n} | yes |\n| yes | 0.8 |\n| no | 0.1 |", nodes - 1)
    return f"model m: bayes_net\nn0 = 0.5\n{tables}\ngiven all except n0"


def loading(text: Callable[[int], str]) -> Callable[[int], Work]:
    return lambda size: partial(expert.loads, text(size))


def from_files(files: Callable[[int], dict[str, str]]) -> Callable[[int], Work]:
    def prepare(size: int) -> Work:
        folder = TemporaryDirectory()
        for name, text in files(size).items():
            Path(folder.name, name).write_text(text, encoding="utf-8")
        return lambda: expert.load(Path(folder.name, "main.kb"))

    return prepare


def includes(count: int) -> dict[str, str]:
    files = {f"{n}.kb": f"attribute b{n}: yes/no if a then b{n}" for n in range(count)}
    return files | {"main.kb": "attribute a: yes/no\n" + each('include "{n}.kb"', count)}


def refusing(old: str, new: str) -> Callable[[int], Work]:
    def report(text: str) -> str:
        try:
            expert.loads(text)
        except expert.LoadError as error:
            return str(error)
        raise SystemExit("a knowledge base with faults was loaded")

    return lambda size: partial(report, mixed(size).replace(old, new))


def on_loaded(
    text: Callable[[int], str], work: Callable[[expert.KnowledgeBase], object]
) -> Callable[[int], Work]:
    return lambda size: partial(work, expert.loads(text(size)))


def in_editor(work: Callable[[Bundle], object]) -> Callable[[int], Work]:
    return lambda size: partial(work, Bundle("rules.kb", mixed(size), None))


def inline_table(rows: int) -> str:
    return f"{_TARIFF}\n{tariff(rows, '| {} | {} | {} |')}"


FEATURES = [
    Feature("Load {} rules on flags, numbers and lists", 500, loading(mixed)),
    Feature("Load a chain of {} rules", 500, loading(lambda size: chain(size).text())),
    Feature("Load a cycle of {} rules", 500, loading(cycle)),
    Feature("Load {} rules for one attribute", 500, loading(lambda size: diagnosis(size, 100))),
    Feature(
        "Load a `one of` with {} values, each with a rule", 500, loading(partial(wide_list, kind="one of"))
    ),
    Feature("Load an `any of` with {} values, likewise", 500, loading(partial(wide_list, kind="any of"))),
    Feature("Load {} rules that set or test one number", 500, loading(many_values)),
    Feature("Load a hierarchy {} wide", 500, loading(partial(hierarchy, depth=1))),
    Feature("Load a hierarchy of 50 branches, {} deep", 9, loading(partial(hierarchy, 50))),
    Feature("Load a table of {} rows", 500, loading(inline_table)),
    Feature(
        "Load a table of {} rows from CSV",
        500,
        from_files(lambda size: {"main.kb": f'{_TARIFF} from "t.csv"', "t.csv": tariff(size, "{},{},{}")}),
    ),
    Feature("Load {} included files", 100, from_files(includes)),
    Feature(
        "Load {} facts",
        1000,
        loading(lambda size: "predicate p(a, b)\n" + each("fact p(v{n}, v{next})", size)),
    ),
    Feature("Load expressions of {} terms", 500, loading(long_expression)),
    Feature("Load {} tests", 300, loading(tested)),
    Feature("Load a network of {} nodes, written out", 100, loading(network)),
    Feature("Pickle and unpickle {} rules", 500, on_loaded(mixed, lambda kb: pickle.loads(pickle.dumps(kb)))),
    Feature("Report a misspelt name in each of {} rules", 500, refusing("and level", "and levle")),
    Feature("Report a syntax fault in each of {} rules", 500, refusing("then", "than")),
    Feature("`check` {} rules", 500, on_loaded(mixed, warnings_in)),
    Feature("`check` a table of {} rows", 200, on_loaded(inline_table, warnings_in)),
    Feature(
        "`check` {} rules for one attribute", 500, on_loaded(partial(wide_list, kind="one of"), warnings_in)
    ),
    Feature("`fmt` {} rules", 500, lambda size: partial(formatted, mixed(size))),
    Feature(
        "`test --coverage`, {} tests and rules", 100, on_loaded(tested, partial(run_tests, coverage=True))
    ),
    Feature(
        "`graph` {} rules as Mermaid",
        500,
        on_loaded(mixed, lambda kb: graphs.mermaid(graphs.dependencies(kb))),
    ),
    Feature(
        "`graph` {} rules as a page", 100, on_loaded(mixed, lambda kb: graphs.page(graphs.dependencies(kb)))
    ),
    Feature(
        "`prove` a chain of {} implications",
        100,
        lambda size: partial(prove, *each("p{n} -> p{next}", size).splitlines(), therefore=f"p0 -> p{size}"),
    ),
    Feature("The editor's diagnostics, {} rules", 500, in_editor(diagnostics_in)),
    Feature("The editor's index of names, {} rules", 500, in_editor(SymbolIndex)),
]


def sweep_loading() -> Iterator[list[str]]:
    """Loading other shapes, and the author's tools"""
    return growth(FEATURES)


JOBS = {"sweep_loading": sweep_loading}

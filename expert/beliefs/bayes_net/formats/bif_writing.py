"""Writes a network as BIF, in the narrow form that other programs read too."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import count, product

from expert.beliefs.bayes_net.network import Node
from expert.util.text import fold

_KEYWORDS = frozenset(
    ["network", "variable", "probability", "property", "type", "discrete", "default", "table"]
)
_IS_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*").fullmatch
_IS_WHOLE = re.compile(r"[0-9]+").fullmatch
_SIGNS = str.maketrans({"<": " lt ", ">": " gt ", "=": " eq ", "+": " plus "})


def bif_text(nodes: Sequence[Node]) -> str:
    """Returns the BIF text. A name that BIF cannot hold is replaced, and spelt out in a comment."""
    stand_ins = _stand_ins(nodes)
    names = {node.name: stand_ins.get(node.name, node.name) for node in nodes}
    states = {node.name: [stand_ins.get(state, state) for state in node.states] for node in nodes}
    lines = ["network unknown {", "}"]
    for text, stand_in in stand_ins.items():
        escaped = re.sub(r'["\\]', r"\\\g<0>", re.sub(r"[\r\n\0]+", " ", text))
        lines.append(f'// {stand_in} stands for "{escaped}"')
    for name, own in states.items():
        lines += [
            f"variable {names[name]} {{",
            f"  type discrete [ {len(own)} ] {{ {', '.join(own)} }};",
            "}",
        ]
    for node in nodes:
        given = f" | {', '.join(names[each] for each in node.parents)}" if node.parents else ""
        lines.append(f"probability ( {names[node.name]}{given} ) {{")
        conditions = product(*(states[each] for each in node.parents))
        for condition, row in zip(conditions, node.cpt.reshape(-1, len(node.states)).tolist(), strict=True):
            start = f"({', '.join(condition)})" if condition else "table"
            lines.append(f"  {start} {', '.join(f'{share:.12g}' for share in row)};")
        lines.append("}")
    return "\n".join(lines) + "\n"


def _stand_ins(nodes: Sequence[Node]) -> dict[str, str]:
    names, states = [node.name for node in nodes], [state for node in nodes for state in node.states]
    taken, stand_ins = {*map(fold, names + states), *_KEYWORDS}, {}
    for text in dict.fromkeys(names + [state for state in states if not _IS_WHOLE(state)]):
        if not _IS_NAME(text) or text in _KEYWORDS:
            letters = unicodedata.normalize("NFKD", text.translate(_SIGNS)).encode("ascii", "ignore").decode()
            stem = "_".join(re.findall("[A-Za-z0-9]+", letters))
            stem = stem if stem[:1].isalpha() else f"_{stem}"
            tries = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
            stand_ins[text] = next(each for each in tries if fold(each) not in taken)
            taken.add(fold(stand_ins[text]))
    return stand_ins

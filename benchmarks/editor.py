"""The processor time of the language server's work after a key, on a seeded knowledge base of 1,000 rules."""

import random
import statistics
import time
from collections.abc import Callable

from expert.authoring.lsp.diagnostics import diagnostics_in
from expert.authoring.lsp.index import SymbolIndex
from expert.language.loader import Bundle

RULES = 1000


def knowledge_base() -> str:
    choose = random.Random(0)
    lines = [f'attribute sign{n}: yes/no ask "Is there sign {n}?"' for n in range(100)]
    lines += [f"attribute level{n}: number 0..100 ask" for n in range(50)]
    lines += [f"attribute kind{n}: one of red, green, blue ask" for n in range(50)]
    lines += [f"attribute fault{n}: yes/no" for n in range(200)]
    for number in range(RULES):
        fault = number // 5
        first = f"fault{choose.randrange(fault)}" if fault > 50 else f"sign{choose.randrange(100)}"
        level = f"level{choose.randrange(50)} > {choose.randrange(1, 99)}"
        kind = f"kind{choose.randrange(50)} is {choose.choice(['red', 'green', 'blue'])}"
        lines.append(f"rule r{number}:\n    if {first} and {level} and {kind}\n    then fault{fault} cf 0.7")
    return "\n".join(lines)


def milliseconds(work: Callable[[Bundle], object], text: str) -> float:
    times = []
    for key in range(7):
        start = time.process_time()
        work(Bundle("rules.kb", f"{text}\n# {key}", None))
        times.append(time.process_time() - start)
    return 1000 * statistics.median(times)


if __name__ == "__main__":
    text = knowledge_base()
    assert all(each.warning for each in diagnostics_in(Bundle("rules.kb", text, None)))
    print(f"diagnostics, no error: {milliseconds(diagnostics_in, text):.0f} ms")
    print(f"diagnostics, mid-rule: {milliseconds(diagnostics_in, text + ' if sign1 and'):.0f} ms")
    print(f"index of names:        {milliseconds(SymbolIndex, text):.0f} ms")

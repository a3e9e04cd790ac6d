"""Damages valid texts at random. Most changes keep a token's kind, so that they get past the parser."""

import re

_TOKEN = re.compile(r'"[^"\n]*"|[0-9]{4}-[0-9]+-[0-9]+|[0-9]+(?:\.[0-9]+)?|\??\w+|[<>!=]=?|\s+|.')
_KINDS = ['".*', r"[0-9]{4}-.*", r"[0-9].*", r"\?\w+", r"\w+", r"[-+*/^<>!=]+", r"\s+", "."]
_ODD = [
    ['""', '" "', '"{"', '"{0.__class__}"', '"{?x}"', '"%s"', '"\\"', '"\0"', '"\\ud800"', '"1e999"', '"²"', '"?"'],
    ["2026-02-30", "0000-01-01", "9999-12-31", "0001-01-01"],
    ["0", "1", "-1", "2", "0.5", "1e308", "-1e308", "1e-320", "1e999", "4294967296", "9" * 30, "nan", "٣", "²"],
    ["?x", "?y", "_", "?"],
    ["yes", "no", "unknown", "none", "null", "true", "not", "all", "_", "İ", "ß", "inf", "number", "text", "date"],
    ["+", "-", "*", "/", "^", "=", "<", "!=", "->"],
    ["", " ", "\n", "\r", "\t", "\x0c", "\u2028", "\xa0"],
    [*"()[]{},:;|.#\"'\\", "..", "[]", "{}", "()", "\ufeff"],
]  # fmt: skip


def _kind(token):
    return next(kind for kind, form in enumerate(_KINDS) if re.fullmatch(form, token, re.DOTALL))


def mutated(text, random):
    """As bytes, with one to three changes."""
    if random.random() < 0.15:
        return _with_bytes_changed(text.encode(), random)
    for _ in range(random.choice([1, 1, 1, 2, 3])):
        text = (_with_line_changed if random.random() < 0.2 else _with_token_changed)(text or " ", random)
    return text.encode()


def _with_bytes_changed(data, random):
    at, junk = random.randrange(len(data) + 1), random.randbytes(random.randint(1, 3))
    return random.choice(
        [
            data[:at],
            data[:at] + junk + data[at:],
            data[:at] + junk + data[at + len(junk) :],
            data[:at] + data[at + 1 :],
        ]
    )


def _with_line_changed(text, random):
    lines = text.split("\n")
    at, other = random.randrange(len(lines)), random.choice(lines)
    lines[at : at + 1] = random.choice([[], [other], [lines[at], other], [lines[at]] * 2])
    return "\n".join(lines)


def _with_token_changed(text, random):
    tokens = _TOKEN.findall(text)
    solid = [at for at, token in enumerate(tokens) if not token.isspace()] or [0]
    at = random.choice(solid) if random.random() < 0.95 else random.randrange(len(tokens))
    kind, start = _kind(tokens[at]), random.randrange(len(tokens))
    alike = next((each for each in tokens[start:] if _kind(each) == kind), "")
    phrase = "".join(tokens[start : start + random.randint(1, 9)])
    changes = [alike, random.choice(_ODD[kind]), random.choice(random.choice(_ODD)), phrase, ""]
    (tokens[at],) = random.choices([*changes, f"{tokens[at]} {phrase}"], [6, 4, 1, 1, 1, 1])
    return "".join(tokens)

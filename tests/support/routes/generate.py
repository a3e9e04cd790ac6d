"""Seeded knowledge bases that mix the parts of the language, and cases for them in many spellings.

A part gives its text, and for each of its inputs a function that draws an answer as JSON holds it.
"""

import math
from datetime import date, timedelta

ODD_TEXTS = [
    "?",
    " ? ",
    "unknown",
    "UNKNOWN",
    "",
    "NA",
    " gold ",
    "Gold",
    "e\u0301",
    "é",
    "a, b",
    'say "no"',
    "007",
]
IDS = [4111111111111111, 4111111111111112, 7, 2134]
LIMITS = [0.3, 2, 10, 12.5, 104]


def number(random, is_hostile):
    limit = random.choice(LIMITS)
    if not is_hostile:
        return random.choice([limit, random.randint(0, 120), round(random.uniform(0, 20), 2)])
    near = [math.nextafter(limit, math.inf), limit * (1 - 1e-15), limit * (1 + 1e-13), 0.1 + 0.2]
    return random.choice([*near, 1e308, -1e308, 5e-324, -0.0, -999, 8584 / 917, 10.1980390271856])


def spelt_number(random, is_hostile):
    found = number(random, is_hostile)
    if not is_hostile or random.random() < 0.6:
        return found
    return random.choice(
        [repr(found), f"{found!r} cf 0.6", "1,234.5", "1 200", "1,234", "-999.0", "?", "lots"]
    )


def day(random, is_hostile):
    found = date(2024, 2, 27) + timedelta(random.choice([0, 1, 2, 3, 366, 800]))
    spellings = [f"{found}T00:00:00Z", f"{found:%d %B %Y}", f"{found} cf 0.7", f"{found}T09:30:00"]
    return random.choice([*spellings, "9999-12-31", "03/04/2026", "?"]) if is_hostile else str(found)


def text(random, is_hostile):
    return random.choice(ODD_TEXTS if is_hostile else ["gold", "silver", "none", "é"])


def identifier(random, _):
    return random.choice(IDS)


def flag(random, is_hostile):
    return random.choice(["yes 0.7", "No", " Y ", "?", "NA", "TRUE"] if is_hostile else [True, False])


def zone(random, is_hostile):
    return random.choice(["Far Away", "near 0.6, home 0.3", "unknown"] if is_hostile else ["home", "near"])


def series(random, is_hostile):
    if is_hostile:
        size = random.choice([3, 0.1, 7.7])
        return random.choice(
            [[size, -size], [None, None], [], [1e308, -1e308], [size, None, size], [0.0] * 3]
        )
    return [round(random.uniform(-5, 5), 1) for _ in range(random.choice([1, 2, 5, 30]))]


def symbols(random, is_hostile):
    return random.choices(["calm", "loud", None] if is_hostile else ["calm", "loud"], k=random.randint(1, 6))


def instances(**members):
    def draw(random, is_hostile):
        return [_answers(random, members, is_hostile) for _ in range(random.randint(0, 3))]

    return draw


def payments(random, is_hostile):
    payers = random.sample("abcdefghijkl", random.choice([0, 1, 2, 3, 10]))
    rows = [{"who": who, "amount": number(random, is_hostile)} for who in payers]
    return [row | {"amount": 1e308} for row in rows] if is_hostile and random.random() < 0.3 else rows


def links(random, _):
    pairs = {tuple(random.choices(["gold", "silver", "é", "hub"], k=2)) for _ in range(random.randint(0, 5))}
    return [{"source": a, "target": b, "cf": random.choice([1.0, 1.0, 0.8])} for a, b in sorted(pairs)]


def table_part(random):
    low, high = sorted(random.sample(LIMITS, 2))
    source = f"""
attribute weight: number
attribute zone: one of home, near, far_away
attribute tier: text
attribute postage: number
goal postage
table rates
    | weight | zone | tier | then postage | advise |
    | <= {low} | home, near | - | 4 | Use a stamp. |
    | {low}..{high} | not far_away | gold | weight / {random.choice([3, 4])} | "Pay {{postage}}." |
    | > {high} | - | "é" | 2 * weight | "It weighs {{weight}}." |
    | - | - | - | 60 | Ask for a quote. |
"""
    return source, {"weight": spelt_number, "zone": zone, "tier": text}


def text_part(random):
    source = f"""
attribute card: text
attribute note: text
attribute is_listed: yes/no = card = "{random.choice(IDS)}"
attribute caption: text = upper(note) + "/" + right(card, 2)
attribute has_note: yes/no = note is known
goal is_listed, caption, has_note
if length(note) < {random.randint(2, 5)} then advise "Write more." and advise "Begin with {{note}}." cf 0.9
"""
    return source, {"card": identifier, "note": text}


def date_part(random):
    source = f"""
attribute start: date
attribute urgent: yes/no default no
attribute grace: number default {random.choice(LIMITS)}
attribute due: date = add_years(start, {random.randint(1, 4)}) + grace
attribute late: yes/no
goal due, late
if start > 2024-02-29 then late cf 0.7
if urgent and weekday(start) < {random.randint(2, 6)} then not late cf {random.choice([0.4, 1])}
if grace > 100 then late and advise "Warn them." and advise "Chase by {{due}}."
"""
    return source, {"start": day, "urgent": flag, "grace": spelt_number}


def context_part(random):
    source = f"""
context member
context visit in member
attribute income of member: number
attribute nickname of member: text
attribute on of visit: date
attribute pooled: number = {random.choice(["sum", "avg", "max"])}(income for member)
attribute share of member: number = income / pooled
attribute frequent of member: yes/no = count(visit where on >= 2024-02-29) >= {random.randint(1, 2)}
goal pooled, share, frequent
if income > {random.choice(LIMITS)} then advise "Tax {{nickname}} on {{share}}."
"""
    return source, {"member": instances(income=spelt_number, nickname=text, visit=instances(on=day))}


def predicate_part(random):
    source = f"""
predicate pay(who, amount: number)
predicate square(amount: number)
predicate link(source, target)
predicate reaches(source, target)
fact pay(rent, {random.choice(LIMITS)})
fact link(hub, gold)
attribute origin: text
attribute total: number = {random.choice(["sum", "sum", "avg"])}(?a where pay(_, ?a))
attribute squares: number = count(?a where square(?a))
attribute connected: yes/no = exists ?t (origin is ?t and reaches(?t, gold))
goal total, squares, connected, reaches(hub, ?to)
if pay(_, ?a) and ?s = sqrt(?a) and ?s * ?s = ?a then square(?a)
if link(?a, ?b) then reaches(?a, ?b)
if reaches(?a, ?b) and link(?b, ?c) then reaches(?a, ?c)
if pay(?w, ?a) and ?a > {random.choice(LIMITS)} then advise "Check {{?w}}."
"""
    return source, {"pay": payments, "link": links, "origin": text}


def model_part(random):
    stay = random.choice([0.7, 0.9])
    source = f"""
attribute gauge: series of number
attribute sound: series of calm, loud
attribute heat: number
attribute hot: yes/no = heat > {random.choice(LIMITS)}
attribute smell: yes/no
model level: kalman
    states = [height, drift]
    start = [0, 0]                 start_covariance = [[{random.choice([1, 100])}, 0], [0, 1]]
    transition = [[1, 1], [0, 1]]  process_noise = [[0.1, 0], [0, 0.01]]
    observation = [[1, 0]]         observation_noise = [[{random.choice([0.5, 1])}]]
    given observations = gauge
model wear: hmm
    states = [fine, worn]
    start = [0.5, 0.5]
    transition = [[{stay}, {1 - stay:.1f}], [{1 - stay:.1f}, {stay}]]
    emission = [[0.8, 0.2], [0.2, 0.8]]
    given observations = sound
model blaze: bayes_net
    fire = 0.1
    warm = noisy_or(fire: 0.8, leak: 0.05)
    smoke = noisy_or(fire: 0.9, leak: 0.01)
    given warm = hot, smoke = smell
attribute drift: number = mean(level.drift)
attribute rising: yes/no = mean(level.drift) > 0
attribute gauged: yes/no = gauge is known
attribute failing: yes/no = P(wear.state is worn) > 0.5
attribute risk: number = P(blaze.fire)
goal drift, rising, gauged, failing, risk
"""
    return source, {"gauge": series, "sound": symbols, "heat": spelt_number, "smell": flag}


PARTS = [table_part, text_part, date_part, context_part, predicate_part, model_part]


def knowledge_base(random, seed):
    """The text, and the function that draws each input.

    Predicates, and anything beside a table, turn some fast paths off. So each part has its turn alone or
    with one other, between mixtures.
    """
    lead = PARTS[seed // 2 % len(PARTS)]
    extra = random.randint(2, 5) if seed % 2 else 0 if lead is table_part else random.randint(0, 1)
    parts = [each(random) for each in (lead, *random.sample([p for p in PARTS if p is not lead], extra))]
    inputs = {name: draw for _, own in parts for name, draw in own.items()}
    source = "".join(own for own, _ in parts)
    if {"weight", "pay"} <= inputs.keys():
        source += 'if total > postage then advise "{total} covers it."\n'
    if {"member", "gauge"} <= inputs.keys():
        source += 'if rising and share > risk then advise "Call {nickname}." cf 0.8\n'
    return source + random.choice(["", 'table with missing "NA", "-999"\n']), inputs


def _answers(random, inputs, is_hostile):
    given = [name for name in inputs if random.random() < 0.9] or list(inputs)
    return {name: inputs[name](random, is_hostile and random.random() < 0.5) for name in given}


def cases(random, inputs, count):
    """Every other one is hostile."""
    return [_answers(random, inputs, is_hostile=not place % 2) for place in range(count)]

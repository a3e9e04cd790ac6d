"""Random formulas of the amounts `a`, `b` and `c`, with their values as fractions."""

import math
import operator
from fractions import Fraction
from typing import NamedTuple

NAMES = "abc"
RATES = ["12", "3", "7", "52", "100", "0.06", "0.15", "0.075", "1.2", "365", "0.01", "1750", "12570.5"]


class BeyondThePromise(Exception):
    """A step has a numerator or a denominator for which the manual promises only about 30 digits."""


def half_away(x, places=0):
    scale = Fraction(10) ** places
    return (1 if x >= 0 else -1) * math.floor(abs(x) * scale + Fraction(1, 2)) / scale


# Each has its text, its function, and whether it rounds or compares its operands.
STEPS = [
    *[
        (f"({{}} {sign} {{}})", function, False)
        for sign, function in [("+", operator.add), ("-", operator.sub)] * 2
    ],
    ("min({}, {})", min, True),
    ("max({}, {})", max, True),
    ("abs({})", abs, False),
    ("(-{})", operator.neg, False),
    ("floor({})", math.floor, True),
    ("ceil({})", math.ceil, True),
    ("round({})", half_away, True),
    ("round({}, 2)", lambda x: half_away(x, 2), True),
    ("round({}, -1)", lambda x: half_away(x, -1), True),
    ("{} ^ 2", lambda x: x**2, False),
    ("({} * {})", operator.mul, False),
    ("({} / {})", operator.truediv, False),
    ("when({0} < {1}, {0}, {1} / 3)", lambda x, y: x if x < y else y / 3, True),
]
WITH_A_RATE = [("({} * {})", operator.mul, False), ("({} / {})", operator.truediv, False)] * 3
WITH_A_RATE += [("mod({}, {})", operator.mod, True), ("({} - {})", operator.sub, False)]


class Formula(NamedTuple):
    text: str
    """It has `{a}`, `{b}` and `{c}` for the amounts."""
    function: object
    operands: tuple = ()
    is_rounded: bool = False

    def written(self, prefix=""):
        """Returns the text, with this before each amount's name: `?` makes them variables."""
        return self.text.format(**{name: prefix + name for name in NAMES})

    def value(self, case):
        """Raises `ZeroDivisionError` where it is undefined."""
        if not self.operands:
            return self.function(case)
        operands = [each.value(case) for each in self.operands]
        result = Fraction(self.function(*operands))
        steps = [result, operands[0] / operands[1]] if self.function is operator.mod else [result]
        if any(max(abs(each.numerator), each.denominator) >= 10**18 for each in steps):
            raise BeyondThePromise
        if self.is_rounded and any(each.denominator >= 10**9 for each in [*operands, *steps]):
            raise BeyondThePromise
        return result


def random_formula(random, depth):
    if not depth:
        name = random.choice(NAMES)
        return Formula(f"{{{name}}}", operator.itemgetter(name))
    operands = [random_formula(random, depth - 1)]
    if random.random() < 0.5:
        text, function, is_rounded = random.choice(WITH_A_RATE)
        rate = random.choice(RATES)
        operands.append(Formula(rate, lambda _: Fraction(rate)))
    else:
        text, function, is_rounded = random.choice(STEPS)
        if "{1}" in text or text.count("{}") == 2:
            operands.append(random_formula(random, random.randrange(depth)))
    written = text.format(*(each.text for each in operands))
    return Formula(f"({written})" if "^" in text else written, function, tuple(operands), is_rounded)


def random_amounts(random):
    """Amounts of up to 10^13. Most divide evenly by the rates, or miss that by a cent, or nearly cancel."""
    size, case = 10 ** random.randint(2, 13), {}
    for name in NAMES:
        step = random.choice([Fraction(1, 100), 1, 50, 1200, 21, 5200])
        amount = random.randrange(size) // step * step
        amount = case["a"] if case and random.random() < 0.2 else amount * random.choice([1, 1, 1, -1])
        case[name] = Fraction(amount) + random.choice([0, 0, 0, 1, -1]) * Fraction(1, 100)
    return case


def cases_with_values(random, formula, count):
    """Yields cases of floats with the formula's exact value, or None, where the promise covers them."""
    for _ in range(count):
        case = random_amounts(random)
        try:
            value = formula.value(case)
        except BeyondThePromise:
            continue
        except ZeroDivisionError:
            value = None
        yield {name: float(amount) for name, amount in case.items()}, value


def limit_near(random, value):
    """Returns a decimal of at most 15 digits that is on the value, or a last digit to either side of it."""
    places = min(8, 14 - len(str(int(abs(value)))))
    return half_away(value, places) + random.choice([0, 0, 1, -1]) * Fraction(10) ** -places

import operator
from random import Random

from expert.util.partition import Partition

COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}


def test_a_mask_has_the_intervals_of_the_values_that_pass():
    random = Random(0)
    for _ in range(50):
        constants = random.choices(range(10), k=random.randint(1, 5))
        partition = Partition(constants)
        low, high = sorted(random.choices(constants, k=2))
        assert partition.cuts_within(low, high) == sorted({each for each in constants if low <= each <= high})
        for value in (half / 2 for half in range(-1, 20)):
            bit = 1 << partition.interval_of(value)
            assert bool(partition.mask("in", [low, high]) & bit) == (low <= value <= high)
            for sign, compare in COMPARISONS.items():
                assert bool(partition.mask(sign, [low]) & bit) == compare(value, low)

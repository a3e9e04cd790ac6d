"""Lays out the scores of a knowledge base."""

from collections.abc import Sequence

from expert.learning.scoring.scores import Evaluation, Mistake
from expert.render.terminal import Line
from expert.util.text import listing, printable, show_probability, width

_MOST_LISTED = 10
_MOST_CLASSES = 60
_LONGEST_NAME = 30
_NO_CONCLUSION = "no conclusion"


def evaluation_lines(evaluation: Evaluation, columns: int = 120) -> list[Line]:
    lines = _summary(evaluation)
    sections = {
        "By class": _classes(evaluation),
        "Confusion": _matrix(evaluation, columns - 1) or _confusions(evaluation),
        "Calibration": _calibration(evaluation),
        "Wrong, the surest first": _mistakes([each for each in evaluation.mistakes if not each.error]),
        "Errors": _mistakes([each for each in evaluation.mistakes if each.error]),
    }
    for title, section in sections.items():
        lines += [[], [("strong", title)], *section] if section else []
    return lines


def _share(share: float | None) -> str:
    """Returns a share as a percentage. Only all reads as 100%, and only none as 0%."""
    return "-" if share is None else f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


def _short(name: str) -> str:
    name = " ".join(printable(name).split())
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def _aligned(
    rows: Sequence[Sequence[tuple[str, str] | str]], left: Sequence[int] = (), gap: str = "  "
) -> list[Line]:
    """Lays out rows in columns, under the first row.

    The columns in `left` hold words, and the others numbers.
    """
    styled = [
        [each if isinstance(each, tuple) else ("" if place else "faint", each) for each in row]
        for place, row in enumerate(rows)
    ]
    widths = [max(width(text) for _, text in column) for column in zip(*styled, strict=True)]
    lines = []
    for row in styled:
        line = []
        for place, ((style, text), room) in enumerate(zip(row, widths, strict=True)):
            padding = " " * (room - width(text))
            line.append(
                (style, (gap if place else "  ") + (text + padding if place in left else padding + text))
            )
        lines.append(line)
    return lines


def _summary(found: Evaluation) -> list[Line]:
    how = ", as interviews" if found.interviews else ""
    if found.folds:
        how = f", cross-validated in {found.folds} folds"
    facts = {"Accuracy": f"{_share(found.accuracy)} ({found.right:,} of {found.rows:,})"}
    if 1 < found.top < len(found.classes):
        facts[f"In the top {found.top}"] = _share(found.top_accuracy)
    facts["Commonest class"] = _share(found.baseline)
    if asked := found.interviews:
        facts["With all answers"] = _share(asked.accuracy_with_all)
        facts["Questions"] = (
            f"{asked.questions:.1f} on average and {asked.most_questions} at most, for {asked.inputs} columns"
        )
        facts["Cost"] = f"{asked.cost:,.2f} on average"
    for label, count in (("No conclusion", found.no_conclusion), ("Errors", found.errors)):
        if count:
            facts[label] = f"{_rows(count)}, counted as wrong"
    if found.unlabelled:
        facts["Left out"] = f"{_rows(found.unlabelled)} with no {found.target}"
    if found.strangers:
        facts["Not in the goal"] = listing(list(map(_short, found.strangers)), "and", _MOST_LISTED)
    if found.unused:
        facts["Columns not used"] = listing([_short(str(name)) for name in found.unused], "and", _MOST_LISTED)
    room = max(map(len, facts))
    return [
        [("strong", f"{found.goal} against the column {found.target}{how}")],
        *([("", f"  {label:{room}}  {text}")] for label, text in facts.items()),
    ]


def _classes(found: Evaluation) -> list[Line]:
    classes = list(found.classes.items())
    if len(classes) > _MOST_CLASSES:
        classes = sorted(classes, key=lambda each: -each[1].rows)[:_MOST_CLASSES]
    rows = [
        [
            str(number),
            _short(name),
            f"{each.rows:,}",
            f"{each.concluded:,}",
            _share(each.precision),
            _share(each.recall),
        ]
        for number, (name, each) in enumerate(classes, 1)
    ]
    headings = ["", "class", "rows", "concluded", "precision", "recall"]
    return _aligned([headings, *rows], left=[1]) + _more(len(found.classes) - len(classes))


def _matrix(found: Evaluation, room: int) -> list[Line]:
    """Returns the confusion matrix, or nothing if it is too wide. Long class names become numbers."""
    if len(found.classes) > _MOST_CLASSES:
        return []
    conclusions: list[str | None] = [*found.classes]
    legend, extra = "  Each row is an actual class, and each column a conclusion.", []
    if found.no_conclusion or found.errors:
        conclusions.append(None)
        legend, extra = f"{legend} ? is none.", ["?"]
    counts = [
        [
            ("good" if actual == concluded else "bad", str(count))
            if (count := found.confusion.get((actual, concluded)))
            else ("faint", "·")
            for concluded in conclusions
        ]
        for actual in found.classes
    ]
    words = list(map(_short, found.classes))
    numbers = [str(number + 1) for number in range(len(words))]
    numbered = [f"{number:>{len(numbers[-1])}} {word}" for number, word in zip(numbers, words, strict=True)]
    for down, across, gap in ((words, words, "  "), (numbered, numbers, " "), (numbers, numbers, " ")):
        rows: list[list[tuple[str, str] | str]] = [
            [label, *own] for label, own in zip(down, counts, strict=True)
        ]
        lines = _aligned([["", *across, *extra], *rows], left=[] if down is numbers else [0], gap=gap)
        if sum(width(text) for _, text in lines[0]) <= room:
            return [[("faint", legend)], *lines]
    return []


def _confusions(found: Evaluation) -> list[Line]:
    """Lists the commonest confusions, for when the matrix is too wide to show."""
    pairs = sorted(
        ((pair, count) for pair, count in found.confusion.items() if pair[0] != pair[1]),
        key=lambda each: -each[1],
    )
    rows = [
        [_short(actual), _short(concluded or _NO_CONCLUSION), f"{count:,}"]
        for (actual, concluded), count in pairs[:_MOST_LISTED]
    ]
    if not rows:
        return []
    return _aligned([["actual", "concluded", "rows"], *rows], left=[0, 1]) + _more(len(pairs) - len(rows))


def _calibration(found: Evaluation) -> list[Line]:
    if found.calibration_error is None:
        return []
    rows = [
        [
            f"{band.low:.1f} to {band.high:.1f}",
            f"{band.rows:,}",
            _share(band.confidence),
            _share(band.accuracy),
        ]
        for band in found.calibration
    ]
    gap = f"  On average, the two are {100 * found.calibration_error:.1f} points apart."
    return [*_aligned([[found.measure, "rows", "mean", "right"], *rows], left=[0]), [("", gap)]]


def _mistakes(mistakes: list[Mistake]) -> list[Line]:
    lines: list[Line] = []
    for each in sorted(mistakes, key=lambda each: -(each.confidence or 0))[:_MOST_LISTED]:
        place = f"row {each.row}" if each.line is None else f"line {each.line}"
        concluded = (
            _NO_CONCLUSION
            if each.concluded is None
            else f"concluded {_short(each.concluded)} ({show_probability(each.confidence or 0)})"
        )
        lines.append(
            [("faint", f"  {place}: "), ("", each.error or f"is {_short(each.actual)}; {concluded}")]
        )
    return lines + _more(len(mistakes) - len(lines))


def _more(count: int) -> list[Line]:
    return [[("faint", f"  and {count:,} more, which --json lists")]] if count else []

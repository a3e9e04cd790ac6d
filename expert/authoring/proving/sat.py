"""A SAT solver, so that propositional logic needs no z3. Variables count from 1, and `-v` negates `v`."""

from collections import defaultdict
from heapq import heapify, heappop, heappush

from expert.authoring.solving import Deadline

Clause = list[int]


class SatSolver:
    """Conflict-driven clause learning, with the watched literals and VSIDS of Chaff (Moskewicz, 2001)."""

    def __init__(self, count: int) -> None:
        self._true: set[int] = set()
        self._trail: list[int] = []
        self._propagated = 0
        self._decisions: list[int] = []  # Where each level starts on the trail.
        self._level = [0] * (count + 1)
        self._reason: list[Clause] = [[]] * (count + 1)
        # Clauses, by their first two literals.
        self._watching: defaultdict[int, list[Clause]] = defaultdict(list)
        self._saved_phase = [-variable for variable in range(count + 1)]
        self._activity = [0.0] * (count + 1)
        self._bump = 1.0
        self._queue = [(0.0, variable) for variable in range(1, count + 1)]

    def solve(self, clauses: list[Clause], deadline: Deadline) -> set[int] | None:
        """Returns the true literals of a solution, if there is one. No clause may be empty."""
        for clause in clauses:
            clause = list(dict.fromkeys(clause))
            if len(clause) > 1:
                self._watch(clause)
            elif -clause[0] in self._true:
                return None
            elif clause[0] not in self._true:
                self._assign(clause[0], clause)
        conflicts, restart_interval = 0, 100.0
        while True:
            deadline.check()
            if conflict := self._propagate():
                if not self._decisions:
                    return None
                self._learn(conflict)
                conflicts += 1
            elif conflicts > restart_interval:
                conflicts, restart_interval = 0, restart_interval * 1.3
                self._restart()
            elif not self._decide():
                return self._true

    def _watch(self, clause: Clause) -> None:
        self._watching[clause[0]].append(clause)
        self._watching[clause[1]].append(clause)

    def _assign(self, literal: int, reason: Clause) -> None:
        self._true.add(literal)
        self._trail.append(literal)
        variable = abs(literal)
        self._level[variable], self._reason[variable] = len(self._decisions), reason
        self._saved_phase[variable] = literal

    def _decide(self) -> bool:
        while self._queue:
            variable = heappop(self._queue)[1]
            if variable not in self._true and -variable not in self._true:
                self._decisions.append(len(self._trail))
                self._assign(self._saved_phase[variable], [])
                return True
        return False

    def _propagate(self) -> Clause | None:
        """Unit propagation. Returns a clause whose literals are all false, if it meets one."""
        true, watching = self._true, self._watching
        while self._propagated < len(self._trail):
            false = -self._trail[self._propagated]
            self._propagated += 1
            clauses = iter(watching.pop(false, []))
            kept = watching[false]
            for clause in clauses:
                if clause[0] == false:
                    clause[0], clause[1] = clause[1], false
                if clause[0] in true:
                    kept.append(clause)
                    continue
                for index in range(2, len(clause)):
                    if -clause[index] not in true:
                        clause[1], clause[index] = clause[index], false
                        watching[clause[1]].append(clause)
                        break
                else:
                    kept.append(clause)
                    if -clause[0] in true:
                        kept.extend(clauses)
                        return clause
                    self._assign(clause[0], clause)
        return None

    def _learn(self, conflict: Clause) -> None:
        """Learns the conflict's first-UIP clause, and backjumps to the level where that is a unit."""
        level, seen, earlier = self._level, set[int](), list[int]()
        trail = reversed(self._trail)
        unresolved = 0
        while True:
            for literal in conflict:
                if (variable := abs(literal)) not in seen and level[variable]:
                    seen.add(variable)
                    self._activity[variable] += self._bump
                    if level[variable] == len(self._decisions):
                        unresolved += 1
                    else:
                        earlier.append(literal)
            latest = next(each for each in trail if abs(each) in seen)
            if not (unresolved := unresolved - 1):
                break
            conflict = self._reason[abs(latest)]
        learned = [-latest, *sorted(earlier, key=lambda each: -level[abs(each)])]
        self._undo(level[abs(learned[1])] if earlier else 0)
        if earlier:
            self._watch(learned)
        self._assign(-latest, learned)
        self._bump *= 1.05  # Recent conflicts count for more.
        if self._bump > 1e100:
            self._rescale()

    def _undo(self, level: int) -> None:
        start = self._decisions[level]
        for literal in self._trail[start:]:
            self._true.remove(literal)
            heappush(self._queue, (-self._activity[abs(literal)], abs(literal)))
        del self._trail[start:], self._decisions[level:]
        self._propagated = start

    def _restart(self) -> None:
        if self._decisions:
            self._undo(0)
        self._rescale()

    def _rescale(self) -> None:
        """Keeps the activities finite, and drops the queue's stale entries."""
        self._activity = [each / self._bump for each in self._activity]
        self._bump = 1.0
        self._queue = [(-each, variable) for variable, each in enumerate(self._activity) if variable]
        heapify(self._queue)

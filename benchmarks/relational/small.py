"""One case of the bundled `family`: a new child of Charles and Emma, and a list of its relatives."""

from collections.abc import Callable

import clips

import expert
from benchmarks.peers import as_file

Relatives = Callable[[str], frozenset[str]]

# Only the rules that the goals need. With `logical`, retracting a case's facts takes back what followed.
_CLIPS = """
(defrule marriage (logical (married ?a ?b)) => (assert (married ?b ?a)))
(defrule siblings (logical (parent ?p ?a) (parent ?p ?b&~?a)) => (assert (sibling ?a ?b)))
(defrule cousins (logical (sibling ?p ?q) (parent ?p ?a) (parent ?q ?b)) => (assert (cousin ?a ?b)))
(defrule wed (logical (married ?a ?b) (cousin ?a ?b) (test (< (str-compare ?a ?b) 0)))
   => (assert (married_cousins ?a ?b)))
(defglobal ?*found* = (create$))
(deffunction note (?who ?how) (bind ?*found* (create$ ?*found* (str-cat ?who " " ?how))))
(defrule parent (person ?p) (parent ?r ?p) => (note ?r parent))
(defrule child (person ?p) (parent ?p ?r) => (note ?r child))
(defrule sibling (person ?p) (sibling ?p ?r) => (note ?r sibling))
(defrule cousin (person ?p) (cousin ?p ?r) => (note ?r cousin))
(defrule spouse (person ?p) (married ?p ?r) => (note ?r spouse))
(defrule stranger (person ?p) (not (born ?p ?)) => (note ?p stranger))
(deffunction one-case (?name)
   (bind ?*found* (create$))
   (bind ?facts (create$ (assert (parent "charles" ?name)) (assert (parent "emma" ?name))
                         (assert (born ?name 1850)) (assert (person ?name))))
   (run)
   (foreach ?fact ?facts (retract ?fact))
   ?*found*)
"""


def new_child(name: str) -> dict:
    return {"person": name, "parent": [["charles", name], ["emma", name]], "born": [[name, 1850]]}


def our_relatives() -> Relatives:
    kb = expert.load("family")
    goal = kb.goals[0]

    def relatives(name: str) -> frozenset[str]:
        return frozenset(" ".join(row) for row, _ in kb.run(new_child(name)).conclusions[goal])

    return relatives


def clips_relatives() -> Relatives:
    environment, family = clips.Environment(), expert.load("family").run()
    with as_file(_CLIPS, "rules.clp") as path:
        environment.load(path)
    for name in ("parent", "married", "born"):
        for row in family.query(f"{name}(?a, ?b)"):
            environment.assert_string(f'({name} "{row["a"]}" "{row["b"]}")')
    environment.run()
    return lambda name: frozenset(environment.call("one-case", name))


RELATIVES = {"expert": our_relatives, "CLIPS": clips_relatives}
